"""Whether a text says again what was forgotten, or a part of it."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import regex

from memoryhub.meaning.models import Models
from memoryhub.meaning.overlap import Overlap
from memoryhub.meaning.restating import Piece, Way, is_correction, restates, says_something, ways
from memoryhub.meaning.scripts import (
    in_known_script,
    independent_clauses,
    passages,
    phrases,
    sentences,
    word_count,
)
from memoryhub.meaning.subjects import with_name
from memoryhub.meaning.words import grams, key_terms
from memoryhub.normalize import collapse_spaces, fold_spelling, strip_invisible

# A claim is near a text when their cosine, plus a bonus for shared words, reaches this.
NEAR = 0.38
SHARED_BONUS = 0.2
# The judge sees each text, or part of one, beside this many of its nearest claims.
NEAREST = 3
# A vector misses what a rare word means, such as "cellist". So a short text meets its nearest claim from here on.
FAINT = 0.25
# One check follows up only so many of those, nearest first.
MOST_FAINT = 16
# Among many texts a tombstone is judged against the nearest first, until this many in a row have passed.
PATIENCE = 96
# Only so many parts of forgotten facts get vectors of their own. The others share their fact's.
EMBEDDED_PARTS = 2000
# In a script that the models cannot read, this share of a tombstone's n-grams makes a copy.
COPY = 0.7
# A text of more characters is judged only in parts.
LONGEST_WHOLE = 400

# A link or a hash as long as this would drown the words around it.
_BLOB = regex.compile(r"[!-~]{80,}")
_MIXED_SCRIPTS = regex.compile(r"\b(?=\w{0,40}[a-zA-Z])(?=\w{0,40}[\p{Cyrillic}\p{Greek}])\w+")
_AS_LATIN = str.maketrans("аеорсухіјѕοινАВЕКМНОРСТХ", "aeopcyxijsoivABEKMHOPCTX")
_SLUG = regex.compile(r"\p{L}+(?:[-_][\p{L}\d]+){2,20}(?:\.\w{1,4})?")
# A note's lines often break inside a sentence, and the head of its table claims nothing.
_WRAPPED = regex.compile(r"(?<=[\w,])\n(?=\p{Ll})")
_TABLE_HEAD = regex.compile(r"^\|.*\n\|[-:| ]+$", regex.MULTILINE)
_ANY_STOP = regex.compile(r"(?<=[.!?])\s")


@dataclass(frozen=True)
class Match:
    index: int  # Into `Forgotten.texts`.
    sure: bool


@dataclass(frozen=True)
class _Claims:
    """The forgotten texts, then their sentences and clauses."""

    pieces: list[Piece]
    vectors: np.ndarray
    terms: Overlap

    def nearness(self, text: str, vector: np.ndarray) -> np.ndarray:
        return np.einsum("ij,j->i", self.vectors, vector) + SHARED_BONUS * self.terms.shares(key_terms(text))


@dataclass(frozen=True)
class _Suspect:
    nearness: float
    text: Piece
    claim: Piece
    is_nearest: bool


class Forgotten:
    """One owner's forgotten texts. What a check needs is built on first use; missing vectors are made."""

    def __init__(self, texts: Sequence[str], vectors: np.ndarray | None) -> None:
        self.texts = list(texts)
        self.vectors = vectors
        self._claims: _Claims | None = None

    @cached_property
    def words(self) -> set[str]:
        return set().union(*map(key_terms, self.texts))

    @cached_property
    def grams(self) -> Overlap:
        return Overlap.of_grams(self.texts)

    @cached_property
    def readable(self) -> np.ndarray:
        return np.array([in_known_script(text) for text in self.texts], dtype=bool)

    @cached_property
    def spellings(self) -> dict[str, int]:
        """Each text, and each of its sentences that says something, however it is spaced and capitalised."""
        found: dict[str, int] = {}
        for index, text in enumerate(self.texts):
            body = _TABLE_HEAD.sub("", text)
            pieces = {*sentences(body), *_ANY_STOP.split(body)}
            found |= {fold_spelling(piece): index for piece in pieces if says_something(piece)}
        found |= {fold_spelling(text): index for index, text in enumerate(self.texts)}
        found.pop("", None)
        return found

    def claims(self, models: Models) -> _Claims:
        if self._claims is None:
            wholes = [Piece(index, _plain(text), whole=True) for index, text in enumerate(self.texts)]
            parts = [
                Piece(index, part, whole=False)
                for index, text in enumerate(self.texts)
                for part in _claims(models, text)
                if part != wholes[index].text
            ]
            vectors = models.complete(self.texts, self.vectors)
            own = models.embed_again([part.text for part in parts[:EMBEDDED_PARTS]])
            shared = vectors[[part.source for part in parts[EMBEDDED_PARTS:]]]
            terms = Overlap.of_terms([claim.text for claim in wholes + parts])
            self._claims = _Claims(wholes + parts, np.concatenate([vectors, own, shared]), terms)
        return self._claims


