"""The date in front of a pasted line, as in `[2024-09-05]. Text` or `[5 Sep 2024] - text`."""

import re
from contextlib import suppress
from datetime import UTC, datetime
from typing import NamedTuple

from memoryhub.exchange.items import iso_time

_THEN = r"(?:\s*[.:,]|\s*[-‐‑–—−]{1,2}(?!\d))?\s*(?=\S)"
_BRACKETED = re.compile(rf"\[([^\[\]]{{4,40}})\](?![(\[]){_THEN}")
_BARE = re.compile(r"(\d{4}-\d\d-\d\d)(?::|\s+[-‐‑–—−]{1,2}|\t)\s*(?=\S)")
_NO_DATE = re.compile(r"(date )?unknown( date)?|no date|undated|date not available", re.IGNORECASE)
_NUMERIC = re.compile(r"\d{1,4}([-/.])\d{1,2}\1\d{1,4}")
_FORMS = (
    "%Y/%m/%d",
    "%Y-%m-%d",
    "%Y.%m.%d",
    "%Y-%m",
    "%d.%m.%Y",
    "%d/%m/%Y",
    "%m/%d/%Y",
    "%d-%m-%Y",
    "%m-%d-%Y",
)
_NAMED = ("%d %B %Y", "%d %b %Y", "%B %d %Y", "%b %d %Y", "%d-%b-%Y", "%B %Y", "%b %Y")
# Adding a day to a later date would overflow.
_LATEST = datetime(9998, 12, 31, tzinfo=UTC)


class Dated(NamedTuple):
    text: str
    at: datetime | None = None
    # Why a date that is there was not taken.
    doubt: str = ""


def split(line: str) -> Dated:
    match = _BRACKETED.match(line) or _BARE.match(line)
    if not match:
        return Dated(line)
    given, text = match[1].strip(), line[match.end() :]
    readings = _readings(given)
    if len(readings) == 1 or _NO_DATE.fullmatch(given):
        return Dated(text, next(iter(readings), None))
    if readings or _NUMERIC.fullmatch(given):
        fault = "is ambiguous" if readings else "is not clear"
        return Dated(
            text, None, f"The date {given} {fault}, so the fact is dated today. Write it as YYYY-MM-DD."
        )
    return Dated(line)


def certain(given: str) -> datetime | None:
    """The date, if it can be read in exactly one way."""
    readings = _readings(given.strip()) if len(given) <= 40 else set()
    return readings.pop() if len(readings) == 1 else None


def _readings(given: str) -> set[datetime]:
    if "-" in given and (exact := iso_time(given)):
        return {exact}
    words = " ".join(re.sub(r"(?<=\d)(st|nd|rd|th)\b|,|(?<=[a-z])\.", " ", given).split())
    found = set()
    for form in (*_FORMS, *_NAMED):
        with suppress(ValueError):
            found.add(min(datetime.strptime(words, form).replace(tzinfo=UTC), _LATEST))
    return found
