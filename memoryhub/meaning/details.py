"""The parts of a text that a rewrite must not change: numbers, dates, names, negations, and
literals such as addresses, paths and units.
"""

from dataclasses import dataclass
from decimal import Decimal
from typing import Literal

import regex

from memoryhub.meaning.words import STOP_WORDS
from memoryhub.normalize import fold_accents

Kind = Literal["number", "date", "name", "negation", "literal"]
FIGURES: tuple[Kind, ...] = ("number", "date", "literal")

MONTHS = "january february march april may june july august september october november december".split()
_DAYS = "monday tuesday wednesday thursday friday saturday sunday".split()
_SMALL = """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen
    sixteen seventeen eighteen nineteen""".split()
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety".split()
_ORDINALS = "first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth".split()
_VALUES = (
    {word: value for value, word in enumerate(_SMALL)}
    | {word: value * 10 for value, word in enumerate(_TENS, 2)}
    | {word: value for value, word in enumerate(_ORDINALS, 1)}
    | {"once": 1, "twice": 2, "dozen": 12}
)
_SCALES = {"hundred": 100, "k": 1000, "thousand": 1000, "million": 10**6, "billion": 10**9, "bn": 10**9}
_DATES = {name[:3]: name for name in MONTHS + _DAYS}

_SPELLED = "|".join(word for word in _VALUES if word not in ("one", "once", "first", "second"))
_SCALE = "hundred|thousand|million|billion"
_DETAIL = regex.compile(
    rf"""
    (?<![^\s(`"'])(?P<literal>[\w.+~-]{{0,80}}(?:@|://|_|::|\\|/(?=[\w.-]{{1,80}}[/.]\w))[\w.+~@/:?=&%\\-]*\w
        |[<>]=?(?=\ ?\d)|[!=]=)
    | (?<=\d\ ?)(?P<literal>[kmMGTµμ](?:Wh?|[BbVAJ]|Hz|Pa))\b
    | (?P<iso>\b\d{{4}})-(?P<iso>0[1-9]|1[0-2])-(?P<iso>\d\d)\b
    | \b(?i:(?P<hour>\d\d?|{"|".join(_SMALL[1:13])})
        (?:[:.](?P<minute>\d\d))?\ ?(?P<half>[ap])(?:m\b|\.m\b\.?))
    | \b(?P<hour>\d\d?):(?P<minute>\d\d)\b(?!:)
    | \b(?P<noon>(?i:noon|midday|midnight))\b
    | (?P<digits>(?:(?<![\w)%-])[-−])?(?<![\p{{Latin}}\d])(?:\d{{1,3}}(?:,\d{{3}})+(?!\d)|\d+)(?:[.,:]\d+)*)
      (?:(?P<scale>[kK]|bn)\b|\ (?P<scale>{_SCALE})\b|(?:st|nd|rd|th)\b)?
    | \b(?P<spelled>(?i:(?:{_SPELLED}|(?:one|a)(?=\ (?:{_SCALE}))|one(?=[-\ ](?:hour|day|week|month|year)))
        (?:[-\ ](?:{"|".join(_VALUES)})(?<=ty[-\ ]\w+)
        |\ (?:{_SCALE})(?:\ (?:and\ )?(?:{_SPELLED}))?){{0,4}}))\b
    | \b(?P<date>(?i:{"|".join(name for name in MONTHS + _DAYS if name not in ("may", "march"))})|March
        |(?<=\w[,:]?\ )May|May(?=\ \d)|Jan|Feb|Mar|Apr|Jun|Jul|Aug|Sept?|Oct|Nov|Dec
        |Mon|Tues?|Wed|Thu(?:rs)?|Fri)s?\b
    | \b(?P<negation>(?i:no|not|never|none|nothing|nobody|neither|nor|without|cannot|\w{{2,6}}n['’]t
        |не|нет|никогда|nicht|keine?n?|pas|jamais|nunca|لا|ليس))\b
    | (?P<negation>不|没有?|ない|ません|ไม่)
    | (?P<word>[\p{{Latin}}\p{{Cyrillic}}][\p{{Latin}}\p{{Cyrillic}}\p{{M}}\d]*(?:\+\+|\#(?!\w))?)
    """,
    regex.VERBOSE,
)
_UNITS = {
    spelling: spellings.split()[0]
    for spellings in (
        "dollars $ USD",
        "euros € EUR",
        "pounds £ GBP",
        "percent %",
        "km kilometres kilometers",
        "kg kilos kilograms",
        "minutes min mins",
    )
    for spelling in spellings.split()
}
_PERIODS = {
    "daily": "once a day|every 24 hours",
    "weekly": "once a week|every (?:7|seven) days",
    "monthly": "once a month|every (?:30|thirty) days",
    "quarterly": "every (?:3|three) months",
    "annually": "once a year|every (?:12|twelve) months",
}
_PERIOD = regex.compile("|".join(rf"\b(?P<{name}>{ways})\b" for name, ways in _PERIODS.items()), regex.I)
_PRICE = regex.compile(r"([$€£])(\d+(?:\.\d+)?)")
_UNIT = regex.compile(rf"(?<=\d) ?({'|'.join(map(regex.escape, _UNITS))})(?!\w)")


