"""An owner's tombstones, and the check of a text against them."""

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
from memoryhub.memory import digests
from memoryhub.memory.forgetting.codes import code_keys, find_codes
from memoryhub.memory.forgetting.verbatim import Wordings
from memoryhub.memory.model_loader import vectors_of
from memoryhub.memory.models import Cause, Fact, Source, Status, TombstoneState
from memoryhub.memory.revisions import Revision
from memoryhub.normalize import fold_wording
from memoryhub.owners.scope import Scope

# What sets a quoted claim off from the words around it, as in 'Note: ...' or 'She said that ...'.
_LEAD_IN = regex.compile(r"""^\W+|:\s+|["“”「」]|\s[-–—|]\s|\bthat\s""")
# A quote with fewer bytes could mean something else in another place.
SHORTEST_QUOTE = 15


class Tombstone(NamedTuple):
    # The id of the forgotten fact.
    id: str
    # The text is empty once the fact is erased.
    text: str
    fingerprint: str
    state: str
    vector: bytes | memoryview | None

    @classmethod
    def of(cls, fact: Fact, state: str = "") -> "Tombstone":
        """Give a `state` for a fact that is only about to get its tombstone."""
        return cls(fact.id, fact.text, fact.fingerprint, state or fact.tombstone, fact.vector)

    @classmethod
    def of_each(cls, facts: QuerySet[Fact]) -> list["Tombstone"]:
        return [cls(*row) for row in facts.values_list("id", "text", "fingerprint", "tombstone", "vector")]


@dataclass(frozen=True)
class Restatement:
    """A tombstone's verdict on a text that says its fact again."""

    kind: Literal["refused", "held", "unsure"]
    # The id of the tombstone.
    by: str


class Tombstones:
    def __init__(
        self, secret: str, items: Sequence[Tombstone], models: Models | None, quotes: Iterable[str] = ()
    ) -> None:
        """`quotes` are the users' own words for these facts, which the sieve also catches."""
        self.secret = secret
        self.items = list(items)
        self.models = models
        self.quotes = quotes
        # Where two tombstones share a wording, the confirmed one decides.
        confirmed_last = sorted(items, key=lambda item: item.state == TombstoneState.CONFIRMED)
        self._by_fingerprint = {item.fingerprint: item for item in confirmed_last}
        self.with_text = [item for item in items if item.text]
        texts = [item.text for item in self.with_text]
        self.forgotten = Forgotten(texts, vectors_of(models, texts, [item.vector for item in self.with_text]))
        # The sieve's answers, by digest. They hold for as long as these tombstones do.
        self.answers: LRUCache[str, bool] = LRUCache(20_000)
        self.answers_lock = threading.Lock()

    def __bool__(self) -> bool:
        return bool(self.items)

    @cached_property
    def wordings(self) -> Wordings:
        """What gives these facts away word for word: their texts, their quotes, and the codes in them."""
        texts = {fold_wording(item.text) for item in self.with_text}
        codes = (code for text in texts for code in find_codes(text))
        return Wordings([*texts, *map(fold_wording, self.quotes), *codes])

    @cached_property
    def codes(self) -> dict[str, Tombstone]:
        return {code: item for item in self.with_text for code in code_keys(item.text)}

    def is_pending(self, tombstone_id: str) -> bool:
        return any(item.id == tombstone_id and item.state == TombstoneState.PENDING for item in self.items)

    def judge(
        self, texts: Sequence[str], vectors: np.ndarray | None = None, *, said: bool = False
    ) -> list[Restatement | None]:
        """For each text, the tombstone that stops it: by its wording, by a code, or else by its meaning.

        `said` is for the texts of messages, in which a person who is named is not the user.
        """
        if not self.items:
            return [None] * len(texts)
        verdicts = [self.by_wording(text) or self.by_code(text) for text in texts]
        undecided = [at for at, verdict in enumerate(verdicts) if verdict is None]
        if not undecided or not self.with_text:
            return verdicts
        their_vectors = None if vectors is None else vectors[undecided]
        matches = restatements(
            self.models, self.forgotten, [texts[at] for at in undecided], their_vectors, said=said
        )
        for at, match in zip(undecided, matches, strict=True):
            if match:
                verdicts[at] = Restatement("held" if match.sure else "unsure", self.with_text[match.index].id)
        return verdicts

    def judge_sections(self, sections: Sequence[Sequence[str]]) -> list[Restatement | None]:
        """For each section, the tombstone that one of its headings restates.

        A heading goes to a model with each fact below it, so those facts are held. They are never refused, since
        their own texts were not forgotten.
        """
        headings = list({heading for section in sections for heading in section})
        stopped: dict[str, Restatement] = {}
        for heading, verdict in zip(headings, self.judge(headings), strict=True):
            if verdict:
                stopped[heading] = Restatement("unsure" if verdict.kind == "unsure" else "held", verdict.by)
        return [next(filter(None, map(stopped.get, section)), None) for section in sections]

    def by_wording(self, text: str) -> Restatement | None:
        """This check needs only fingerprints, so it still works after an erasure."""
        if same := self._by_fingerprint.get(digests.fingerprint(self.secret, text)):
            return Restatement("refused" if same.state == TombstoneState.CONFIRMED else "held", same.id)
        pieces = set()
        for part in (*text.splitlines(), *sentences(text)):
            pieces |= {part, *_LEAD_IN.split(part)}
        for piece in pieces - {text, ""}:
            if contained := self._by_fingerprint.get(digests.fingerprint(self.secret, piece)):
                return Restatement("held", contained.id)
        return None

    def by_code(self, text: str) -> Restatement | None:
        """An address or a long number gives its fact away, whatever stands around it."""
        for code in code_keys(text):
            if code in self.codes:
                return Restatement("held", self.codes[code].id)
        return None


def with_tombstones(scope: Scope) -> QuerySet[Fact]:
    return scope.rows(Fact).filter(status__in=[Status.FORGOTTEN, Status.ERASED]).exclude(tombstone="")


def quotes_of(facts: QuerySet[Fact]) -> list[str]:
    """The quotes that these facts rest on."""
    sources = Source.objects.filter(fact__in=facts.exclude(cause=Cause.UNSUPPORTED)).exclude(quote="")
    return [
        quote for quote in sources.values_list("quote", flat=True) if len(quote.encode()) >= SHORTEST_QUOTE
    ]


class _Cached(NamedTuple):
    # What the tombstones were loaded for. They are loaded again when it differs.
    stamp: object
    tombstones: Tombstones

    def size(self) -> int:
        return 100 + len(self.tombstones.items)


_cache: LRUCache[str, _Cached] = LRUCache(100_000, _Cached.size)
_lock = threading.Lock()


def tombstones_of(scope: Scope, revision: Revision, models: Models | None) -> Tombstones:
    """The owner's tombstones that are in force, from this process's cache if that is current."""
    if not revision.tombstones_changed:
        return Tombstones(scope.owner.secret, [], None)
    stamp = (revision.tombstones_changed, revision.generation, models)
    with _lock:
        cached = _cache.get(scope.owner.id)
    if cached and cached.stamp == stamp:
        return cached.tombstones
    facts = with_tombstones(scope).exclude(cause=Cause.CONTESTED)
    cached = _Cached(
        stamp, Tombstones(scope.owner.secret, Tombstone.of_each(facts), models, quotes_of(facts))
    )
    if cached.size() <= _cache.maxsize:
        with _lock:
            _cache[scope.owner.id] = cached
    return cached.tombstones
