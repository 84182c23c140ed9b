"""An owner's tombstones, and what they say of a text."""

import threading
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
import regex
from cachetools import LRUCache
from django.db.models import QuerySet

from memoryhub.meaning.models import Models
from memoryhub.meaning.scripts import sentences
from memoryhub.meaning.tombstones import Forgotten, restatements
from memoryhub.memory import wording
from memoryhub.memory.marks import Marks
from memoryhub.memory.models import Cause, Fact, Source, Status, Tomb
from memoryhub.memory.verbatim import Wordings
from memoryhub.normalize import fold_wording
from memoryhub.owners.scope import Scope

_LEAD_IN = regex.compile(r"""^\W+|:\s+|["“”「」]|\s[-–—|]\s|\bthat\s""")


class Stone(NamedTuple):
    id: str
    # Empty once erased.
    text: str
    fingerprint: str
    tombstone: str
    vector: bytes | memoryview | None

    @classmethod
    def of(cls, fact: Fact, tombstone: str = "") -> "Stone":
        """`tombstone` is for a fact that is only about to get one."""
        return cls(fact.id, fact.text, fact.fingerprint, tombstone or fact.tombstone, fact.vector)


@dataclass(frozen=True)
class Restatement:
    kind: Literal["refused", "held", "unsure"]
    by: str


class Tombstones:
    def __init__(
        self, secret: str, stones: Sequence[Stone], models: Models | None, quotes: Iterable[str] = ()
    ) -> None:
        """`quotes` are the users' own words for these facts, which the sieve also catches."""
        self.secret, self.quotes = secret, quotes
        self.stones = list(stones)
        self.models = models
        # Where two share a wording, the confirmed one decides.
        self._by_fingerprint = {
            s.fingerprint: s for s in sorted(stones, key=lambda s: s.tombstone == Tomb.CONFIRMED)
        }
        self.worded = [stone for stone in stones if stone.text]
        vectors = vectors_of(models, [s.text for s in self.worded], [s.vector for s in self.worded])
        self.forgotten = Forgotten([stone.text for stone in self.worded], vectors)
        # The sieve's answers, by digest. They hold for as long as these tombstones do.
        self.answers: LRUCache[str, bool] = LRUCache(20_000)
        self.answers_lock = threading.Lock()

    def __bool__(self) -> bool:
        return bool(self.stones)

    @cached_property
    def wordings(self) -> Wordings:
        """What gives these facts away word for word: their texts, their quotes, and the codes in them."""
        texts = {fold_wording(stone.text) for stone in self.worded}
        codes = (code for text in texts for code in wording.codes(text))
        return Wordings([*texts, *map(fold_wording, self.quotes), *codes])

    @cached_property
    def codes(self) -> dict[str, Stone]:
        return {code: stone for stone in self.worded for code in wording.code_keys(stone.text)}

    def by_code(self, text: str) -> Restatement | None:
        """An address or a long number gives its fact away, whatever stands around it."""
        found = (self.codes[code] for code in wording.code_keys(text) if code in self.codes)
        return next((Restatement("held", stone.id) for stone in found), None)

    def is_pending(self, stone_id: str) -> bool:
        return any(stone.id == stone_id and stone.tombstone == Tomb.PENDING for stone in self.stones)

    def judge(self, texts: Sequence[str], vectors: np.ndarray | None = None) -> list[Restatement | None]:
        restated = [(self.by_wording(text) or self.by_code(text)) if self.stones else None for text in texts]
        undecided = [at for at, restatement in enumerate(restated) if restatement is None]
        if undecided and self.worded:
            theirs = None if vectors is None else vectors[undecided]
            matches = restatements(self.models, self.forgotten, [texts[at] for at in undecided], theirs)
            for at, match in zip(undecided, matches, strict=True):
                if match:
                    restated[at] = Restatement(
                        "held" if match.sure else "unsure", self.worded[match.index].id
                    )
        return restated

    def by_wording(self, text: str) -> Restatement | None:
        """Needs only fingerprints, so it still works after erasure."""
        if stone := self._by_fingerprint.get(wording.fingerprint(self.secret, text)):
            return Restatement("refused" if stone.tombstone == Tomb.CONFIRMED else "held", stone.id)
        pieces = {
            piece
            for part in (*text.splitlines(), *sentences(text))
            for piece in (part, *_LEAD_IN.split(part))
        }
        for piece in pieces - {text, ""}:
            if stone := self._by_fingerprint.get(wording.fingerprint(self.secret, piece)):
                return Restatement("held", stone.id)
        return None


def vectors_of(
    models: Models | None, texts: Sequence[str], blobs: Sequence[bytes | memoryview | None]
) -> np.ndarray | None:
    """The stored vectors, with those that are missing made now."""
    return models.complete(texts, models.unpack(blobs)[0] if any(blobs) else None) if models else None


def with_tombstones(scope: Scope) -> QuerySet[Fact]:
    return scope.rows(Fact).filter(status__in=[Status.FORGOTTEN, Status.ERASED]).exclude(tombstone="")


def quotes_of(facts: QuerySet[Fact]) -> list[str]:
    """The quotes that these facts rest on, but for those too short to mean anything elsewhere."""
    sources = Source.objects.filter(fact__in=facts.exclude(cause=Cause.UNSUPPORTED)).exclude(quote="")
    return [quote for quote in sources.values_list("quote", flat=True) if len(quote.encode()) >= 15]


_cache: LRUCache[str, tuple[object, Tombstones]] = LRUCache(100_000, lambda kept: 100 + len(kept[1].stones))
_lock = threading.Lock()


def tombstones_of(scope: Scope, now: Marks, models: Models | None) -> Tombstones:
    if not now.tombstones_changed:
        return Tombstones(scope.owner.secret, [], None)
    stamp = (now.tombstones_changed, now.generation, models)
    with _lock:
        kept = _cache.get(scope.owner.id)
    if kept and kept[0] == stamp:
        return kept[1]
    rows = with_tombstones(scope).exclude(cause=Cause.CONTESTED)
    stones = [Stone(*row) for row in rows.values_list(*Stone._fields)]
    found = Tombstones(scope.owner.secret, stones, models, quotes_of(rows))
    if len(found.stones) + 100 <= _cache.maxsize:
        with _lock:
            _cache[scope.owner.id] = (stamp, found)
    return found
