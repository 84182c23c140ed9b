"""Search, and the block of context that an agent gets for a turn."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice

import numpy as np
from django.utils import timezone

from memoryhub.core import limits
from memoryhub.core.errors import Invalid
from memoryhub.memory import index, layout, recency
from memoryhub.memory.forgetting.sieve import Sieve
from memoryhub.memory.forgetting.tombstones import tombstones_of
from memoryhub.memory.index import Entry, Index, TopicEntry
from memoryhub.memory.model_loader import local_embedder, local_models
from memoryhub.memory.models import Status
from memoryhub.memory.queries import SUMMARY_FACTS, UNTITLED, derived_summary
from memoryhub.owners.scope import Scope

BUDGET = 6000
MAX_BUDGET = 1_000_000
# One fact is considered for each so many characters of the budget. Further down the ranking is noise.
CHARACTERS_PER_FACT = 300


@dataclass
class Hit:
    fact: Entry
    score: float


@dataclass
class Context:
    text: str
    fact_ids: list[str]


def search(scope: Scope, query: str, *, limit: int = 10, noted: bool = True) -> list[Hit]:
    """The best facts first. With `noted=False`, as for a reviewer, it does not count as a recall."""
    limits.checked(query, "query", limits.QUERY)
    if not 1 <= limit <= limits.PAGE:
        raise Invalid(f"The limit must be between 1 and {limits.PAGE:,}.")
    embedder = local_embedder()
    vector = embedder.embed_query(query) if embedder else None
    with index.current(scope, embedder) as memory:
        ranked = memory.ranking.search(query, vector, limit, memory.valid(timezone.now()))
        hits = [Hit(memory.entry(row), score) for row, score in ranked]
    found = scope.checked(hit.fact for hit in hits)
    if noted:
        recency.note([fact.id for fact in found])
    return hits


def context(scope: Scope, query: str, *, budget: int = BUDGET, noted: bool = True) -> Context:
    """Pinned facts, those relevant to the query, and an index of topics, in at most `budget` characters."""
    limits.checked(query, "query", limits.QUERY, required=False)
    if not 1 <= budget <= MAX_BUDGET:
        raise Invalid(f"The budget must be between 1 and {MAX_BUDGET:,} characters.")
    embedder = local_embedder()
    vector = embedder.embed_query(query) if embedder and query.strip() else None
    with index.current(scope, embedder) as memory:
        valid = memory.valid(timezone.now())
        ranked = []
        if query.strip():
            ranked = memory.ranking.search(query, vector, max(10, budget // CHARACTERS_PER_FACT), valid)
        pinned = [row for row in sorted(memory.pinned) if valid is None or valid[row]]
        facts = [memory.entry(row) for row in dict.fromkeys(pinned + [row for row, _ in ranked])]
        # The topics of the best facts come first, then the most recently changed.
        order = chain(
            (memory.topics[memory.entry(row).topic_id] for row, _ in ranked), reversed(memory.topics.values())
        )
        listed = list(_with_lines(memory, order, valid, budget))
        lines = {topic.id: topic.line for topic in listed}
        topic_count = memory.filled_topics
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
    text, shown = layout.fit(scope.checked(facts), list(lines.values()), topic_count, budget)
    if noted:
        recency.note(shown)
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
        # Where facts expire, a summary can change with no write.
        if not topic.line or valid is not None:
            entries = (memory.entry(row) for row in topic.rows if valid is None or valid[row])
            active = ((entry.section, entry.text) for entry in entries if entry.status == Status.ACTIVE)
            summary = topic.summary or derived_summary(islice(active, SUMMARY_FACTS))
            topic.line = layout.topic_line(topic.title, len(topic.rows), summary)
        room -= len(topic.line)
        yield topic
