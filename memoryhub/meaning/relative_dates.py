"""The days that a question means by "yesterday", "last month" or "three weeks ago", in many languages.

dateparser's tables give the phrases and what each stands for. Its own search is not used, since that takes "we" and
"May" for dates, and gives a moment where a question means a span.
"""

import re
from dataclasses import dataclass
from datetime import date, timedelta
from functools import cache
from importlib import import_module

import regex
from dateutil.relativedelta import relativedelta

from memoryhub.meaning import dates
from memoryhub.meaning.details import details
from memoryhub.meaning.scripts import UNSPACED
from memoryhub.normalize import fold_accents

LANGUAGES = (*dates.LANGUAGES, "zh", "zh-Hant", "ja", "ko", "th", "vi", "cs", "da", "fi", "he")
CHARACTERS_READ = 500

_MEANING = re.compile(r"(?P<count>\d+|\\1) (?P<unit>day|week|month|year) ago")
# Everyday phrases that the tables lack.
_MORE = {
    "last night": (1, "day"),
    "this morning": (0, "day"),
    "one week ago": (1, "week"),
    "one month ago": (1, "month"),
    "one year ago": (1, "year"),
    "a week ago": (1, "week"),
    "a month ago": (1, "month"),
    "a year ago": (1, "year"),
    "letzten woche": (1, "week"),
    "letzten jahr": (1, "year"),
    "mois passe": (1, "month"),
    "la settimana scorsa": (1, "week"),
    "il mese scorso": (1, "month"),
    "上个星期": (1, "week"),
    "지난 주": (1, "week"),
    "지난 달": (1, "month"),
}
_RECENT = re.compile(r"\b(?:(?:last|past) (?P<count>\d{1,3}) |past )(?P<unit>day|week|month|year)s?\b")
_LAST_WEEKDAY = re.compile(
    r"\b(?:last|letzten|pasado|scorso|прошл\w+) (\w+)|\b(\w+) (?:dernier|pasado|passad[oa]|scors[oa])\b"
)
# "Hier" is yesterday in French, but means "here" beside these words.
_GERMAN_OR_DUTCH = re.compile(r"\b(?:ich|ist|wir|wie|wo|was|der|die|das|gibt|ik|wat|het|een|waar|hoe)\b")
_HAN_DIGIT = re.compile(
    "(?<![一二三四五六七八九十])[一二两三四五六七八九十](?=(?:天|日|周|週間|个月|か月|年)前)"
)
# Korean writes particles as part of the word.
_LETTER = rf"[[\p{{L}}\p{{M}}\d]--[{UNSPACED}\p{{Hangul}}]]"


@dataclass(frozen=True)
class Days:
    first: date
    last: date
    # Whether the question looks back on them. Otherwise they are today, or this week, month or year.
    is_over: bool
    # The question without the phrase, folded.
    rest: str


def days_meant(question: str, today: date) -> Days | None:
    text = fold_accents(_with_digits(question[-CHARACTERS_READ:])).replace("’", "'")
    if match := _RECENT.search(text):
        start = today - _length(int(match["count"] or 1), match["unit"])
        return Days(start, today, True, text.replace(match[0], " "))
    for match in _LAST_WEEKDAY.finditer(text):
        if (weekday := dates.weekdays().get(match[1] or match[2])) is not None:
            day = today - timedelta(days=(today.weekday() - weekday - 1) % 7 + 1)
            return Days(day, day, True, text.replace(match[0], " "))
    meanings, pattern = _phrases()
    # In a phrase of the tables, "#" stands for the number.
    for found in pattern.finditer(re.sub(r"\d", "#", text)):
        count, unit = meanings[re.sub("#+", "#", found[0])]
        if found[0] == "hier" and _GERMAN_OR_DUTCH.search(text):
            continue
        if number := re.search(r"\d+", text[found.start() : found.end()]):
            count = int(number[0])
        elif "#" in found[0]:
            continue
        first, last = _whole(today - _length(count, unit), unit)
        return Days(first, min(last, today), last < today, f"{text[: found.start()]} {text[found.end() :]}")
    return None


def _with_digits(text: str) -> str:
    text = _HAN_DIGIT.sub(
        lambda digit: str("一二三四五六七八九十".index(digit[0].replace("两", "二")) + 1), text
    )
    for detail in reversed(details(text)):
        if detail.kind == "spelled":
            text = text[: detail.start] + detail.value + text[detail.end :]
    return text


def _length(count: int, unit: str) -> relativedelta:
    return (
        count
        * {
            "day": relativedelta(days=1),
            "week": relativedelta(weeks=1),
            "month": relativedelta(months=1),
            "year": relativedelta(years=1),
        }[unit]
    )


def _whole(day: date, unit: str) -> tuple[date, date]:
    """The first and last day of the calendar's week, month or year around that day."""
    first = {
        "day": day,
        "week": day - timedelta(days=day.weekday()),
        "month": day.replace(day=1),
        "year": day.replace(month=1, day=1),
    }[unit]
    return first, first + _length(1, unit) - timedelta(days=1)


@cache
def _phrases() -> tuple[dict[str, tuple[int, str]], regex.Pattern[str]]:
    """How many of which unit each phrase goes back, and a pattern that finds the longest of them."""
    meanings = {fold_accents(phrase): meaning for phrase, meaning in _MORE.items()}
    for language in LANGUAGES:
        table = import_module(f"dateparser.data.date_translation_data.{language}").info
        for meaning, phrases in (*table["relative-type"].items(), *table["relative-type-regex"].items()):
            if back := _MEANING.fullmatch(meaning):
                count = int(back["count"]) if back["count"].isdigit() else 0
                for phrase in phrases:
                    meanings[_plain(phrase)] = (count, back["unit"])
    # A phrase of two letters is too often another language's word.
    wanted = [phrase for phrase in meanings if len(phrase) > 2 or not phrase.isascii()]
    longest_first = (
        regex.escape(phrase).replace(r"\#", r"\#{1,3}") for phrase in sorted(wanted, key=len)[::-1]
    )
    either = "|".join(longest_first)
    return meanings, regex.compile(rf"(?<!{_LETTER}|\#)(?:{either})(?!{_LETTER})", regex.V1)


def _plain(phrase: str) -> str:
    return fold_accents(re.sub(r"\(\\d.*?\)", "#", phrase)).replace("’", "'")
