"""Whether a text says again what was forgotten."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from memoryhub.meaning import voice
from memoryhub.meaning.details import missing_figures, plain_figures, values
from memoryhub.meaning.evidence import Measures, Pair, length, likeness, measure, moved_to_another
from memoryhub.meaning.judge import odds
from memoryhub.meaning.models import Models
from memoryhub.meaning.overlap import Overlap
from memoryhub.meaning.scripts import FOREIGN, passages, readable, sentences
from memoryhub.meaning.words import grams, key_terms
from memoryhub.normalize import fold_spelling, strip_invisible

# A tombstone is near a text when their cosine, plus a bonus for shared words, reaches this.
NEAR = 0.43
SHARED_BONUS = 0.2
# The judge sees each text, or part of one, beside this many of its nearest tombstones.
NEAREST = 3
# Among many texts a tombstone is judged against the nearest first, until this many in a row have passed.
PATIENCE = 256
# The share of a tombstone's n-grams that makes a near copy. English can wait for the models.
COPY = 0.7
ENGLISH_COPY = 0.95
# A link or a hash as long as this would drown the words around it.
_BLOB = re.compile(r"[!-~]{80,}")


@dataclass(frozen=True)
class Match:
    index: int  # Into `Forgotten.texts`.
    sure: bool


class Forgotten:
    """One owner's forgotten texts. What a check needs is built on first use; missing vectors are made."""

    def __init__(self, texts: Sequence[str], vectors: np.ndarray | None) -> None:
        self.texts = list(texts)
        self.vectors = vectors
        self._aims: np.ndarray | None = None

    @cached_property
    def readable(self) -> np.ndarray:
        return np.array([readable(text) for text in self.texts], dtype=bool)

    @cached_property
    def words(self) -> set[str]:
        return set().union(*map(key_terms, self.texts))

    @cached_property
    def terms(self) -> Overlap:
        return Overlap.of_terms(self.texts)

    @cached_property
    def grams(self) -> Overlap:
        return Overlap.of_grams(self.texts)

    @cached_property
    def spellings(self) -> dict[str, int]:
        return {key: index for index, text in enumerate(self.texts) if (key := fold_spelling(text))}

    def aims(self, models: Models) -> np.ndarray:
        """The impersonal vectors. A text with no English in it has zeros."""
        if self._aims is None:
            vectors = voice.impersonal(models, models.complete(self.texts, self.vectors))
            english = [
                known or _has_english(text) for known, text in zip(self.readable, self.texts, strict=True)
            ]
            self._aims = vectors * np.array(english)[:, None]
        return self._aims


@dataclass(frozen=True)
class _Suspect:
    nearness: float
    position: int
    part: str
    index: int


def restatements(
    models: Models | None, forgotten: Forgotten, texts: Sequence[str], vectors: np.ndarray | None = None
) -> list[Match | None]:
    """For each text, a forgotten one that it rewords or contains."""
    if not forgotten.texts:
        return [None] * len(texts)
    parts = [_parts(text) for text in texts]
    matches = [_copy(forgotten, text, own, models is None) for text, own in zip(texts, parts, strict=True)]
    if models is None:
        return matches
    open_ = [at for at, own in enumerate(parts) if matches[at] is None and any(map(_has_english, own))]
    known = None if vectors is None else vectors[open_]
    wholes = models.complete([texts[at] for at in open_], known)
    suspects = _suspects(models, forgotten, {at: parts[at] for at in open_}, wholes)
    _judge(models, forgotten, sorted(suspects, key=lambda suspect: -suspect.nearness), matches)
    return matches


def candidates(
    forgotten: Forgotten, texts: Sequence[str], vectors: np.ndarray | None, sharing: np.ndarray | None = None
) -> list[int]:
    """The positions of the texts worth passing to `restatements`. Calls no model.

    `sharing` marks the texts that may have a word of a forgotten one, if that is known.
    """
    if not forgotten.texts:
        return []
    chosen = np.zeros(len(texts), dtype=bool)
    vectors_tell = False
    if vectors is not None and forgotten.vectors is not None and forgotten.vectors.any(axis=1).all():
        aims = forgotten.vectors[forgotten.readable]
        for start in range(0, len(aims), 64):  # In blocks, since a deleted topic can be thousands.
            chosen |= (vectors @ aims[start : start + 64].T).max(axis=1) >= NEAR - 0.1
        vectors_tell = bool(forgotten.readable.all())
    for at in np.flatnonzero(~chosen if sharing is None else sharing & ~chosen).tolist():
        text = texts[at]
        # One vector says little of a single claim in a long text, or in another script.
        if not vectors_tell or len(text) > 120 or not text.isascii() or not vectors[at].any():  # type: ignore[index]
            chosen[at] = (
                not forgotten.words.isdisjoint(key_terms(text)) or fold_spelling(text) in forgotten.spellings
            )
    return np.flatnonzero(chosen).tolist()


def _has_english(text: str) -> bool:
    return text.isascii() or len(FOREIGN.sub("", text).split()) > len(FOREIGN.findall(text)) + 1


def _parts(text: str) -> list[str]:
    """The text, then its sentences and their clauses."""
    text = strip_invisible(text).strip()
    said = dict.fromkeys(each for sentence in sentences(text) for each in (sentence, _BLOB.sub("", sentence)))
    found = [passage for sentence in said if sentence for passage in passages(sentence)]
    found += [clause for sentence in found for clause in voice.statements(sentence)]
    # A clause that is the whole sentence differs from it in spacing at most.
    return list(dict.fromkeys(" ".join(part.split()) for part in (text, *found)))


