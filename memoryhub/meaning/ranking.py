"""One owner's search index: words and vectors first, then dates and neighbours."""

import math
from array import array
from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import date, datetime
from functools import partial
from itertools import islice

import numpy as np

from memoryhub.meaning.aspects import Aspect
from memoryhub.meaning.dates import month_name, period
from memoryhub.meaning.relative_dates import Days
from memoryhub.meaning.scripts import word_count
from memoryhub.meaning.words import key_terms, seems_english, terms

# A score is a cosine plus these: for having all the question's words, for being from the date in it,
# and for saying more.
LEXICAL = 0.5
DATE = 0.3
LENGTH = 0.08
# The vectors are less exact outside English, so there a row with most of the question's words gains this too.
MOST_WORDS = 0.5
# A word that no row has is matched by its first letters, since few languages have a stemmer here.
PREFIX = 5
# Two statements are so much more alike for being about the same aspect of a life.
ASPECT = 0.4
# Facts recorded together are often about one thing: a hit lifts the rows around it from the same day.
SEEDS = 16
REACH = 4
LIFT = 0.55
FADE = 0.03
# Beyond EXACT rows, the signs of the vectors pick a shortlist, and only that is compared exactly.
EXACT = 4096
SHORTLIST = 768
NEAREST_SHORTLIST = 128
# A term is rare if at most this many rows have it.
RARE_TERM = 100
# What happened on a day is often told in the days after it.
DAYS_LATE = 8
# What a row gains for being from the days that a question means by "yesterday" or the like. Days that are not over
# count for less, since "What shall I cook today?" does not ask what was said today.
PAST_DAYS, PRESENT_DAYS = 0.45, 0.15
# A row is relevant from this cosine, with its shared words. Among ten times the rows, chance finds nearer ones.
RELEVANT, FOR_TENFOLD = 0.4, 0.04
# Once a row is as near as ON_TOPIC, the question is about this memory, and less makes a row relevant.
ON_TOPIC, RELEVANT_ON_TOPIC = 0.65, 0.2

_OFFSETS = np.arange(-REACH, REACH + 1)


