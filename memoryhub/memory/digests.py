"""The keyed digests that stand in for text. They are stored, so their output must never change."""

from collections.abc import Sequence

import regex

from memoryhub.core.digests import keyed as keyed
from memoryhub.normalize import collapse_spaces, fold_case, fold_wording

_SPACE_OUTSIDE_NUMBERS = regex.compile(r"(?<!\d) | (?!\d)")


def digest(secret: str, text: str) -> str:
    """Duplicate facts have the same digest."""
    return keyed(secret, collapse_spaces(text))


def section_digest(secret: str, section: Sequence[str]) -> str:
    if not section:
        return ""
    return keyed(secret, "\n".join(section))


def fingerprint(secret: str, text: str) -> str:
    """The same wording has the same fingerprint, however it is typed. A space between digits counts: 1 5 is not 15."""
    return keyed(secret, _SPACE_OUTSIDE_NUMBERS.sub("", fold_wording(text)))


def title_key(secret: str, title: str) -> str:
    """Titles that name the same topic have the same key."""
    return keyed(secret, fold_case(title))
