"""The names of months and weekdays in many languages, and the period that a question names."""

import re
from datetime import date
from functools import cache

from babel.dates import get_day_names, get_month_names

from memoryhub.normalize import fold_accents

# English comes last, so that it decides a word that several languages have.
LANGUAGES = "ar hi el uk ru id sv tr pl nl it pt fr es de en".split()

_WORD = re.compile(r"\d+|[^\s\d.,;:!?¿()'’؟।-]+")
_ISO = re.compile(r"\b(?P<year>\d{4})-(?P<month>\d\d)(?:-(?P<day>\d\d))?\b", re.ASCII)
_EAST_ASIAN = re.compile(r"(?:(?P<year>\d{4})[年년] ?)?(?P<month>\d\d?)[月월] ?(?:(?P<day>\d\d?)[日号일])?")
_DAY_FIRST = re.compile(
    r"\b\d\d?(?:st|nd|rd|th|er|\.)? (?:de |of )?(?P<name>[^\W\d]{3,})(?:,? (?:de )?\d{4}\b)?"
)
_MONTH_FIRST = re.compile(r"\b(?P<name>[^\W\d]{3,}) (?:(?:de )?\d{4}|\d\d?(?:st|nd|rd|th)?(?:,? \d{4})?)\b")
# Stands for a date that was taken out, with the word that leads to it, such as "until".
_GAP = re.compile(r"(?: [^\W\d]{1,6}(?= ))? ?\0")


@cache
def months() -> dict[str, int]:
    """Each month's number, by its folded names. Some languages decline the name inside a date."""
    names = [get_month_names("abbreviated", locale="en")]
    for language in LANGUAGES:
        names += [get_month_names("wide", use, language) for use in ("format", "stand-alone")]
    return {fold_accents(name): number for each in names for number, name in each.items()}


@cache
def weekdays() -> dict[str, int]:
    names = [get_day_names("wide", locale=language) for language in LANGUAGES]
    return {fold_accents(name).partition("-")[0]: number for each in names for number, name in each.items()}


def month_name(number: int) -> str:
    return get_month_names(locale="en")[number]


def period(question: str, latest: date) -> tuple[int, int] | None:
    """The first and last day, as ordinals, of the date in a question. Without a year, its last time by `latest`."""
    month, numbers = _month_and_numbers(question)
    if not 1 <= month <= 12:
        return None
    year = next((number for number in numbers if number > 1900), latest.year - (month > latest.month))
    first = date(max(year, 1), month, 1).toordinal()
    day = next((number for number in numbers if 1 <= number <= 31), None)
    if day is None:
        return first, first + 30
    return first + day - 2, first + day - 1


def _month_and_numbers(question: str) -> tuple[int, list[int]]:
    if match := _ISO.search(question) or _EAST_ASIAN.search(question):
        return int(match["month"]), [int(number) for number in match.group("year", "day") if number]
    words = _WORD.findall(question)
    for at, word in enumerate(words):
        if month := months().get(fold_accents(word)):
            near = words[max(at - 2, 0) : at + 4]
            numbers = [int(each) for each in near if each.isdecimal() and len(each) <= 4]
            # A short name is often another word too, as in "May I" or "mais".
            if numbers or len(word) > 4 or (at and word.istitle()):
                return month, numbers
    return 0, []


def without_dates(text: str) -> str:
    """The text without its calendar dates, such as "on 2024-03-04" and "until 4 March 2024"."""
    text = _EAST_ASIAN.sub("\0", _ISO.sub("\0", text))
    for written in (_DAY_FIRST, _MONTH_FIRST):
        text = written.sub(lambda match: "\0" if fold_accents(match["name"]) in months() else match[0], text)
    return _GAP.sub("", text)
