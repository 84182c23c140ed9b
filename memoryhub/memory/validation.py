"""Checks on what callers give for a fact or a topic. Each `valid_` function returns the value to store."""

from collections.abc import Sequence
from datetime import datetime

from memoryhub.core import limits
from memoryhub.core.errors import Invalid, TooLarge
from memoryhub.normalize import collapse_spaces, fold_wording


def _require_visible(text: str, name: str, limit: int) -> None:
    limits.checked(text, name, limit)
    if not fold_wording(text):
        raise Invalid(f"The {name} has no visible characters.")


def valid_text(text: str) -> str:
    _require_visible(text, "fact", limits.FACT)
    # Browsers send line breaks as CRLF.
    return text.replace("\r\n", "\n").strip()


def valid_title(title: str) -> str:
    _require_visible(title, "topic title", limits.TITLE)
    return " ".join(title.split())


def valid_section(section: Sequence[str]) -> list[str]:
    if len(section) > limits.SECTION_DEPTH:
        raise TooLarge(f"The section has {len(section):,} headings; the limit is {limits.SECTION_DEPTH}.")
    for heading in section:
        _require_visible(heading, "section's heading", limits.HEADING)
    return [collapse_spaces(heading) for heading in section]


def valid_summary(summary: str) -> str:
    return " ".join(limits.checked(summary, "summary", limits.SUMMARY, required=False).split())


def valid_session(key: str, *, required: bool = False) -> str:
    return limits.checked(key, "session id", limits.KEY, required=required)


def valid_replaced(fact_ids: Sequence[str]) -> list[str]:
    if len(fact_ids) > limits.REPLACED:
        raise TooLarge(f"The fact replaces {len(fact_ids):,} others; the limit is {limits.REPLACED}.")
    return [limits.checked(fact_id, "id in replaces", limits.KEY) for fact_id in dict.fromkeys(fact_ids)]


def check_bounds(confidence: float | None, valid_from: datetime | None, valid_to: datetime | None) -> None:
    if confidence is not None and not 0 <= confidence <= 1:
        raise Invalid("The confidence must be between 0 and 1.")
    if valid_from and valid_to and valid_to <= valid_from:
        raise Invalid("valid_to must be later than valid_from.")
