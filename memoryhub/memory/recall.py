"""Search: the facts that best match a question, among the owner's own and those shared with it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, time
from functools import partial

import numpy as np
from django.utils import timezone

from memoryhub.core import limits
from memoryhub.core.errors import Invalid
from memoryhub.meaning.models import Embedder
from memoryhub.meaning.relative_dates import Days, days_meant
from memoryhub.memory import index, outdated, shared
from memoryhub.memory.entries import Entry
from memoryhub.memory.forgetting import sweeping
from memoryhub.memory.forgetting.sieve import Sieve
from memoryhub.memory.index import Index
from memoryhub.memory.model_loader import local_embedder
from memoryhub.memory.models import Recall
from memoryhub.memory.traces import recording
from memoryhub.owners import sharing
from memoryhub.owners.scope import Scope

# A model gets the best few facts even if none seems relevant, as "Is vegan." may not for "Where shall we eat?".
ALWAYS_GIVEN = 3


@dataclass
class Hit:
    fact: Entry
    score: float
    is_relevant: bool = True


@dataclass(frozen=True)
class Question:
    text: str
    vector: np.ndarray | None
    limit: int
    # The days that it means by "yesterday" or the like.
    days: Days | None

    @classmethod
    def of(cls, text: str, embedder: Embedder | None, limit: int) -> "Question":
        # An agent asks with the same message before each request of its turn.
        vector = embedder.embed_again([text])[0] if embedder and text.strip() else None
        return cls(text, vector, limit, days_meant(text, timezone.now().date()))


@dataclass
class Shared:
    """What the owners that are shared with this one add to a recall."""

    best: list[Hit] = field(default_factory=list)
    pinned: list[Entry] = field(default_factory=list)
    # Those of the entries, while they have yet to pass the reader's tombstones.
    vectors: np.ndarray | None = None

    @property
    def entries(self) -> list[Entry]:
        return [*(hit.fact for hit in self.best), *self.pinned]


def search(
    scope: Scope, query: str, *, limit: int = 10, session: str = "", noted: bool = True, padded: bool = True
) -> list[Hit]:
    """The best facts first. With `noted=False`, as for a reviewer, it does not count as a recall.

    A model is given no scores, so for one, `padded=False` leaves out what is not relevant.
    """
    limits.checked(query, "query", limits.QUERY)
    if not 1 <= limit <= limits.PAGE:
        raise Invalid(f"The limit must be between 1 and {limits.PAGE:,}.")
    embedder = local_embedder()
    question = Question.of(query, embedder, limit)
    own = sweeping.without_copies(scope, partial(_own_best, scope, embedder, question), _ids_of)
    hits = merged(own, from_shared_owners(scope, embedder, question).best, limit)
    if not padded:
        hits = without_padding(hits)
    if noted:
        recording.note(scope, Recall.Kind.SEARCH, session, [hit.fact for hit in hits], scores_of(hits))
    return hits


def _own_best(scope: Scope, embedder: Embedder | None, question: Question) -> list[Hit]:
    with index.current(scope, embedder) as memory:
        return best_hits(scope, memory, question)


def _ids_of(hits: list[Hit]) -> list[str]:
    return [hit.fact.id for hit in hits]


def best_hits(scope: Scope, memory: Index, question: Question) -> list[Hit]:
    if not question.text.strip():
        return []
    part, days = memory.within(scope.metadata), question.days
    valid = searched = part.valid(timezone.now())
    if days:
        # A question about the past also finds what has ended since.
        searched = part.valid(timezone.now(), since=datetime.combine(days.first, time(), UTC))
    ranked = memory.ranking.search(question.text, question.vector, question.limit, searched, days)
    relevant = memory.ranking.relevant(question.text, question.vector, [row for row, _ in ranked], days)
    hits: dict[int, Hit] = {}
    for (row, score), is_relevant in zip(ranked, relevant, strict=True):
        # A fact that is brought along ranks as the one that brings it.
        for each in outdated.with_later_first(memory, row, valid, question.vector):
            if each not in hits:
                hits[each] = Hit(outdated.labelled(memory, each, valid), score, is_relevant)
            hits[each].is_relevant |= is_relevant
    scope.checked(hit.fact for hit in hits.values())
    return list(hits.values())[: question.limit]


def pinned_facts(scope: Scope, memory: Index) -> list[Entry]:
    return _in_order(scope, memory, sorted(memory.within(scope.metadata).pinned))


def _in_order(scope: Scope, memory: Index, rows: list[int]) -> list[Entry]:
    """Those of the rows that hold now, each after the facts that probably replace it."""
    valid = memory.valid(timezone.now()) if rows else None
    holding = (row for row in rows if valid is None or valid[row])
    ordered = dict.fromkeys(
        each for row in holding for each in outdated.with_later_first(memory, row, valid, None)
    )
    return scope.checked(outdated.labelled(memory, row, valid) for row in ordered)


def with_later_facts(scope: Scope, fact_ids: Sequence[str]) -> list[Entry]:
    """These recalled facts, each labelled and after the facts that probably replace it, from any topic."""

    def read() -> list[Entry]:
        with index.current(scope, local_embedder()) as memory:
            return _in_order(scope, memory, [memory.row_of[key] for key in fact_ids if key in memory.row_of])

    return sweeping.without_copies(scope, read, lambda entries: [entry.id for entry in entries])


def without_padding(hits: Iterable[Hit]) -> list[Hit]:
    """The hits that are worth a model's attention."""
    return [hit for at, hit in enumerate(hits) if hit.is_relevant or at < ALWAYS_GIVEN]


def from_shared_owners(
    scope: Scope, embedder: Embedder | None, question: Question, *, pinned: bool = False
) -> Shared:
    """Call this with no index locked: two owners may read each other."""
    found = Shared()
    for source in sharing.readable(scope):
        read = partial(_offered_by, source, embedder, question, pinned)
        offered = sweeping.without_copies(source, read, lambda each: [entry.id for entry in each.entries])
        passed = shared.for_reader(Sieve.of(scope), source, offered.entries, offered.vectors)
        found.best += [
            replace(hit, fact=fact) for hit, fact in zip(offered.best, passed, strict=False) if fact
        ]
        found.pinned += filter(None, passed[len(offered.best) :])
    return found


def _offered_by(source: Scope, embedder: Embedder | None, question: Question, pinned: bool) -> Shared:
    with index.current(source, embedder) as memory:
        offered = Shared(best_hits(source, memory, question), pinned_facts(source, memory) if pinned else [])
        if embedder:
            offered.vectors = memory.ranking.vectors[[memory.row_of[entry.id] for entry in offered.entries]]
    return offered


def merged(own: list[Hit], others: list[Hit], limit: int) -> list[Hit]:
    if not others:
        return own
    return sorted(own + others, key=lambda hit: -hit.score)[:limit]


def scores_of(hits: list[Hit]) -> dict[str, float]:
    return {hit.fact.id: hit.score for hit in hits}
