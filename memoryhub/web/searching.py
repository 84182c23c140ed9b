"""Filters that no index serves. They ignore case and accents, in the same way on both databases."""

import json
import re
from collections import defaultdict
from functools import cache

from django.db.models import Q

from memoryhub.normalize import fold_accents

LONGEST_QUERY = 200
MOST_TERMS = 10
# Unicode treats these as letters of their own, but people type them without the stroke.
STROKED = {"ø": "o", "ł": "l", "đ": "d", "ı": "i", "ħ": "h"}
# Any accents that stand as characters of their own, after their letter.
LOOSE_ACCENTS = "[\u0300-\u036f\u0591-\u05c7\u064b-\u065f]*"
TERM = re.compile(r'["“”„«»]([^"“”„«»]+)["“”„«»]|([^\s"“”„«»]+)')


def _base_letter(character: str) -> str:
    folded = fold_accents(character)
    return STROKED.get(folded, folded)


@cache
def _variants() -> dict[str, set[str]]:
    """The characters that each base letter stands for, from Latin to Greek Extended."""
    variants = defaultdict(set)
    for character in map(chr, range(0x2000)):
        if character.isalpha():
            variants[_base_letter(character)].add(character)
    return variants


def _pattern_for(character: str, *, in_json: bool) -> str:
    if character == " ":
        return r"(?:\s|\\[nrt])+" if in_json else r"\s+"
    letters = _variants().get(_base_letter(character), set()) | {character}
    if character in "'’":
        letters |= {"'", "’"}
    pattern = f"[{re.escape(''.join(sorted(letters)))}]"
    if in_json:
        # JSON escapes quotes, and on SQLite also every character that is not ASCII.
        escapes = {json.dumps(letter)[1:-1] for letter in letters} - letters
        pattern = f"(?:{'|'.join([pattern, *map(re.escape, sorted(escapes))])})"
    return pattern + LOOSE_ACCENTS


def contains(field: str, phrase: str, *, in_json: bool = False) -> Q:
    characters = [each for each in " ".join(phrase[:LONGEST_QUERY].split()) if _base_letter(each)]
    return Q(**{f"{field}__regex": "".join(_pattern_for(each, in_json=in_json) for each in characters)})


def terms(query: str) -> list[str]:
    """The words of a query. Words in quotes are one term, and have to stand together."""
    found = [(phrase or word).strip() for phrase, word in TERM.findall(query[:LONGEST_QUERY])]
    return [term for term in found if term][:MOST_TERMS] or [query]


def contains_all(field: str, query: str) -> Q:
    return Q(*(contains(field, term) for term in terms(query)))
