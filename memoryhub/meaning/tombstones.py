"""Whether a text says again what was forgotten, or a part of it."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import regex

from memoryhub.meaning.details import changed
from memoryhub.meaning.evidence import Measures, compare, coverage, said_of_oneself
from memoryhub.meaning.judge import RESTATES, score
from memoryhub.meaning.models import Models
from memoryhub.meaning.overlap import Overlap
from memoryhub.meaning.scripts import independent_clauses, passages, phrases, readable, sentences, word_count
from memoryhub.meaning.subjects import leading_name, with_name
from memoryhub.meaning.words import USER, grams, key_terms
from memoryhub.normalize import collapse_spaces, fold_spelling, strip_invisible

# A claim is near a text when their cosine, plus a bonus for shared words, reaches this.
NEAR = 0.38
SHARED_BONUS = 0.2
# The judge sees each text, or part of one, beside this many of its nearest claims.
NEAREST = 3
# Among many texts a tombstone is judged against the nearest first, until this many in a row have passed.
PATIENCE = 96
# A text is stopped from this score on. A wrong hold is cheaper than a fact that comes back.
RESTATED = -0.4
# Only so many parts of forgotten facts get vectors of their own. The others share their fact's.
EMBEDDED_PARTS = 2000
# In a script that the models cannot read, this share of a tombstone's n-grams makes a copy.
COPY = 0.7
# A longer text is judged only in parts.
LONGEST_WHOLE = 400

# A link or a hash as long as this would drown the words around it.
_BLOB = regex.compile(r"[!-~]{80,}")
_MIXED = regex.compile(r"\b(?=\w{0,40}[a-zA-Z])(?=\w{0,40}[\p{Cyrillic}\p{Greek}])\w+")
_AS_LATIN = str.maketrans("аеорсухіјѕοινАВЕКМНОРСТХ", "aeopcyxijsoivABEKMHOPCTX")
_SLUG = regex.compile(r"\p{L}+(?:[-_][\p{L}\d]+){2,20}(?:\.\w{1,4})?")
_ANY_STOP = regex.compile(r"(?<=[.!?])\s")


# A text can reword a whole fact, state one of its clauses, or say a part of it in no more than its words.
Way = Literal["rewording", "clause", "part"]


@dataclass(frozen=True)
class Match:
    index: int  # Into `Forgotten.texts`.
    sure: bool


@dataclass(frozen=True)
class _Claim:
    index: int  # Into `Forgotten.texts`.
    text: str
    whole: bool

    @property
    def divisible(self) -> bool:
        """Whether there is room in it for a shorter claim."""
        return not self.whole or word_count(self.text) > 5


@dataclass(frozen=True)
class _Claims:
    """The forgotten texts, then their sentences and clauses."""

    each: list[_Claim]
    vectors: np.ndarray
    terms: Overlap

    def nearness(self, text: str, vector: np.ndarray) -> np.ndarray:
        return np.einsum("ij,j->i", self.vectors, vector) + SHARED_BONUS * self.terms.shares(key_terms(text))


@dataclass(frozen=True)
class _Suspect:
    nearness: float
    position: int
    text: str
    whole: bool
    claim: _Claim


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
        return np.array([readable(text) for text in self.texts], dtype=bool)

    @cached_property
    def spellings(self) -> dict[str, int]:
        """Each text, and each of its sentences that says something, however it is spaced and capitalised."""
        found: dict[str, int] = {}
        for index, text in enumerate(self.texts):
            pieces = {*sentences(text), *_ANY_STOP.split(text)}
            found |= {fold_spelling(piece): index for piece in pieces if _says_something(piece)}
        found |= {fold_spelling(text): index for index, text in enumerate(self.texts)}
        found.pop("", None)
        return found

    def claims(self, models: Models) -> _Claims:
        if self._claims is None:
            wholes = [_Claim(index, _plain(text), whole=True) for index, text in enumerate(self.texts)]
            parts = [
                _Claim(index, part, whole=False)
                for index, text in enumerate(self.texts)
                for part in _claims(models, text)
                if part != wholes[index].text
            ]
            vectors = models.complete(self.texts, self.vectors)
            own = models.embed_again([part.text for part in parts[:EMBEDDED_PARTS]])
            shared = vectors[[part.index for part in parts[EMBEDDED_PARTS:]]]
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
    wholes = models.complete([texts[at] for at in open_], None if vectors is None else vectors[open_])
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
    return len(text.encode(errors="replace")) <= 120 and readable(text)


def _plain(text: str) -> str:
    """The text without invisible characters, or look-alike letters of another script inside a word."""
    return _MIXED.sub(lambda word: word[0].translate(_AS_LATIN), collapse_spaces(strip_invisible(text)))


def _says_something(text: str) -> bool:
    return word_count(text) > 1 and bool(key_terms(text))


def _sentences(text: str) -> list[str]:
    # A file name or a slug has other marks in place of spaces.
    if _SLUG.fullmatch(text):
        text = regex.sub(r"[-_]+|\.\w+$", " ", text)
    found = (_plain(_BLOB.sub("", sentence)) for sentence in sentences(strip_invisible(text)))
    return [passage for sentence in found for passage in passages(sentence) if key_terms(passage)]


def _claims(models: Models, text: str) -> list[str]:
    found = []
    for sentence in _sentences(text):
        found += [sentence, *with_name(models, sentence, independent_clauses(sentence))]
    return list(filter(_says_something, dict.fromkeys(found)))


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

    def note(position: int, text: str, vector: np.ndarray, *, whole: bool) -> float:
        nearness = claims.nearness(text, vector)
        for at in _nearest(text, claims, nearness):
            found.append(_Suspect(float(nearness[at]), position, text, whole, claims.each[at]))
        return float(nearness.max())

    near: list[tuple[int, str, float]] = []
    inner: list[tuple[int, str]] = []
    for (position, text), vector in zip(texts.items(), vectors, strict=True):
        whole, own = _plain(text), _sentences(text)
        if own == [whole]:
            near.append((position, whole, note(position, whole, vector, whole=True)))
            continue
        if len(whole) <= LONGEST_WHOLE:
            note(position, whole, vector, whole=True)
        inner += [(position, sentence) for sentence in dict.fromkeys(own)]
    for (position, sentence), vector in zip(inner, _embedded(models, inner), strict=True):
        near.append((position, sentence, note(position, sentence, vector, whole=True)))
    clauses = [
        (position, each)
        for position, sentence, nearness in near
        for each in _clauses(models, claims, sentence, nearness)
    ]
    for (position, clause), vector in zip(clauses, _embedded(models, clauses), strict=True):
        note(position, clause, vector, whole=False)
    return found


def _embedded(models: Models, parts: list[tuple[int, str]]) -> Iterator[np.ndarray]:
    distinct = list(dict.fromkeys(text for _, text in parts))
    vectors = dict(zip(distinct, models.embed(distinct), strict=True))
    return (vectors[text] for _, text in parts)


def _clauses(models: Models, claims: _Claims, sentence: str, nearness: float) -> list[str]:
    """The sentence's clauses, unless it is too remote for any of them to be near a claim."""
    # The rest of a sentence dilutes the claim in it, the more the longer it is.
    remote = nearness < NEAR - 0.01 * word_count(sentence)
    if remote and claims.terms.shares(key_terms(sentence)).max() < 0.5:
        return []
    found = [*independent_clauses(sentence), *phrases(sentence)]
    clauses = [each for each in dict.fromkeys(found) if each != sentence and _says_something(each)]
    return with_name(models, sentence, clauses)