@dataclass(frozen=True)
class Detail:
    start: int
    end: int
    value: str  # Equal for "five" and "5", "10 am" and "10:00", "Oct" and "October", "never" and "not".
    kind: Kind


def details(text: str) -> list[Detail]:
    """The details in order. A capital that merely starts a sentence makes no name."""
    found = []
    for match in _DETAIL.finditer(text):
        if match["iso"]:
            year, month, day = match.captures("iso")
            parts: list[tuple[str, Kind]] = [
                (year, "number"),
                (MONTHS[int(month) - 1], "date"),
                (str(int(day)), "number"),
            ]
            found += [Detail(*span, *part) for span, part in zip(match.spans("iso"), parts, strict=True)]
        elif read := _read(match):
            found.append(Detail(*match.span(), *read))
    return found


def values(text: str, *kinds: Kind) -> set[str]:
    return {detail.value for detail in details(text) if detail.kind in kinds}


def missing_figures(claim: str, text: str) -> set[str]:
    """The claim's numbers, dates and literals that the text lacks."""
    has = values(text, *FIGURES)
    if regex.search(r"(?i)\b(?:afternoon|evening|night)", text):
        has |= {f"{hour + 12}:00" for hour in range(1, 12) if str(hour) in has}
    has |= {f"{value}:00" for value in has} | {value.removesuffix(":00") for value in has}
    if regex.search(r"(?i)\b(?:an?|one|once|single|first|each|every)\b", text):
        has.add("1")
    if regex.search(r"(?i)\b(?:both|second|pair|couple)\b", text):
        has.add("2")
    if _periods(claim) <= _periods(text):
        claim = _plain_periods(claim)
    return values(claim, *FIGURES) - has


def plain_figures(text: str) -> str:
    """The text with one spelling for each number, date and currency, which small models cannot equate."""
    text = _plain_periods(text)
    pieces, at = [], 0
    for detail in details(text):
        if detail.kind in ("number", "date"):
            plural = "s" if detail.kind == "date" and text[detail.end - 1] == "s" else ""
            pieces += [text[at : detail.start], detail.value.title() + plural]
            # "Twice" is "2 times".
            pieces += [" times"] * (text[detail.start : detail.end].lower() == "twice")
            at = detail.end
    text = _PRICE.sub(r"\2 \1", "".join(pieces) + text[at:])
    return _UNIT.sub(lambda match: f" {_UNITS[match[1]]}", text)


def _plain_periods(text: str) -> str:
    return _PERIOD.sub(lambda match: match.lastgroup or "", text)


def _periods(text: str) -> set[str]:
    return _PERIODS.keys() & regex.findall(r"\w+", _plain_periods(text).lower())


def _read(match: regex.Match[str]) -> tuple[str, Kind] | None:
    if word := match["word"]:
        return (fold_accents(word), "name") if _is_name(word, match.string, match.start()) else None
    if match["literal"]:
        return match["literal"], "literal"
    if match["hour"]:
        hour = _VALUES.get(fold_accents(match["hour"])) or int(match["hour"])
        if match["half"]:
            hour = hour % 12 + 12 * (match["half"].lower() == "p")
        return f"{hour}:{match['minute'] or '00'}", "number"
    if match["noon"]:
        return "0:00" if match["noon"].lower() == "midnight" else "12:00", "number"
    if match["digits"]:
        digits = regex.sub(r",(?=\d{3}(?!\d))", "", match["digits"]).replace("−", "-")
        if match["scale"] and regex.fullmatch(r"-?\d{1,12}(\.\d+)?", digits):
            digits = f"{(Decimal(digits) * _SCALES[match['scale'].lower()]).normalize():f}"
        # Zeros stay in a phone number, and in a version: 3.10 is not 3.1.
        return regex.sub(r"^0(?=\d$)|\.00$", "", digits), "number"
    if match["spelled"]:
        return str(_spelled(fold_accents(match["spelled"]))), "number"
    if match["date"]:
        return _DATES[fold_accents(match["date"])[:3]], "date"
    return "not", "negation"


def _is_name(word: str, text: str, start: int) -> bool:
    if word.islower():
        return not word.isalpha()
    if word == "I" or word.lower() == "user":
        return False
    if not word[1:].islower() or not word.isalpha():
        return word != "A"
    before = text[max(start - 8, 0) : start].rstrip(" \t\"'“‘(*_-#>")
    return bool(before) and before[-1] not in ".!?:\n" and word.lower() not in STOP_WORDS


def _spelled(phrase: str) -> int:
    total = group = 0
    for word in regex.split(r"[- ]", phrase):
        if word == "hundred":
            group = (group or 1) * 100
        elif word in _SCALES:
            total, group = total + (group or 1) * _SCALES[word], 0
        else:
            group += _VALUES.get(word, 0)
    return total + group
