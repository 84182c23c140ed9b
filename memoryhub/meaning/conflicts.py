"""Facts of one topic that cannot both be true.

The entailment model finds a contradiction between any two entries of a list. So it is asked only about plain
statements, and believed only if one changes a value of the other or tells of a change.
"""

from collections.abc import Sequence
from itertools import takewhile

import numpy as np
import regex

from memoryhub.meaning.details import changed
from memoryhub.meaning.evidence import Pair, log_odds
from memoryhub.meaning.models import CONTRADICTS, Models
from memoryhub.meaning.pairs import neighbours
from memoryhub.meaning.scripts import MARKUP, is_prose, sentences, word_count
from memoryhub.meaning.subjects import leading_name, of_one_person
from memoryhub.meaning.words import USER, key_terms, stem, words

MAX_WORDS = 12
# The log-odds of contradiction that a pair needs, on average over both directions.
CONFLICT = 1.25
# A text tells of a change if it leans this far towards the first list, and so much further than the other text.
CHANGE = 0.04
_CHANGES = "moved to, no longer, switched to, changed to, stopped, now instead, quit, was postponed, became"
_STATES = "lives in, likes, uses, has, is, works at, prefers, plays, runs, supports"
# A person speaks many languages, but lives in one place.
_MANY = (
    "likes, enjoys, speaks, knows, owns, has, plays, visited, is learning, is allergic to, dislikes, takes"
)
_ONE = "lives in, works at, is called, costs, the favourite is, is on, starts at, is set to, runs on, is married to"


def conflicts(
    models: Models | None, texts: Sequence[str], vectors: np.ndarray | None
) -> list[tuple[int, int]]:
    """Pairs that seem unable to both be true, the lower position first. They are only suggestions."""
    if models is None:
        return []
    vectors = models.complete(texts, vectors)
    changes = leaning_to_change(models, vectors)
    forms = [USER.sub("", text).strip().lower() for text in texts]
    plain = [at for at, text in enumerate(texts) if _is_plain(text)]
    found = []
    for a, b in sorted(neighbours(models, texts, vectors, plain, count=3, least=0.1)):
        first, second = texts[a], texts[b]
        if len({leading_name(models, first), leading_name(models, second)} - {""}) > 1:
            continue
        if _is_history(first, second) or _is_history(second, first):
            continue
        if frame := _frame(forms[a], forms[b], forms):
            odds = _changed_value(models, first, second, frame)
        elif max(changes[a], changes[b]) > CHANGE and abs(changes[a] - changes[b]) > CHANGE:
            odds = _told_change(models, first, second, both_lean=min(changes[a], changes[b]))
        else:
            continue
        if odds > CONFLICT + _doubt(first, second):
            found.append((a, b))
    return found


def leaning_to_change(models: Models, vectors: np.ndarray) -> list[float]:
    """For each text, how far it leans from stating a state towards telling of a change."""
    return (vectors @ models.direction(_CHANGES, _STATES)).tolist()


def leaning_to_many(models: Models, vectors: np.ndarray) -> list[float]:
    """For each text, how far it leans towards what one can have many of."""
    return (vectors @ models.direction(_MANY, _ONE)).tolist()


def has_markup(text: str) -> bool:
    return bool(MARKUP.search(text))


def _is_plain(text: str) -> bool:
    return 2 <= word_count(text) <= MAX_WORDS and not has_markup(text) and len(sentences(text)) == 1


def _is_history(past: str, present: str) -> bool:
    """True for "lived in Ohio" beside "lives in Utah". This knows only regular English verbs."""
    verbs = {stem(word) for word in words(past) if word.endswith("ed")}
    return any(word.endswith("s") and stem(word) in verbs for word in words(present))


def _frame(first: str, second: str, topic: list[str]) -> str:
    """What two texts both say around the one short place where they differ, or nothing."""
    start = regex.sub(r"[\p{Ll}\d]+$", "", _common_start(first, second))
    end = _common_start(first[len(start) :][::-1], second[len(start) :][::-1])[::-1]
    end = regex.sub(r"^[\p{Ll}\d]+", "", end)
    frame = (start + end).strip(" .")
    shortest = min(word_count(text[len(start) : len(text) - len(end)]) for text in (first, second))
    if not key_terms(frame) or shortest > min(word_count(frame), 2):
        return ""
    # Three facts that differ in the same place are a list.
    is_list = sum(text.startswith(start) and text.endswith(end) for text in topic) > 2
    return "" if is_list else frame


def _common_start(first: str, second: str) -> str:
    same = takewhile(lambda letters: letters[0] == letters[1], zip(first, second, strict=False))
    return "".join(letter for letter, _ in same)


def _changed_value(models: Models, first: str, second: str, frame: str) -> float:
    takes_many = leaning_to_many(models, models.embed_again([frame]))[0]
    is_figure = changed(first, second, "number") or changed(first, second, "date")
    # The model is surer of a contradiction about "the user" than of one about a name that it does not know.
    if name := leading_name(models, first):
        first, second = (text.replace(name, "User", 1) for text in (first, second))
    return _contradiction(models, [(first, second), (second, first)]) - 30 * takes_many + 2 * is_figure


def _told_change(models: Models, first: str, second: str, *, both_lean: float) -> float:
    # A shared name would make any two facts look related.
    ours, theirs = models.embed_again(
        [text.removeprefix(leading_name(models, text)) for text in (first, second)]
    )
    odds = _contradiction(
        models, [of_one_person(models, first, second), of_one_person(models, second, first)]
    )
    # Two texts that both lean towards a change are alike for that alone, so they must be nearer.
    is_unrelated = ours @ theirs < 0.25 + max(both_lean, 0)
    return odds - 2.5 * float(is_unrelated)


def _contradiction(models: Models, pairs: list[Pair]) -> float:
    return float(np.mean([odds[CONTRADICTS] for odds in log_odds(models, pairs)]))


def _doubt(first: str, second: str) -> float:
    """How much more a pair needs for being long or unfinished."""
    doubt = 0.4 * max(word_count(first) - 8, word_count(second) - 8, 0)
    # Without a full stop a text is more often a heading or an entry of a list.
    if not (is_prose(first) and is_prose(second)):
        doubt += 3.5
    return doubt
