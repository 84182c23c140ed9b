"""Weighs the measures of a pair. Each score is log-odds, and `tests/benchmarks/fit.py` prints the weights."""

from collections.abc import Sequence

import regex

from memoryhub.meaning.details import changed, missing
from memoryhub.meaning.evidence import Measures, Pair, asked_without_speaker, compare
from memoryhub.meaning.models import Models
from memoryhub.meaning.words import USER, stem
from memoryhub.normalize import fold_accents

# Many facts on one theme half say a long claim, so there the words that a text lacks count most.
RESTATES = {
    "bias": -0.85,
    "follows_either_way": 0.64,
    "follows_both_ways": 0.28,
    "follows": 0.16,
    "follows_if_long": -0.37,
    "follows_beyond_ascii": 0.31,
    "denied_in_its_words": -1.08,
    "cosine_squared": 3.7,
    "cosine_if_long": 1.13,
    "gaps_if_long": -3.62,
    "figure_changed": -1.91,
    "code_missing": -2.54,
}
PRESERVES = {
    "bias": -2.81,
    "follows": 0.51,
    "follows_both_ways": 0.2,
    "follows_beyond_ascii": 0.45,
    "beyond_ascii": 0.48,
    "contradicts": -0.24,
    "share": 2.52,
    "word_swapped": -2.14,
    "figure_changed": -1.28,
    "figure_missing": -1.13,
    "gain_without_speaker": 0.41,
}
SUPPORTS = {
    "bias": -7.07,
    "follows_if_short": 0.83,
    "follows_if_long": 0.04,
    "contradicts": -0.45,
    "share": 4.96,
    "share_if_long": 6.86,
    "cosine_if_long": 5.29,
    "length": -4.67,
}

# A rewrite whose score is this near to zero is put to the entailment model once more, in another form.
CLOSE_CALL = 2.5

_PAST = {"was", "were", "had", "did"}
_WORD = regex.compile(r"[\p{L}\p{M}\p{N}]+")


def score(weights: dict[str, float], measures: Measures) -> float:
    return weights["bias"] + sum(weights.get(name, 0) * value for name, value in measures.items())


def preserved(models: Models, pairs: Sequence[Pair]) -> list[float]:
    """For each text and claim, the log-odds that the text says all that the claim does."""
    possible = [pair for pair in dict.fromkeys(pairs) if not altered(*pair)]
    scores = {}
    for pair, measures in zip(possible, compare(models, possible), strict=True):
        scores[pair] = score(PRESERVES, measures)
        if abs(scores[pair]) < CLOSE_CALL:
            scores[pair] = score(PRESERVES, asked_without_speaker(models, pair, measures))
    return [scores.get(pair, float("-inf")) for pair in pairs]


def differ_in_tense(first: str, second: str) -> bool:
    """The entailment model overlooks a tense. This knows only English, and only the commonest verbs."""
    return _PAST.isdisjoint(_WORD.findall(first.lower())) != _PAST.isdisjoint(_WORD.findall(second.lower()))


def altered(text: str, claim: str) -> bool:
    """Whether the letters show a change that the entailment model tends to overlook."""
    if missing(claim, text, "code") or changed(claim, text, "date"):
        return True
    said, claimed = (_WORD.findall(fold_accents(USER.sub("", each))) for each in (text, claim))
    if len(said) != len(claimed):
        return False
    differences = [(ours, theirs) for ours, theirs in zip(said, claimed, strict=True) if ours != theirs]
    if len(differences) == 1:
        # One figure for another, or one ending for another, as in "works" and "worked", or "is" and "was".
        [(ours, theirs)] = differences
        return (
            stem(ours) == stem(theirs)
            or (ours in _PAST) != (theirs in _PAST)
            or changed(claim, text, "number")
        )
    # Two words have changed places, as in "from A to B".
    return len(differences) == 2 and differences[0] == differences[1][::-1]