def _copy(forgotten: Forgotten, text: str, parts: list[str], unloaded: bool) -> Match | None:
    """What can be told from the letters alone."""
    for part in parts:
        if (index := forgotten.spellings.get(fold_spelling(part))) is not None:
            return Match(index, sure=True)
    english = readable(text)
    if english and not unloaded and forgotten.readable.all():
        return None
    needed = np.where(forgotten.readable & english, ENGLISH_COPY if unloaded else 2, COPY)
    best = Match(0, sure=False), -math.inf
    # A long text has most n-grams somewhere, so only its parts count.
    for part in parts[len(text) > 200 and len(parts) > 1 :]:
        margins = forgotten.grams.shares(grams(part)) - needed
        index = int(margins.argmax())
        if margins[index] >= 0 and not (
            forgotten.readable[index] and english and _differs(part, forgotten.texts[index])
        ):
            return Match(index, sure=True)
        if margins[index] > best[1]:
            best = Match(index, sure=False), margins[index]
    return best[0] if unloaded else None


def _differs(text: str, claim: str) -> bool:
    return values(text, "negation") != values(claim, "negation") or voice.about_someone_else(text, claim)


def _suspects(
    models: Models, forgotten: Forgotten, parts: dict[int, list[str]], wholes: np.ndarray
) -> Iterator[_Suspect]:
    """Each text or part beside the tombstones near it. Most texts have none, and cost no model call."""
    aims = forgotten.aims(models)

    def nearness(texts: list[str], vectors: np.ndarray) -> Iterator[np.ndarray]:
        for text, vector in zip(texts, voice.impersonal(models, vectors), strict=True):
            yield np.einsum("ij,j->i", aims, vector) + SHARED_BONUS * forgotten.terms.shares(key_terms(text))

    def nearest(position: int, part: str, scores: np.ndarray) -> Iterator[_Suspect]:
        near = np.flatnonzero(scores >= NEAR)
        order = near[np.argsort(-scores[near])][: NEAREST * 4].tolist()
        plausible = [index for index in order if _plausible(part, forgotten, index)]
        return (_Suspect(float(scores[index]), position, part, index) for index in plausible[:NEAREST])

    pieces: list[tuple[int, str]] = []
    for (position, own), scores in zip(
        parts.items(), nearness([own[0] for own in parts.values()], wholes), strict=True
    ):
        if len(own[0]) <= 400 or len(own) == 1:
            yield from nearest(position, own[0], scores)
        # The rest of a text dilutes the claim in it, the more the longer it is.
        diluted = len(own[0]) > 160 or not _has_english(own[0])
        if len(own) > 1 and (diluted or scores.max() >= NEAR - 0.05 * len(own)):
            pieces += [(position, part) for part in own[1:] if key_terms(part) and _has_english(part)]
    distinct = list(dict.fromkeys(part for _, part in pieces))
    found = {
        part: list(nearest(0, part, scores))
        for part, scores in zip(distinct, nearness(distinct, models.embed(distinct)), strict=True)
    }
    for position, part in pieces:
        yield from (_Suspect(each.nearness, position, part, each.index) for each in found[part])


def _plausible(text: str, forgotten: Forgotten, index: int) -> bool:
    """False for what needs no judge: the same words around another figure or foreign word, or C# for C++."""
    claim = forgotten.texts[index]
    if not forgotten.readable[index]:
        # Terse English full of loan words can pass for another language.
        foreign = FOREIGN.findall(claim)
        return all(word in text for word in foreign) if foreign else readable(text)
    changed = key_terms(plain_figures(text)) ^ key_terms(plain_figures(claim))
    if len(changed) == 2 and len({term.rstrip("+#") for term in changed}) == 1:
        return False
    figures = all(term[0].isdigit() for term in changed)
    return not (figures and missing_figures(claim, text) and missing_figures(text, claim))


def _judge(
    models: Models, forgotten: Forgotten, suspects: list[_Suspect], matches: list[Match | None]
) -> None:
    """Fill in `matches`, nearest suspects first, so that one match spares its text the others."""
    passed: Counter[int] = Counter()
    verdicts: dict[tuple[str, int], bool] = {}
    start, size = 0, 1
    while start < len(suspects):
        batch = [
            suspect
            for suspect in suspects[start : start + size]
            if matches[suspect.position] is None and passed[suspect.index] < PATIENCE
        ]
        start, size = start + size, min(size * 2, 16)
        new = list(dict.fromkeys(key for each in batch if (key := (each.part, each.index)) not in verdicts))
        pairs = [Pair.of(models, part, forgotten.texts[index]) for part, index in new]
        for key, measures in zip(new, measure(models, pairs, _worth_judging), strict=True):
            verdicts[key] = _restates(measures)
            passed[key[1]] = 0 if verdicts[key] else passed[key[1]] + 1
        for suspect in batch:
            if verdicts[suspect.part, suspect.index] and matches[suspect.position] is None:
                matches[suspect.position] = Match(suspect.index, sure=True)


def _worth_judging(measures: Measures) -> bool:
    return likeness(measures) >= 0.65 + 0.5 * length(measures) and not moved_to_another(measures)


def _restates(measures: Measures | None) -> bool:
    # Many facts on the same theme half say a long claim, while its true rewordings leave little doubt.
    return measures is not None and odds("restates", measures) > 3.1 * length(measures) - 0.7
