"""Whether a later fact outdates an earlier one.

`conflicts` asks whether two facts of one topic contradict each other. This weighs the same signs with the order of the
two known, so that it also finds "Is pregnant." outdated by "Gave birth.", and can tell how sure it is.
Each score is log-odds, and `tests/benchmarks/fit_updates.py` prints the weights.
"""

import math
from collections.abc import Mapping, Sequence
from difflib import SequenceMatcher

import numpy as np

from memoryhub.meaning import conflicts
from memoryhub.meaning.aspects import aspect_of
from memoryhub.meaning.evidence import Measures, Pair, log_odds, words_by_stem
from memoryhub.meaning.judge import score
from memoryhub.meaning.languages import readable
from memoryhub.meaning.models import CONTRADICTS, Models
from memoryhub.meaning.scripts import word_count
from memoryhub.meaning.words import key_terms

OUTDATES = {
    "bias": -5.95,
    "contradicts": 0.31,
    "no_longer_holds": 0.4,
    "cosine": 4.72,
    "shares_a_word": 2.21,
    "same_aspect": 0.94,
    "change_of_aspect": 2.52,
    "tells_of_change": 1.59,
    "earlier_tells_of_change": -0.71,
    "word_of_change": 1.68,
    "takes_many": -1.52,
    "differ_in_two_places": -2.14,
    "same_last_word": 0.6,
    "another_person": -4.23,
    "length": -1.94,
    "markup": -1.25,
}
# From LIKELY on, the earlier fact is labelled. From POSSIBLE on, a question decides the order of the two.
LIKELY, POSSIBLE = 1.2, -2.0
# The entailment model is asked only about a pair that would be POSSIBLE with these answers in place of those to come.
_HOPED_FOR = {"contradicts": 2.0, "no_longer_holds": 0.0}
MAX_WORDS = 60
# The weight of the two facts' cosines with a question, and the log-odds from which the later fact then leads.
QUESTION, LEADS = 7.0, -1.2

_WORDS_OF_CHANGE = """moved switched changed replaced migrated renamed upgraded raised reduced postponed became instead
    new now currently nowadays again anymore stopped quit cancelled dropped left sold finished ended removed""".split()
_OTHER_PEOPLE = """mother father parents sister brother wife husband partner son daughter friend cousin aunt uncle
    grandmother colleague neighbour""".split()


def outdating(models: Models, pairs: Sequence[Pair], vectors: Mapping[str, np.ndarray]) -> list[float]:
    """For each earlier and later fact, the log-odds that the later one has made the earlier one untrue.

    `vectors` has the vector of each text.
    """
    comparable = [
        pair for pair in pairs if all(readable(text) and word_count(text) <= MAX_WORDS for text in pair)
    ]
    hopeful = {
        pair: _signs(models, *pair, np.array([vectors[text] for text in pair])) | _HOPED_FOR
        for pair in comparable
    }
    for name in _HOPED_FOR:
        hopeful = {pair: signs for pair, signs in hopeful.items() if score(OUTDATES, signs) >= POSSIBLE}
        for signs, answer in zip(hopeful.values(), _answers(models, name, list(hopeful)), strict=True):
            signs[name] = answer
    return [score(OUTDATES, hopeful[pair]) if pair in hopeful else -math.inf for pair in pairs]


def measures(models: Models, pairs: Sequence[Pair]) -> list[Measures]:
    """Every measure of each pair, for fitting the weights."""
    answers = {name: _answers(models, name, pairs) for name in _HOPED_FOR}
    return [
        _signs(models, *pair, models.embed_again(pair)) | {name: answers[name][at] for name in answers}
        for at, pair in enumerate(pairs)
    ]


def for_question(odds: float, earlier_cosine: float, later_cosine: float) -> float:
    """A pair's log-odds once each fact's cosine with a question is known.

    An update answers the earlier fact's question nearly as well. A look-alike answers another.
    """
    return odds + QUESTION * (later_cosine - earlier_cosine)


def _answers(models: Models, measure: str, pairs: Sequence[Pair]) -> list[float]:
    """One of the two measures that need the entailment model."""
    if measure == "no_longer_holds":
        pairs = [
            (f"{earlier} Later: {later}", f"It is still true that: {earlier}") for earlier, later in pairs
        ]
    return [odds[CONTRADICTS] for odds in log_odds(models, pairs)]


def _signs(models: Models, earlier: str, later: str, vectors: np.ndarray) -> Measures:
    """The measures that need only the similarity model."""
    cosine = float(vectors[0] @ vectors[1])
    aspect = aspect_of(models, vectors[1])
    same_aspect = float(aspect.shared_by(vectors[:1])[0]) if aspect else 0.0
    change_before, change_after = conflicts.leaning_to_change(models, vectors)
    tells_of_change = min(max(10 * change_after, 0), 1)
    before, after = words_by_stem(models, earlier), words_by_stem(models, later)
    added = [word for key, word in after.items() if key not in before]
    edits = SequenceMatcher(None, list(before), list(after), autojunk=False).get_opcodes()
    return {
        "cosine": cosine,
        "shares_a_word": not key_terms(earlier).isdisjoint(key_terms(later)),
        "same_aspect": same_aspect,
        "change_of_aspect": same_aspect * tells_of_change,
        "tells_of_change": tells_of_change,
        "earlier_tells_of_change": 10 * change_before,
        "word_of_change": _nearest_word(models, added, _WORDS_OF_CHANGE),
        "takes_many": 10 * conflicts.leaning_to_many(models, vectors)[1],
        # Where subject and value both differ, the facts are two entries of a list.
        "differ_in_two_places": sum(kind == "replace" for kind, *_ in edits) >= 2,
        "same_last_word": bool(before) and next(reversed(before)) in after,
        "another_person": max(_nearest_word(models, added, _OTHER_PEOPLE) - 0.5, 0) * 2,
        "length": sum(math.log(max(word_count(text), 8) / 8) for text in (earlier, later)),
        "markup": sum(map(conflicts.has_markup, (earlier, later))),
    }


def _nearest_word(models: Models, words: list[str], examples: list[str]) -> float:
    """From 0, if no word is like any example, to 1 for an example itself or its translation."""
    if not words:
        return 0.0
    cosine = float(np.max(models.embed_again(words) @ models.embed_again(examples).T))
    return max(2 * cosine - 1, 0)