def restatements(
    models: Models | None,
    forgotten: Forgotten,
    texts: Sequence[str],
    vectors: np.ndarray | None = None,
    *,
    said: bool = False,
) -> list[Match | None]:
    """For each text, a forgotten one that it rewords or contains, whole or in part.

    `said` is for the messages of a conversation. There a person who is named is not the user.
    """
    if not forgotten.texts:
        return [None] * len(texts)
    matches = [_copy(forgotten, text) for text in texts]
    if models is None:
        return [
            match or Match(int(forgotten.grams.shares(grams(text)).argmax()), sure=False)
            for text, match in zip(texts, matches, strict=True)
        ]
    open_ = [at for at, match in enumerate(matches) if match is None and key_terms(texts[at])]
    open_texts = [texts[at] for at in open_]
    # A text without a stored vector, such as a message, is judged again after every new tombstone.
    wholes = (
        models.embed_again(open_texts) if vectors is None else models.complete(open_texts, vectors[open_])
    )
    suspects = _suspects(models, forgotten.claims(models), {at: texts[at] for at in open_}, wholes)
    _judge(models, sorted(suspects, key=lambda suspect: -suspect.nearness), matches, said=said)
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
    told_by_vector: np.ndarray = np.zeros(len(texts), dtype=bool)
    if vectors is not None and forgotten.vectors is not None and forgotten.vectors.any(axis=1).all():
        for start in range(0, len(forgotten.texts), 64):  # In blocks, since a deleted topic can be thousands.
            chosen |= (vectors @ forgotten.vectors[start : start + 64].T).max(axis=1) >= NEAR - 0.05
        if all(map(_fits_a_vector, forgotten.texts)):
            told_by_vector = np.asarray(vectors.any(axis=1))
    for at in np.flatnonzero(~chosen if sharing is None else sharing & ~chosen).tolist():
        text = texts[at]
        if not (told_by_vector[at] and _fits_a_vector(text)):
            chosen[at] = bool(forgotten.words & key_terms(text)) or fold_spelling(text) in forgotten.spellings
    return np.flatnonzero(chosen).tolist()


def _fits_a_vector(text: str) -> bool:
    """One vector says little of a single claim in a long text."""
    return len(text.encode(errors="replace")) <= 120 and in_known_script(text)


def _plain(text: str) -> str:
    """The text without invisible characters, or look-alike letters of another script inside a word."""
    return _MIXED_SCRIPTS.sub(
        lambda word: word[0].translate(_AS_LATIN), collapse_spaces(strip_invisible(text))
    )


def _sentences(text: str) -> list[str]:
    # A file name or a slug has other marks in place of spaces.
    if _SLUG.fullmatch(text):
        text = regex.sub(r"[-_]+|\.\w+$", " ", text)
    text = _WRAPPED.sub(" ", _TABLE_HEAD.sub("", strip_invisible(text)))
    found = (_plain(_BLOB.sub("", sentence)) for sentence in sentences(text))
    return [passage for sentence in found for passage in passages(sentence) if key_terms(passage)]


def _claims(models: Models, text: str) -> list[str]:
    found = []
    for sentence in _sentences(text):
        found += [sentence, *with_name(models, sentence, independent_clauses(sentence))]
    return list(filter(says_something, dict.fromkeys(found)))


