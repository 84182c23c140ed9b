"""Codes: email addresses, account and phone numbers and the like. One alone gives its fact away."""

import re

import regex

from memoryhub.normalize import fold_wording

_CODE = regex.compile(r"(?<![\w.+-])(?:[\w.+-]+@[\w-]+(?:\.[\w-]+)+|\d+(?:[ -]\d+){2,}|[a-z\d]{6,})")
# Unrelated facts share dates and round sums, so these are not codes.
_DATE_OR_ROUND_SUM = re.compile(
    r"(?:19|20)\d\d(?:-\d\d-\d\d\b|[01]\d[0-3]\d$)|\d\d?-\d\d?-(?:19|20)\d\d\b|\d{4,6}00$|[\d ]+000 ?000$"
)
_MAY_HOLD_CODE = re.compile(r"[\d@]")
_DIGIT_SEPARATOR = re.compile(r"(?<=\d)[ -](?=\d)")


def find_codes(folded_text: str) -> list[str]:
    """The codes in a text that has been through `fold_wording`."""
    return [candidate for candidate in _CODE.findall(folded_text) if _is_code(candidate)]


def _is_code(candidate: str) -> bool:
    if _DATE_OR_ROUND_SUM.match(candidate):
        return False
    fewest_digits = 6 if candidate.isalnum() else 9
    return "@" in candidate or sum(map(str.isdigit, candidate)) >= fewest_digits


def code_keys(text: str) -> list[str]:
    """A text's codes, in a form in which 415-555-0134 equals 415 555 0134."""
    if not _MAY_HOLD_CODE.search(text):
        return []
    return [_DIGIT_SEPARATOR.sub("", code) for code in find_codes(fold_wording(text))]
