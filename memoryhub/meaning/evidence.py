"""Measures how far one text states a claim, in ways that need no knowledge of the language."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import regex

from memoryhub.meaning.details import changed, missing
from memoryhub.meaning.models import CONTRADICTS, ENTAILS, Models
from memoryhub.meaning.scripts import UNSPACED, sentences
from memoryhub.meaning.subjects import as_speaker, framed, with_subject
from memoryhub.meaning.words import STOP_WORDS, USER, stem
from memoryhub.normalize import fold_accents

Pair = tuple[str, str]  # A text and a claim.
Measures = dict[str, float]

MAX_WORDS = 200
_BEYOND_ASCII = regex.compile(r"[^\P{L}a-zA-Z]")
_WORD = regex.compile(rf"([{UNSPACED}]+)|([[\p{{L}}\p{{M}}\p{{N}}]--[{UNSPACED}]]+)", regex.V1)


@dataclass(frozen=True)
class Coverage:
    """How well a text has the words of a claim, or words near them. Rare words count most."""

    share: float  # From 0 to 1.
    widest_gap: float  # From 0, if the text has every word, to 1 for a rare word with nothing near it.
    farthest: float  # Like `widest_gap`, for any word that is not among the commonest, however rare.
    weight: float  # The claim's length, in rare words.

    @property
    def length(self) -> float:
        """From 0 for a claim of up to two rare words to 1 for one of eight or more."""
        return min(max(math.log(self.weight + 1, 3) - 1, 0), 1)


def compare(models: Models, pairs: Sequence[Pair], *, said: bool = False) -> list[Measures]:
    """The measures of each text and claim. Each pair costs two calls of the entailment model."""
    forward = log_odds(models, [framed(models, text, claim, said=said) for text, claim in pairs])
    back = log_odds(models, [framed(models, claim, text, said=said) for text, claim in pairs])
    return [_measures(models, *pair, *odds) for pair, *odds in zip(pairs, forward, back, strict=True)]


def _measures(models: Models, text: str, claim: str, forward: list[float], back: list[float]) -> Measures:
    covered, reverse = coverage(models, text, claim), coverage(models, claim, text)
    vectors = models.embed_again([text, claim])
    return {
        "follows": forward[ENTAILS],
        "follows_if_long": forward[ENTAILS] * covered.length,
        "follows_back": back[ENTAILS],
        "follows_back_in_its_words": max(back[ENTAILS], 0) * reverse.share,
        "contradicts": min(forward[CONTRADICTS], back[CONTRADICTS]),
        "contradicts_back": back[CONTRADICTS],
        "cosine": float(vectors[0] @ vectors[1]),
        "length": covered.length,
        "length_squared": covered.length**2,
        "share": covered.share,
        "share_if_long": covered.share * covered.length,
        "widest_gap": covered.widest_gap,
        "figure_changed": changed(claim, text, "number") or changed(claim, text, "date"),
        "figure_missing": bool(missing(claim, text, "number") or missing(claim, text, "date")),
        # The models are surest in English, which is the one language that needs no other letters.
        "beyond_ascii": bool(_BEYOND_ASCII.search(text + claim)),
        "name_missing": bool(missing(claim, text, "name")),
    }


def may_follow(models: Models, text: str, claim: str, *, said: bool) -> bool:
    """A first look, for half the price of `compare`."""
    return log_odds(models, [framed(models, text, claim, said=said)])[0][ENTAILS] > -1.5


def said_of_oneself(models: Models, message: str, claim: str) -> float:
    """The log-odds that the message states the claim of whoever wrote it, or of whoever is to read it."""
    odds = log_odds(models, [(message, with_subject(claim, person)) for person in ("I", "You")])
    return max(each[ENTAILS] for each in odds)


def compare_with_message(models: Models, message: str, fact: str) -> Measures:
    """The measures of a user's words and a fact drawn from them."""
    parts = list(dict.fromkeys([message, *sentences(message)]))
    cosines = models.embed(parts) @ models.embed_query(fact)
    shares = [coverage(models, part, fact).share for part in parts]
    nearest = int(np.argmax((cosines + shares)[1:])) + 1 if len(parts) > 1 else 0
    odds = log_odds(models, [as_speaker(models, parts[at], fact) for at in sorted({0, nearest})])
    follows, length = max(each[ENTAILS] for each in odds), coverage(models, message, fact).length
    # A long fact sums up more than its message says outright, so there likeness counts for more.
    return {
        "follows_if_short": follows * (1 - length),
        "follows_if_long": follows * length,
        "contradicts": odds[-1][CONTRADICTS],
        "share": shares[0],
        "share_if_long": shares[0] * length,
        "cosine_if_long": float(cosines.max()) * length,
        "length": length,
    }


def log_odds(models: Models, pairs: Sequence[Pair]) -> list[list[float]]:
    probabilities = np.clip(models.entail(pairs).astype(float), 1e-5, 1 - 1e-5)
    return np.log(probabilities / (1 - probabilities)).tolist()


def coverage(models: Models, text: str, claim: str) -> Coverage:
    said, claimed = words_by_stem(models, text), words_by_stem(models, claim)
    # A word that both texts have stands for itself, and for no other.
    lacking = [word for key, word in claimed.items() if key not in said]
    spare = [word for key, word in said.items() if key not in claimed]
    distances = np.ones(len(lacking))
    if lacking and spare:
        cosines = (models.embed_again(lacking) @ models.embed_again(spare).T).max(axis=1)
        # Any two words have a cosine of about a third.
        distances = np.clip((0.95 - cosines) / 0.6, 0, 1)
    rarity = np.array([models.rarity(word) for word in lacking])
    gaps, weight = distances * rarity, sum(map(models.rarity, claimed.values())) + 0.1
    telling = [rare > 0.1 and word not in STOP_WORDS for word, rare in zip(lacking, rarity, strict=True)]
    farthest = distances[np.array(telling, dtype=bool)].max(initial=0)
    return Coverage(1 - gaps.sum() / weight, gaps.max(initial=0), farthest, weight)


def words_by_stem(models: Models, text: str) -> dict[str, str]:
    """The text's words, by their stems."""
    found: list[str] = []
    for run, word in _WORD.findall(USER.sub(" ", text))[:MAX_WORDS]:
        found += models.pieces(run) if run else [word.lower()]
    return {stem(fold_accents(word) or word): word for word in found[:MAX_WORDS]}
