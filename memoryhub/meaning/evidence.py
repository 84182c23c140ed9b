"""Measures how far one text states a claim, in ways that need no knowledge of the language."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import regex

from memoryhub.meaning.details import changed, missing
from memoryhub.meaning.models import CONTRADICTS, ENTAILS, Models
from memoryhub.meaning.scripts import UNSPACED, sentences, with_full_stop
from memoryhub.meaning.subjects import as_speaker, framed, with_subject
from memoryhub.meaning.words import STOP_WORDS, USER, key_terms, stem
from memoryhub.normalize import fold_accents

Pair = tuple[str, str]  # A text and a claim.
Measures = dict[str, float]
Odds = Sequence[float]  # Of ENTAILS, NEUTRAL and CONTRADICTS.

MAX_WORDS = 200
_BEYOND_ASCII = regex.compile(r"[^\P{L}a-zA-Z]")
_WORD = regex.compile(rf"([{UNSPACED}]+)|([[\p{{L}}\p{{M}}\p{{N}}]--[{UNSPACED}]]+)", regex.V1)


@dataclass(frozen=True)
class Coverage:
    """How well a text has the words of a claim, or words near them. Rare words count most."""

    share: float  # From 0 to 1.
    farthest: float  # From 0, if the text has every word, to 1 for a word with nothing near it.
    weight: float  # The claim's length, in rare words.

    @property
    def length(self) -> float:
        """From 0 for a claim of up to two rare words to 1 for one of eight or more."""
        return min(max(math.log(self.weight + 1, 3) - 1, 0), 1)


def compare(models: Models, pairs: Sequence[Pair], *, said: bool = False) -> list[Measures]:
    """The measures of each text and claim. Each pair costs two calls of the entailment model."""
    forward = entailment(models, pairs, said=said)
    back = entailment(models, [(claim, text) for text, claim in pairs], said=said)
    return [
        with_entailment(likeness(models, *pair), *odds)
        for pair, *odds in zip(pairs, forward, back, strict=True)
    ]


def entailment(models: Models, pairs: Sequence[Pair], *, said: bool = False) -> list[list[float]]:
    """The log-odds that each text entails its claim, is neutral to it and contradicts it."""
    return log_odds(models, [framed(models, text, claim, said=said) for text, claim in pairs])


def likeness(models: Models, text: str, claim: str) -> Measures:
    """The measures that need only the similarity model."""
    covered, reverse = coverage(models, text, claim), coverage(models, claim, text)
    vectors = models.embed_again([text, claim])
    cosine = float(vectors[0] @ vectors[1])
    return {
        "cosine_squared": max(cosine, 0) ** 2,
        "cosine_if_long": cosine * covered.length,
        "length": covered.length,
        "share": covered.share,
        "share_back": reverse.share,
        "gaps_if_long": math.log1p((1 - covered.share) * covered.weight) * covered.length,
        "word_swapped": covered.farthest * _swaps_one_word(text, claim),
        "figure_changed": changed(claim, text, "number") or changed(claim, text, "date"),
        "figure_missing": bool(missing(claim, text, "number") or missing(claim, text, "date")),
        "code_missing": bool(missing(claim, text, "code")),
        # The models are surest in English, which is the one language that needs no other letters.
        "beyond_ascii": bool(_BEYOND_ASCII.search(text + claim)),
    }


def _swaps_one_word(text: str, claim: str) -> bool:
    """The entailment model takes "Visa expires in June" to say "Passport expires in June"."""
    ours, theirs = key_terms(text), key_terms(claim)
    return len(ours - theirs) == len(theirs - ours) == 1


def with_entailment(alike: Measures, forward: Odds, back: Odds) -> Measures:
    """Adds the log-odds that the claim follows from the text, and the text from the claim."""
    follows, either = forward[ENTAILS], max(forward[ENTAILS], back[ENTAILS])
    return alike | {
        "follows": follows,
        "follows_if_long": follows * alike["length"],
        "follows_beyond_ascii": follows * alike["beyond_ascii"],
        "follows_either_way": either,
        "follows_both_ways": min(follows, back[ENTAILS]),
        # With all the claim's words in the text, as in "Son has asthma", the model's "no" is to be believed.
        "denied_in_its_words": (alike["share"] > 0.97) and either < 0,
        "contradicts": max(forward[CONTRADICTS], back[CONTRADICTS]),
    }


def asked_without_speaker(models: Models, pair: Pair, measures: Measures) -> Measures:
    """Adds a second opinion. The model doubts two lines that are nearly the same, but less so a plain sentence."""
    premise, hypothesis = framed(models, *map(with_full_stop, pair))
    [odds] = log_odds(models, [(premise, hypothesis.partition(": ")[2])])
    return measures | {"gain_without_speaker": odds[ENTAILS] - measures["follows"]}


def may_follow(models: Models, text: str, claim: str, *, said: bool) -> bool:
    """A first look, for half the price of `compare`."""
    return entailment(models, [(text, claim)], said=said)[0][ENTAILS] > -1.5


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
    return Coverage(1 - gaps.sum() / weight, farthest, weight)


def words_by_stem(models: Models, text: str) -> dict[str, str]:
    """The text's words, by their stems."""
    found: list[str] = []
    for run, word in _WORD.findall(USER.sub(" ", text))[:MAX_WORDS]:
        found += models.pieces(run) if run else [word.lower()]
    return {stem(fold_accents(word) or word): word for word in found[:MAX_WORDS]}
