"""Facts of one topic that cannot both be true.

The entailment model finds a contradiction between any two entries of a list. So it is asked only about plain
statements, and believed only if one changes a value of the other or tells of a change.
"""

from collections.abc import Sequence
from functools import cache
from itertools import takewhile

import numpy as np
import regex

from memoryhub.meaning.evidence import log_odds
from memoryhub.meaning.models import CONTRADICTS, Models
from memoryhub.meaning.pairs import neighbours
from memoryhub.meaning.scripts import sentences, word_count
from memoryhub.meaning.subjects import framed, leading_name
from memoryhub.meaning.words import USER, key_terms

MAX_WORDS = 12
# The log-odds of contradiction that a pair needs on average over both directions.
CHANGED_VALUE = 0.75
TOLD_CHANGE = 1.25
# A text tells of a change if its vector lies nearer the first list than the second, by CHANGE or more.
_CHANGES = (
    "moved to|no longer|switched to|changed to|stopped|now instead|quit|was postponed|became|not any more"
)
_STATES = "lives in|likes|uses|has|is|works at|prefers|plays|runs|supports"
CHANGE = 0.04

_MARKUP = regex.compile(r"[`*\[\]()（）|—→_/=#<>{}]|[:：](?!\d)|\s[-–+]\s|\p{Extended_Pictographic}")
_FULL_STOP = regex.compile(r"\p{Sentence_Terminal}$")


def conflicts(
    models: Models | None, texts: Sequence[str], vectors: np.ndarray | None
) -> list[tuple[int, int]]:
    """Pairs that seem unable to both be true, the lower position first. They are only suggestions."""
    if models is None:
        return []
    vectors = models.complete(texts, vectors)
    changes = vectors @ _change_direction(models)
    forms = [USER.sub("", text).strip().lower() for text in texts]
    plain = [at for at, text in enumerate(texts) if _is_plain(text)]
    found = []
    for (a, b), cosine in sorted(neighbours(models, texts, vectors, plain, count=3, least=0.1).items()):
        first, second = texts[a], texts[b]
        if _differ_in_a_value(forms[a], forms[b], forms):
            both_ways, needed = [(first, second), (second, first)], CHANGED_VALUE
        elif _one_tells_of_change(changes[a], changes[b]):
            both_ways, needed = [framed(models, first, second), framed(models, second, first)], TOLD_CHANGE
        else:
            continue
        if len({leading_name(models, first), leading_name(models, second)} - {""}) > 1:
            continue
        there, back = (each[CONTRADICTS] for each in log_odds(models, both_ways))
        if min(there, back) > -1 and (there + back) / 2 > needed + _doubt(first, second, cosine):
            found.append((a, b))
    return found


def _is_plain(text: str) -> bool:
    return 2 <= word_count(text) <= MAX_WORDS and not _MARKUP.search(text) and len(sentences(text)) == 1


def _one_tells_of_change(first: float, second: float) -> bool:
    return max(first, second) > CHANGE and abs(first - second) > CHANGE


def _differ_in_a_value(first: str, second: str, topic: list[str]) -> bool:
    """Whether two texts differ in one short place, and say the same before and after it."""
    start = regex.sub(r"[\p{Ll}\d]+$", "", _common_start(first, second))
    end = _common_start(first[len(start) :][::-1], second[len(start) :][::-1])[::-1]
    end = regex.sub(r"^[\p{Ll}\d]+", "", end)
    shortest = min(word_count(text[len(start) : len(text) - len(end)]) for text in (first, second))
    if not key_terms(f"{start} {end}") or shortest > min(word_count(f"{start} {end.strip('.')}"), 2):
        return False
    # Three facts that differ in the same place are a list, such as the languages that someone speaks.
    return sum(text.startswith(start) and text.endswith(end) for text in topic) == 2


def _common_start(first: str, second: str) -> str:
    same = takewhile(lambda letters: letters[0] == letters[1], zip(first, second, strict=False))
    return "".join(letter for letter, _ in same)


def _doubt(first: str, second: str, cosine: float) -> float:
    """How much more a pair needs for being long, unfinished or hardly related."""
    doubt = 0.4 * max(word_count(first) - 8, word_count(second) - 8, 0)
    # Without a full stop a text is more often a heading or an entry of a list.
    if not (_FULL_STOP.search(first) and _FULL_STOP.search(second)):
        doubt += 3.5
    if cosine < 0.25:
        doubt += 2.5
    return doubt


@cache
def _change_direction(models: Models) -> np.ndarray:
    return models.embed(_CHANGES.split("|")).mean(axis=0) - models.embed(_STATES.split("|")).mean(axis=0)
