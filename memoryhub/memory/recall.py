"""Search, and the block of context that an agent gets for a turn."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, time
from itertools import chain, islice

import numpy as np
from django.utils import timezone

from memoryhub.core import limits
from memoryhub.core.errors import Invalid
from memoryhub.meaning.models import Embedder
from memoryhub.meaning.relative_dates import Days, days_meant
from memoryhub.memory import index, layout, outdated, shared
from memoryhub.memory.entries import Entry, TopicEntry
from memoryhub.memory.forgetting.sieve import Sieve
from memoryhub.memory.forgetting.tombstones import tombstones_of
from memoryhub.memory.index import Index
from memoryhub.memory.model_loader import local_embedder, local_models
from memoryhub.memory.models import Recall, Status
from memoryhub.memory.queries import SUMMARY_FACTS, UNTITLED, derived_summary
from memoryhub.memory.traces import recording
from memoryhub.owners import sharing
from memoryhub.owners.scope import Scope

BUDGET = 6000
MAX_BUDGET = 1_000_000
# One fact is considered for each so many characters of the budget. Further down the ranking is noise.
CHARACTERS_PER_FACT = 300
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
        vector = embedder.embed_query(text) if embedder and text.strip() else None
        return cls(text, vector, limit, days_meant(text, timezone.now().date()))


@dataclass
class Shared:
    """What the owners that are shared with this one add to a recall."""

    best: list[Hit] = field(default_factory=list)
    pinned: list[Entry] = field(default_factory=list)


@dataclass
class Context:
    text: str
    fact_ids: list[str]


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
    with index.current(scope, embedder) as memory:
        own = _best(scope, memory, question)
    hits = _merged(own, _shared(scope, embedder, question).best, limit)
    if not padded:
        hits = without_padding(hits)
    if noted:
        recording.note(scope, Recall.Kind.SEARCH, session, [hit.fact for hit in hits], scores_of(hits))
    return hits


def _best(scope: Scope, memory: Index, question: Question) -> list[Hit]:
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


def _pinned(scope: Scope, memory: Index) -> list[Entry]:
    return _in_order(scope, memory, sorted(memory.within(scope.metadata).pinned))


def _in_order(scope: Scope, memory: Index, rows: list[int]) -> list[Entry]:
    """Those of the rows that hold now, each after the facts that probably replace it."""
    valid = memory.valid(timezone.now()) if rows else None
    holding = (row for row in rows if valid is None or valid[row])
    ordered = dict.fromkeys(
        each for row in holding for each in outdated.with_later_first(memory, row, valid, None)
    )
    return scope.checked(outdated.labelled(memory, row, valid) for row in ordered)


def with_later_facts(scope: Scope, fact_ids: Iterable[str]) -> list[Entry]:
    """These recalled facts, each labelled and after the facts that probably replace it, from any topic."""
    with index.current(scope, local_embedder()) as memory:
        return _in_order(scope, memory, [memory.row_of[key] for key in fact_ids if key in memory.row_of])


def without_padding(hits: Iterable[Hit]) -> list[Hit]:
    """The hits that are worth a model's attention."""
    return [hit for at, hit in enumerate(hits) if hit.is_relevant or at < ALWAYS_GIVEN]


def _shared(scope: Scope, embedder: Embedder | None, question: Question, *, pinned: bool = False) -> Shared:
    """Call this with no index locked: two owners may read each other."""
    found = Shared()
    for source in sharing.readable(scope):
        sieve = Sieve.of(scope)
        with index.current(source, embedder) as memory:
            hits = _best(source, memory, question)
            always = _pinned(source, memory) if pinned else []
            entries = [hit.fact for hit in hits] + always
            if sieve and embedder:
                vectors = memory.ranking.vectors[[memory.row_of[entry.id] for entry in entries]]
                sieve.known_vectors = {
                    entry.text: vector for entry, vector in zip(entries, vectors, strict=True)
                }
        passed = shared.for_reader(sieve, source, entries)
        found.best += [replace(hit, fact=fact) for hit, fact in zip(hits, passed, strict=False) if fact]
        found.pinned += filter(None, passed[len(hits) :])
    return found