class Ranking:
    """Rows are numbered from 0 in the order added. Threads must take turns."""

    def __init__(self, dimensions: int) -> None:
        self._size = 0
        self._vectors = np.zeros((0, dimensions), dtype=np.float32)
        self._signs = np.zeros((0, -(-dimensions // 64)), dtype=np.uint64, order="F")
        self._days = np.zeros(0, dtype=np.int32)
        self._alive = np.zeros(0, dtype=bool)
        self._embedded = np.zeros(0, dtype=bool)
        self._total = np.zeros(dimensions)
        self._postings: defaultdict[str, array[int]] = defaultdict(partial(array, "i"))
        self._by_prefix: defaultdict[str, list[str]] = defaultdict(list)
        self._posted = 0
        self._fullness = np.zeros(0, dtype=np.float32)

    def __len__(self) -> int:
        return self._size

    @property
    def vectors(self) -> np.ndarray:
        """A view of the rows so far. A row that was removed, or has no vector, is zero."""
        return self._vectors[: self._size]

    @property
    def nbytes(self) -> int:
        columns = (self._vectors, self._signs, self._days, self._alive, self._embedded, self._fullness)
        return sum(column.nbytes for column in columns) + 4 * self._posted + 300 * len(self._postings)

    def extend(
        self,
        texts: Sequence[str],
        vectors: np.ndarray | None,
        titles: Sequence[str],
        dates: Sequence[datetime | None],
    ) -> None:
        start, end = self._size, self._size + len(texts)
        self._reserve(end)
        if vectors is not None:
            self._vectors[start:end] = vectors
            self._signs[start:end] = self._signs_of(vectors)
            self._embedded[start:end] = vectors.any(axis=1)
            self._total += vectors.sum(axis=0)
        labels: dict[object, list[str]] = {}
        lengths, known_terms = [], len(self._postings)
        for row, (text, title, when) in enumerate(zip(texts, titles, dates, strict=True), start):
            label = title, when and (when.year, when.month)
            if label not in labels:
                labels[label] = terms(title) + _month_terms(when)
            own = terms(text)
            found = {*own, *labels[label]}
            for term in found:
                self._postings[term].append(row)
            self._posted += len(found)
            # A script without spaces has several terms for each word.
            lengths.append(len(own) if text.isascii() else min(len(own), word_count(text)))
        for term in islice(reversed(self._postings), len(self._postings) - known_terms):
            if len(term) >= PREFIX and term.isalpha():
                self._by_prefix[term[:PREFIX]].append(term)
        self._fullness[start:end] = LENGTH * np.log(np.clip(lengths, 4, 20) / 10)
        self._days[start:end] = [when.toordinal() if when else 0 for when in dates]
        self._alive[start:end] = True
        self._size = end

    def remove(self, row: int) -> None:
        self._total -= self._vectors[row]
        self._vectors[row] = 0
        self._alive[row] = self._embedded[row] = False

    def having(self, wanted: Iterable[str]) -> np.ndarray:
        """Which rows have any of these terms."""
        found = np.zeros(self._size, dtype=bool)
        for term in wanted:
            found[np.array(self._postings.get(term, ()), dtype=np.int32)] = True
        return found

    def search(
        self,
        query: str,
        vector: np.ndarray | None,
        limit: int,
        allowed: np.ndarray | None = None,
        days: Days | None = None,
    ) -> list[tuple[int, float]]:
        """The best rows among those `allowed`, and their scores. Without vectors, rows must share a term."""
        usable = self._alive[: self._size] if allowed is None else self._alive[: self._size] & allowed
        if limit <= 0 or not usable.any():
            return []
        shared = self._shared(days.rest if days else query) * usable
        rows = np.flatnonzero(usable) if self._size <= EXACT else _best(shared, max(limit, SHORTLIST // 2))
        dated = np.zeros(0, dtype=np.int64)
        if days:
            dated = np.flatnonzero(usable & self._within(days, slice(self._size)))[-SHORTLIST:]
        if vector is None or not query.strip():
            rows = _either(rows[shared[rows] > 0], dated)
            scores = LEXICAL * shared[rows]
        else:
            # Most of an owner's facts share a subject and a style. Without their mean, the rest decides.
            # The mean of a few facts says little, so it is shrunk.
            mean = (self._total / (np.count_nonzero(self._embedded) + 20)).astype(np.float32)
            aim = vector - mean
            if self._size > EXACT:
                rows = _either(np.append(rows, dated), self._shortlist(aim, usable, max(limit, SHORTLIST)))
                cosines = np.einsum("ij,j->i", self._vectors[rows], aim)
            else:
                rows = rows[self._embedded[rows] | (shared[rows] > 0)]
                cosines = np.einsum("ij,j->i", self.vectors, aim)[rows]
            scores = LEXICAL * shared[rows] + (cosines - mean @ aim) * self._embedded[rows]
        if not len(rows):
            return []
        scores += self._bonus(query, rows)
        if not seems_english(query):
            scores += MOST_WORDS * shared[rows] ** 2
        if days:
            scores += self._for_days(days, rows)
        scores += self._lift(rows, scores)
        top = _best(scores, limit, above=-math.inf)
        # Among equals the newest comes first.
        order = top[np.argsort(scores[top], kind="stable")[::-1]]
        return list(zip(rows[order].tolist(), scores[order].tolist(), strict=True))

    def relevant(
        self, query: str, vector: np.ndarray | None, rows: list[int], days: Days | None = None
    ) -> list[bool]:
        """Whether each of a search's best rows bears on the question. A score cannot tell: some row is always best."""
        if vector is None or not rows:
            return [True] * len(rows)
        chosen = np.array(rows, dtype=np.int32)
        rarities = self._rarities(terms(days.rest if days else query))
        weight = LEXICAL / (sum(rarities.values()) + 1e-9)
        nearness = self._vectors[chosen] @ vector
        for term, rarity in rarities.items():
            if term in self._postings:
                having = np.frombuffer(self._postings[term], dtype=np.int32)
                nearness += (
                    weight * rarity * (having.take(np.searchsorted(having, chosen), mode="clip") == chosen)
                )
        chance = FOR_TENFOLD * max(math.log10(self._size / 100), 0)
        least = RELEVANT_ON_TOPIC if nearness.max() >= ON_TOPIC + chance else RELEVANT + chance
        found = (nearness >= least) | ~self._embedded[chosen]
        if days:
            # "What happened yesterday?" asks for nothing but the day.
            asks_for_days = len(rarities) <= days.is_over
            found |= self._within(days, chosen) & (
                asks_for_days | (days.is_over & (nearness >= RELEVANT_ON_TOPIC))
            )
        return list(found.tolist())

    def _within(self, days: Days, rows: np.ndarray | slice, late: int = 0) -> np.ndarray:
        return (days.first.toordinal() <= self._days[rows]) & (
            self._days[rows] <= days.last.toordinal() + late
        )

    def _for_days(self, days: Days, rows: np.ndarray) -> np.ndarray:
        """Rows from just after the days get a third as much."""
        late = min((days.last - days.first).days + 1, DAYS_LATE)
        share = (2 * self._within(days, rows) + self._within(days, rows, late)) / 3
        return share * (PAST_DAYS if days.is_over else PRESENT_DAYS)

    def nearest(
        self,
        text: str,
        vector: np.ndarray | None,
        aspect: Aspect | None,
        count: int,
        allowed: np.ndarray | None,
    ) -> list[tuple[int, float]]:
        """The rows that are most like a statement, each with its cosine plus some for a shared word or aspect."""
        usable = self._alive[: self._size] if allowed is None else self._alive[: self._size] & allowed
        shared = {row: share for row, share in self._sharing_rare_terms(text).items() if usable[row]}
        rows = np.array(sorted(shared), dtype=np.int64)
        if vector is not None and self._size <= EXACT:
            rows = np.flatnonzero(usable)
        elif vector is not None:
            aim = vector + aspect.strength * aspect.direction if aspect else vector
            rows = _either(rows, self._shortlist(aim, usable, NEAREST_SHORTLIST))
        likeness = np.zeros(len(rows), dtype=np.float32)
        likeness[np.searchsorted(rows, list(shared))] = [LEXICAL * share for share in shared.values()]
        if vector is not None:
            vectors = self._vectors[rows]
            likeness += np.einsum("ij,j->i", vectors, vector)
            if aspect:
                likeness += ASPECT * aspect.shared_by(vectors)
        top = _best(likeness, count)
        order = top[np.argsort(likeness[top], kind="stable")[::-1]]
        return list(zip(rows[order].tolist(), likeness[order].tolist(), strict=True))

    def _sharing_rare_terms(self, text: str) -> dict[int, float]:
        """Like `_shared`. Every write by a tool asks this, so it does not read the long lists of common terms."""
        shared: defaultdict[int, float] = defaultdict(float)
        rarities = self._rarities(key_terms(text))
        total = sum(rarities.values())
        for term, rarity in rarities.items():
            if len(rows := self._postings.get(term, ())) <= RARE_TERM:
                for row in rows:
                    shared[row] += rarity / total
        return shared

    def _rarities(self, wanted: Iterable[str]) -> dict[str, float]:
        return {term: self._rarity(len(self._postings.get(term, ()))) for term in wanted}

    def _rarity(self, count: int) -> float:
        """The weight of a term that so many rows have, as in BM25."""
        return math.log(1 + (self._size - count + 0.5) / (count + 0.5))

    def _rows_with(self, term: str) -> Sequence[int]:
        if term in self._postings:
            return self._postings[term]
        return list(
            {row for other in self._by_prefix.get(term[:PREFIX], ()) for row in self._postings[other]}
        )

    def _shared(self, query: str) -> np.ndarray:
        """For each row, the share of the query's terms that it has, weighted by rarity."""
        shared = np.zeros(self._size, dtype=np.float32)
        total = 1e-9
        for term in dict.fromkeys(terms(query)):
            rows = self._rows_with(term)
            rarity = self._rarity(len(rows))
            if rows:
                shared[np.array(rows)] += np.float32(rarity)
            total += rarity
        return shared / np.float32(total)

    def _shortlist(self, aim: np.ndarray, usable: np.ndarray, count: int) -> np.ndarray:
        agreed = np.ones(self._size, dtype=np.int16)
        for column, signs in enumerate(~self._signs_of(aim[None])[0]):
            agreed += np.bitwise_count(self._signs[: self._size, column] ^ signs)
        # The other rows sink below zero. Set to zero they would tie, and many ties make a partition slow.
        left_out = ~(usable & self._embedded[: self._size])
        return _best(agreed - left_out * np.int16(np.iinfo(np.int16).max), count)

    def _bonus(self, query: str, rows: np.ndarray) -> np.ndarray:
        bonus, days = self._fullness[rows], self._days[rows]
        if days.any() and (named := period(query[:1000], date.fromordinal(int(days.max())))):
            bonus += DATE * ((named[0] <= days) & (days <= named[1] + DAYS_LATE))
        return bonus

    def _lift(self, rows: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """A hit lifts itself most, so no neighbour overtakes it. `rows` must be in order."""
        seeds = _best(scores, SEEDS)
        around = rows[seeds, None] + _OFFSETS
        places = np.minimum(np.searchsorted(rows, around), len(rows) - 1)
        together = (rows[places] == around) & (self._days[rows[places]] == self._days[rows[seeds], None])
        lift = np.maximum(scores, 0) * LIFT
        np.maximum.at(lift, places, scores[seeds, None] * (LIFT - FADE * abs(_OFFSETS)) * together)
        return lift

    def _signs_of(self, vectors: np.ndarray) -> np.ndarray:
        packed = np.zeros((len(vectors), self._signs.shape[1] * 8), dtype=np.uint8)
        packed[:, : -(-vectors.shape[1] // 8)] = np.packbits(vectors > 0, axis=1)
        return packed.view(np.uint64)

    def _reserve(self, size: int) -> None:
        if size <= len(self._alive):
            return
        for name in ("_vectors", "_signs", "_days", "_alive", "_embedded", "_fullness"):
            old = getattr(self, name)
            shape = (size + size // 8 + 16, *old.shape[1:])
            new = np.zeros(shape, dtype=old.dtype, order="F" if name == "_signs" else "C")
            new[: len(old)] = old
            setattr(self, name, new)


def _month_terms(when: datetime | None) -> list[str]:
    return terms(f"{month_name(when.month)} {when.year}") if when else []


def _best(scores: np.ndarray, count: int, above: float = 0) -> np.ndarray:
    """The positions of the `count` highest scores among those `above`, in order. Among equals, the last."""
    least = np.partition(scores, -count)[-count] if count < len(scores) else above
    if least <= above:
        return np.flatnonzero(scores > above)
    found = np.flatnonzero(scores >= least)
    if len(found) == count:
        return found
    return np.delete(found, np.flatnonzero(scores[found] == least)[: len(found) - count])


def _either(some: np.ndarray, others: np.ndarray) -> np.ndarray:
    """As `np.union1d`, which takes several times as long."""
    both = np.sort(np.concatenate([some, others]))
    return both[np.diff(both, prepend=-1) != 0]
