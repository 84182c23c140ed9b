"""What a rewrite must not change, as far as it shows in any language: figures, dates, codes, names, negations."""

import unicodedata
from dataclasses import dataclass
from decimal import Decimal
from functools import cache
from typing import Literal

import regex
from unicode_rbnf import RbnfEngine

from memoryhub.meaning import dates
from memoryhub.normalize import fold_accents

Kind = Literal["number", "date", "spelled", "code", "name", "negation"]

_DETAIL = regex.compile(
    r"""
    (?<![^\s(`"'*\[\p{Han}\p{Hiragana}\p{Katakana}])
        (?P<code>[\w.+~/-]{0,80}(?:@|://|_|::|\\|/(?=[\w.-]{1,80}[/.]\w))[a-zA-Z0-9_.+~@/:?=&%\\-]*[a-zA-Z0-9]
        |--[a-z][a-z-]+|[<>]=?(?=\ ?\d)|[!=]=)
    | (?<=\d\ ?)(?P<code>[kmMGTµμ](?:Wh?|[BbVAJ]|Hz|Pa))\b
    | (?P<code>\b[a-zA-Z]+(?:\+\+|\#(?!\w)))
    | (?<=\b\d{4}-)(?P<month>\d\d)(?=-\d\d\b) | (?<!\d)(?P<month>\d\d?)[月월]
    | \b(?P<hour>\d\d?)(?:[:.](?P<minute>\d\d))?\ ?(?P<half>[apAP])(?:[mM]\b|\.[mM]\b\.?)
    | (?<!\d)(?P<hour>\d\d?):(?P<minute>\d\d)(?![:\d])
    | (?P<digits>(?:(?<![\w)%-])[-−])?(?:\d{1,3}(?:[,.\u00a0\u202f]\d{3})+(?!\d)|\d+)(?:[.,:]\d+)*)
      (?:(?P<scale>[kK]\b|万|만))?
    | \b(?P<negation>(?i:no|not|never|without|cannot|\w{2,6}n['’]t|nicht|nie|keine?[nmr]?|pas|jamais|non|não|nunca
        |niet|geen|не|нет|никогда|لا|ليس|नहीं))\b
    | (?P<negation>不|没|ない|ません|않|ไม่)
    | (?P<word>[\p{Lu}\p{Ll}][\p{Lu}\p{Ll}\p{M}\d]*)
    """,
    regex.VERBOSE,
)
_SCALES = {"k": 1000, "K": 1000, "万": 10_000, "만": 10_000}
_THOUSANDS = regex.compile(r"(?<!^-?0)[,.\u00a0\u202f](?=\d{3}(?!\d))")


@dataclass(frozen=True)
class Detail:
    start: int
    end: int
    value: str  # Equal for "84k" and "84,000", "2 pm" and "14:00", "October" and "octubre".
    kind: Kind


def details(text: str) -> list[Detail]:
    """The details in order. A capital that merely starts a sentence makes no name."""
    return [Detail(*match.span(), *read) for match in _DETAIL.finditer(text) if (read := _read(match))]


def values(text: str, *kinds: Kind) -> set[str]:
    return {detail.value for detail in details(text) if detail.kind in kinds}


def missing(claim: str, text: str, kind: Kind) -> set[str]:
    """The claim's details of one kind that the text lacks."""
    lacking = values(claim, kind) - values(text, kind)
    if kind == "number":
        return lacking - values(text, "spelled")
    if kind == "name":
        folded = fold_accents(text)
        return {name for name in lacking if name not in folded}
    if kind == "code":
        return {code for code in lacking if not regex.search(rf"{regex.escape(code)}(?![\w/])", text)}
    return lacking


def changed(claim: str, text: str, kind: Kind) -> bool:
    """Whether each text has a detail of this kind that the other lacks, as a correction does."""
    return bool(missing(claim, text, kind) and missing(text, claim, kind))


def _read(match: regex.Match[str]) -> tuple[str, Kind] | None:
    if match["code"]:
        return match["code"], "code"
    if match["negation"]:
        return "not", "negation"
    if match["month"]:
        return f"month {int(match['month'])}", "date"
    if match["word"]:
        before = match.string[max(match.start() - 8, 0) : match.start()].rstrip(" \t\"'“‘(*_-#>")
        return _word(match["word"], opens=not before or before[-1] in ".!?:\n")
    if match["digits"]:
        return _number(match["digits"], _SCALES.get(match["scale"], 1)), "number"
    hour, minute = int(match["hour"]), int(match["minute"] or 0)
    if match["half"]:
        hour = hour % 12 + 12 * (match["half"].lower() == "p")
    return f"{hour}:{minute:02}".removesuffix(":00"), "number"


def _word(word: str, *, opens: bool) -> tuple[str, Kind] | None:
    folded = fold_accents(word)
    if not word.isalpha() and any(map(str.isdigit, word)):
        return folded, "name"
    named = not word[1:].islower() or (word[0].isupper() and not opens)
    day = dates.weekdays().get(folded, dates.weekdays().get(folded.removesuffix("s")))
    if day is not None:
        return f"weekday {day}", "date"
    # A short name is often another word too, as "may" is.
    if folded in dates.months() and (named or len(word) > 5):
        return f"month {dates.months()[folded]}", "date"
    # Some of these are other words in other languages, so they can stand for a figure but are not one.
    if not named and len(word) > 2 and (number := _number_words().get(folded)):
        return str(number), "spelled"
    if named and len(word) > 1 and folded != "user":
        return folded, "name"
    return None


@cache
def _number_words() -> dict[str, int]:
    engines = map(RbnfEngine.for_language, dates.LANGUAGES)
    numbers = [*range(2, 20), *range(20, 100, 10)]
    return {fold_accents(engine.format_number(each).text): each for engine in engines for each in numbers}


def _number(digits: str, scale: int) -> str:
    digits = "".join(str(unicodedata.decimal(each, each)) for each in digits.replace("−", "-"))
    digits = _THOUSANDS.sub("", digits).replace(",", ".")
    if scale > 1 and regex.fullmatch(r"-?\d{1,12}(\.\d+)?", digits):
        return f"{(Decimal(digits) * scale).normalize():f}"
    # Zeros stay in a phone number, and in a version: 3.10 is not 3.1.
    return regex.sub(r"^0(?=\d$)|\.00$", "", digits)