def _merged(own: list[Hit], others: list[Hit], limit: int) -> list[Hit]:
    if not others:
        return own
    return sorted(own + others, key=lambda hit: -hit.score)[:limit]


def scores_of(hits: list[Hit]) -> dict[str, float]:
    return {hit.fact.id: hit.score for hit in hits}


def context(
    scope: Scope, query: str, *, budget: int = BUDGET, session: str = "", noted: bool = True
) -> Context:
    """Pinned facts, those relevant to the query, and an index of topics, in at most `budget` characters."""
    limits.checked(query, "query", limits.QUERY, required=False)
    if not 1 <= budget <= MAX_BUDGET:
        raise Invalid(f"The budget must be between 1 and {MAX_BUDGET:,} characters.")
    embedder = local_embedder()
    question = Question.of(query, embedder, max(10, budget // CHARACTERS_PER_FACT))
    others = _shared(scope, embedder, question, pinned=True)
    with index.current(scope, embedder) as memory:
        part = memory.within(scope.metadata)
        own = _best(scope, memory, question)
        best = [hit.fact for hit in without_padding(_merged(own, others.best, question.limit))]
        facts = {fact.id: fact for fact in (*_pinned(scope, memory), *others.pinned, *best)}
        # The topics of the best facts come first, then the most recently changed.
        order = chain((part.topics[hit.fact.topic_id] for hit in own), reversed(part.topics.values()))
        listed = list(_with_lines(memory, order, memory.valid(timezone.now()), budget))
        lines = {topic.id: topic.line for topic in listed}
        topic_count = part.filled_topics
        revision = memory.revision
        unsifted = {topic: len(topic.rows) for topic in listed if topic.passed != revision.tombstones_changed}
    if unsifted:
        sieve = Sieve(tombstones_of(scope, revision, local_models()))
        titles = sieve.texts([topic.title for topic in unsifted], UNTITLED)
        # Only summaries that were set are sifted. A derived one is made of recalled facts, which have been checked.
        summaries = sieve.texts([topic.summary for topic in unsifted], "")
        for (topic, size), title, summary in zip(unsifted.items(), titles, summaries, strict=True):
            if (title, summary) == (topic.title, topic.summary):
                topic.passed = revision.tombstones_changed
            else:
                lines[topic.id] = layout.topic_line(title, size, summary)
    text, shown = layout.fit(list(facts.values()), list(lines.values()), topic_count, budget)
    if noted:
        given = [facts[fact_id] for fact_id in shown]
        recording.note(scope, Recall.Kind.CONTEXT, session, given, scores_of(own + others.best))
    return Context(text, shown)


def _with_lines(
    memory: Index, order: Iterator[TopicEntry], valid: np.ndarray | None, room: int
) -> Iterator[TopicEntry]:
    seen = set()
    for topic in order:
        if room <= 0:
            return
        if topic.id in seen or not topic.rows:
            continue
        seen.add(topic.id)
        # Where facts expire or are outdated, a summary can change with no write.
        if not topic.line or valid is not None or _starts_with_a_pair(memory, topic):
            entries = (
                outdated.labelled(memory, row, valid) for row in topic.rows if valid is None or valid[row]
            )
            current = (entry for entry in entries if entry.status == Status.ACTIVE and not entry.outdated_by)
            active = ((entry.section, entry.text) for entry in current)
            summary = topic.summary or derived_summary(islice(active, SUMMARY_FACTS))
            topic.line = layout.topic_line(topic.title, len(topic.rows), summary)
        room -= len(topic.line)
        yield topic


def _starts_with_a_pair(memory: Index, topic: TopicEntry) -> bool:
    paired = memory.pairs.of_fact
    return bool(paired) and any(
        memory.entry(row).id in paired for row in islice(topic.rows, 2 * SUMMARY_FACTS)
    )
