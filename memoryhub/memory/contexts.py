"""The block of memory that an agent gets for a turn."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice

import numpy as np
from django.utils import timezone

from memoryhub.core import limits
from memoryhub.core.errors import Invalid
from memoryhub.meaning.models import Embedder
from memoryhub.memory import index, layout, outdated, recall
from memoryhub.memory.entries import Entry, TopicEntry
from memoryhub.memory.forgetting import sweeping
from memoryhub.memory.forgetting.in_force import tombstones_of
from memoryhub.memory.forgetting.sieve import Sieve
from memoryhub.memory.index import Index
from memoryhub.memory.model_loader import local_embedder, local_models
from memoryhub.memory.models import Recall, Status
from memoryhub.memory.queries import SUMMARY_FACTS, UNTITLED, derived_summary
from memoryhub.memory.revisions import Revision
from memoryhub.memory.traces import recording
from memoryhub.owners.scope import Scope

BUDGET = 6000
MAX_BUDGET = 1_000_000
# One fact is considered for each so many characters of the budget. Further down the ranking is noise.
CHARACTERS_PER_FACT = 300


@dataclass
class Context:
    text: str
    fact_ids: list[str]


@dataclass
class _Own:
    """What the owner's own index gives to a context."""

    best: list[recall.Hit]
    pinned: list[Entry]
    # The topics that there is room for, each with its line and its number of facts.
    lines: dict[TopicEntry, tuple[str, int]]
    # The ids of the facts that those lines quote.
    quoted: list[str]
    topic_count: int
    revision: Revision

    def fact_ids(self) -> list[str]:
        return [*(hit.fact.id for hit in self.best), *(fact.id for fact in self.pinned), *self.quoted]


def check_budget(budget: int) -> None:
    if not 1 <= budget <= MAX_BUDGET:
        raise Invalid(f"The budget must be between 1 and {MAX_BUDGET:,} characters.")


def build(
    scope: Scope, query: str, *, budget: int = BUDGET, session: str = "", noted: bool = True
) -> Context:
    """Pinned facts, those relevant to the query, and an index of topics, in at most `budget` characters."""
    limits.checked(query, "query", limits.QUERY, required=False)
    check_budget(budget)
    embedder = local_embedder()
    question = recall.Question.of(query, embedder, max(10, budget // CHARACTERS_PER_FACT))
    others = recall.from_shared_owners(scope, embedder, question, pinned=True)
    own = sweeping.without_copies(scope, partial(_own, scope, embedder, question, budget), _Own.fact_ids)
    best = [hit.fact for hit in recall.without_padding(recall.merged(own.best, others.best, question.limit))]
    facts = {fact.id: fact for fact in (*own.pinned, *others.pinned, *best)}
    text, shown = layout.fit(list(facts.values()), _sifted_lines(scope, own), own.topic_count, budget)
    if noted:
        given = [facts[fact_id] for fact_id in shown]
        recording.note(scope, Recall.Kind.CONTEXT, session, given, recall.scores_of(own.best + others.best))
    return Context(text, shown)


def _own(scope: Scope, embedder: Embedder | None, question: recall.Question, budget: int) -> _Own:
    with index.current(scope, embedder) as memory:
        part = memory.within(scope.metadata)
        best = recall.best_hits(scope, memory, question)
        # The topics of the best facts come first, then the most recently changed.
        order = chain((part.topics[hit.fact.topic_id] for hit in best), reversed(part.topics.values()))
        listed = list(_with_lines(memory, order, memory.valid(timezone.now()), budget))
        return _Own(
            best=best,
            pinned=recall.pinned_facts(scope, memory),
            lines={topic: (topic.line, len(topic.rows)) for topic in listed},
            quoted=[fact_id for topic in listed for fact_id in topic.quoted],
            topic_count=part.filled_topics,
            revision=memory.revision,
        )


def _sifted_lines(scope: Scope, own: _Own) -> list[str]:
    """Only titles and summaries that were set are sifted. A derived summary is made of recalled facts."""
    lines = {topic: line for topic, (line, _) in own.lines.items()}
    unsifted = [topic for topic in lines if topic.passed != own.revision.tombstones_changed]
    if unsifted:
        sieve = Sieve(tombstones_of(scope, own.revision, local_models()))
        titles = sieve.texts([topic.title for topic in unsifted], UNTITLED)
        summaries = sieve.texts([topic.summary for topic in unsifted], "")
        for topic, title, summary in zip(unsifted, titles, summaries, strict=True):
            if (title, summary) == (topic.title, topic.summary):
                topic.passed = own.revision.tombstones_changed
            else:
                _, size = own.lines[topic]
                lines[topic] = layout.topic_line(title, size, summary)
    return list(lines.values())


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
            first = [] if topic.summary else list(islice(current, SUMMARY_FACTS))
            summary = topic.summary or derived_summary((entry.section, entry.text) for entry in first)
            topic.quoted = [entry.id for entry in first]
            topic.line = layout.topic_line(topic.title, len(topic.rows), summary)
        room -= len(topic.line)
        yield topic


def _starts_with_a_pair(memory: Index, topic: TopicEntry) -> bool:
    paired = memory.pairs.of_fact
    return bool(paired) and any(
        memory.entry(row).id in paired for row in islice(topic.rows, 2 * SUMMARY_FACTS)
    )