def _copy(forgotten: Forgotten, text: str) -> Match | None:
    """What can be told from the letters alone."""
    found = sentences(strip_invisible(text))
    parts = [text, _plain(text), *found, *(phrase for sentence in found for phrase in phrases(sentence))]
    for part in parts:
        if (index := forgotten.spellings.get(fold_spelling(part))) is not None:
            return Match(index, sure=True)
    # A long text has most n-grams somewhere, so only its sentences count.
    for sentence in () if forgotten.readable.all() else found:
        shares = forgotten.grams.shares(grams(sentence)) * ~forgotten.readable
        if shares.max() >= COPY:
            return Match(int(shares.argmax()), sure=True)
    return None


def _suspects(models: Models, claims: _Claims, texts: dict[int, str], vectors: np.ndarray) -> list[_Suspect]:
    """Each text, sentence or clause beside the claims near it. Most texts have none, and cost no more."""
    found: list[_Suspect] = []
    inner: list[Piece] = []
    clauses: list[Piece] = []

    def look_at(piece: Piece, vector: np.ndarray, *, is_sentence: bool) -> None:
        nearness = claims.nearness(piece.text, vector)
        found.extend(_nearest(piece, claims, nearness))
        if is_sentence and _may_hide_a_claim(piece.text, claims, float(nearness.max())):
            clauses.extend(Piece(piece.source, each, whole=False) for each in _clauses(models, piece.text))

    for (position, text), vector in zip(texts.items(), vectors, strict=True):
        whole, own = _plain(text), _sentences(text)
        if own == [whole] or len(whole) <= LONGEST_WHOLE:
            look_at(Piece(position, whole, whole=True), vector, is_sentence=own == [whole])
        inner += [Piece(position, each, whole=True) for each in dict.fromkeys(own) if each != whole]
    for sentence, vector in _embedded(models, inner):
        look_at(sentence, vector, is_sentence=True)
    for clause, vector in _embedded(models, clauses):
        look_at(clause, vector, is_sentence=False)
    return found


def _embedded(models: Models, pieces: list[Piece]) -> Iterator[tuple[Piece, np.ndarray]]:
    return zip(pieces, models.embed_again([piece.text for piece in pieces]), strict=True)


def _may_hide_a_claim(sentence: str, claims: _Claims, nearness: float) -> bool:
    """The rest of a sentence dilutes the claim in it, the more the longer it is."""
    if nearness >= NEAR - 0.01 * word_count(sentence):
        return True
    return bool(claims.terms.shares(key_terms(sentence)).max() >= 0.5)


def _clauses(models: Models, sentence: str) -> list[str]:
    found = dict.fromkeys([*independent_clauses(sentence), *phrases(sentence)])
    return with_name(models, sentence, [each for each in found if each != sentence and says_something(each)])


def _nearest(text: Piece, claims: _Claims, nearness: np.ndarray) -> list[_Suspect]:
    near = np.flatnonzero(nearness >= min(NEAR, max(FAINT, nearness.max())))
    order = near[np.argsort(-nearness[near])][: NEAREST * 4].tolist()
    possible = [at for at in order if not is_correction(text.text, claims.pieces[at].text)][:NEAREST]
    return [_Suspect(float(nearness[at]), text, claims.pieces[at], at == order[0]) for at in possible]


def _judge(models: Models, suspects: list[_Suspect], matches: list[Match | None], *, said: bool) -> None:
    """Fill in `matches`, nearest suspects first, so that one match spares its text the others."""
    passed: Counter[int] = Counter()
    verdicts: dict[tuple[str, Piece], bool] = {}
    faint = 0
    for suspect in suspects:
        text, claim = suspect.text, suspect.claim
        if matches[text.source] or passed[claim.source] >= PATIENCE:
            continue
        if (text.text, claim) not in verdicts:
            possible = ways(models, text, claim, suspect.nearness)
            if not suspect.is_nearest or faint >= MOST_FAINT:
                possible.discard(Way.OTHER_WORDS)
            if not possible:
                continue
            faint += possible == {Way.OTHER_WORDS}
            verdicts[text.text, claim] = restates(models, text, claim, possible, said=said)
            passed[claim.source] += 1
        if verdicts[text.text, claim]:
            matches[text.source] = Match(claim.source, sure=True)
            passed[claim.source] = 0