def _nearest(text: str, claims: _Claims, nearness: np.ndarray) -> list[int]:
    near = np.flatnonzero(nearness >= NEAR)
    order = near[np.argsort(-nearness[near])][: NEAREST * 4].tolist()
    return [at for at in order if not _corrects(text, claims.each[at].text)][:NEAREST]


def _corrects(text: str, claim: str) -> bool:
    """True for what needs no judge: the same words around another figure, or C# for C++."""
    differing = key_terms(text) ^ key_terms(claim)
    if len(differing) == 2 and len({term.rstrip("+#") for term in differing}) == 1:
        return True
    return all(term[0].isdigit() for term in differing) and changed(claim, text, "number")


def _judge(models: Models, suspects: list[_Suspect], matches: list[Match | None], *, said: bool) -> None:
    """Fill in `matches`, nearest suspects first, so that one match spares its text the others."""
    passed: Counter[int] = Counter()
    measured: dict[tuple[str, str], Measures] = {}
    for suspect in suspects:
        pair, index = (suspect.text, suspect.claim.text), suspect.claim.index
        if matches[suspect.position] or passed[index] >= PATIENCE:
            continue
        if not (ways := _ways(models, suspect)):
            continue
        if pair not in measured:
            [measured[pair]] = compare(models, [pair], said=said)
            passed[index] += 1
        if _restates(ways, measured[pair], said=said) and not (
            said and _impersonal(models, pair, measured[pair])
        ):
            matches[suspect.position] = Match(index, sure=True)
            passed[index] = 0


def _ways(models: Models, suspect: _Suspect) -> set[Way]:
    """How the text could restate the claim, going by their words. With no way, the costly model is spared.

    Long texts on one theme half say each other, so the longer they are, the more words they must share.
    """
    text, claim = suspect.text, suspect.claim
    covered, reverse = coverage(models, text, claim.text), coverage(models, claim.text, text)
    ways: set[Way] = set()
    # A clause cut out of a text has lost its context, and is held to the same as a long text.
    length = reverse.length if suspect.whole else 1
    longest = max(covered.length, reverse.length) + 0.3 * covered.length * (not suspect.whole)
    if claim.whole and suspect.nearness + covered.share / 2 >= 0.5 + 0.6 * longest:
        ways.add("rewording")
    if not claim.whole and min(suspect.nearness, 1) + covered.share >= min(1.5 + 0.7 * length, 1.97):
        ways.add("clause")
    is_shorter = suspect.whole and (reverse.weight < covered.weight or not claim.whole)
    if is_shorter and claim.divisible and reverse.share >= 0.55 + 0.3 * length:
        ways.add("part")
    # One word is more often a title than a statement, unless it is the claim's own.
    if word_count(text) == 1 and reverse.share < 0.9:
        ways.clear()
    return ways


def _restates(ways: set[Way], measures: Measures, *, said: bool) -> bool:
    if "part" in ways and measures["follows_back"] > 1:
        return True
    if "clause" in ways and measures["follows"] > 1:
        return True
    # With all the claim's words in the text, as in "Son has asthma", likeness tells nothing.
    if not said and measures["share"] > 0.97 and max(measures["follows"], measures["follows_back"]) < 0:
        return False
    return "rewording" in ways and score(RESTATES, measures) > RESTATED


def _impersonal(models: Models, pair: tuple[str, str], measures: Measures) -> bool:
    """Whether a message only touches on a claim about the user, as "Asthma is a lung condition" does."""
    message, claim = pair
    if USER.search(message) or leading_name(models, claim) or measures["follows_back_in_its_words"] > 2:
        return False
    return said_of_oneself(models, message, claim) < -1
