"""Lists of topics and facts, as the interfaces show them."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import Any

from django.db.models import Count, Exists, OuterRef, Q, QuerySet, Subquery
from django.utils import timezone

from memoryhub import sensitive
from memoryhub.core.limits import valid_time
from memoryhub.core.metadata import Metadata, matching
from memoryhub.core.paging import Page
from memoryhub.core.sql import select
from memoryhub.core.text import shorten
from memoryhub.memory import history, sections, topics
from memoryhub.memory.forgetting import sweeping
from memoryhub.memory.forgetting.in_force import with_tombstones
from memoryhub.memory.forgetting.messages import MessageSieve
from memoryhub.memory.forgetting.sieve import WITHHELD, Sieve
from memoryhub.memory.models import (
    RECALLED,
    Cause,
    Fact,
    FactState,
    Message,
    Source,
    Status,
    Topic,
    TopicSession,
)
from memoryhub.owners.scope import Can, Scope

SUMMARY_FACTS = 2
SUMMARY_LENGTH = 160
SOURCES_SHOWN = 50
UNTITLED = "[title withheld]"
# The first places that each fact came from. Of several rows for one place, one that is not undone is chosen.
_FIRST_SOURCES = """id IN (
    SELECT id FROM (
        SELECT id, ROW_NUMBER() OVER (PARTITION BY fact_id ORDER BY id) AS place FROM (
            SELECT id, fact_id, ROW_NUMBER() OVER (
                PARTITION BY fact_id, key, message_id, via ORDER BY undone, id
            ) AS choice
            FROM memory_source WHERE fact_id IN (%s)
        ) AS ranked WHERE choice = 1
    ) AS numbered WHERE place <= %s
) ORDER BY id"""


@dataclass
class TopicView:
    id: str
    title: str
    summary: str
    version: int
    size: int
    number: int
    updated_at: datetime
    session_ids: list[str]


def derived_summary(facts: Iterable[tuple[list[str], str]]) -> str:
    """A summary made of facts, each given as its section and its text. A section is said once."""
    said = []
    previous: list[str] = []
    for section, text in facts:
        said.append(text if section == previous else sections.stated(section, text))
        previous = section
    return shorten(" ".join(said), SUMMARY_LENGTH)


def true_at(moment: datetime) -> Q:
    return ~Q(valid_from__gt=moment) & ~Q(valid_to__lte=moment)


def true_during(start: datetime, end: datetime) -> Q:
    return ~Q(valid_from__gt=end) & ~Q(valid_to__lte=start)


def _matching_facts(scope: Scope) -> QuerySet[Fact]:
    return Fact.objects.filter(matching(scope.metadata), status__in=RECALLED)


def visible_topics(scope: Scope) -> QuerySet[Topic]:
    """An agent does not see a topic that has only withheld facts, since the title alone could give one away."""
    rows = topics.live(scope)
    if scope.metadata:
        return rows.filter(Exists(_matching_facts(scope).filter(topic=OuterRef("pk"))))
    if scope.can(Can.READ):
        return rows
    withheld = Fact.objects.filter(
        topic=OuterRef("pk"), status__in=[Status.HELD, Status.FORGOTTEN, Status.ERASED]
    )
    return rows.filter(Q(size__gt=0) | ~Exists(withheld))


def with_first_facts(rows: QuerySet[Topic], metadata: Metadata | None = None) -> QuerySet[Topic]:
    """Note on each topic the facts that its summary is derived from."""
    active = Fact.objects.filter(
        true_at(timezone.now()), matching(metadata or {}), topic=OuterRef("pk"), status=Status.ACTIVE
    ).order_by("id")
    first_facts = {
        f"first_{name}_{n}": Subquery(active.values(name)[n : n + 1])
        for name in ("id", "section", "text")
        for n in range(SUMMARY_FACTS)
    }
    return rows.annotate(**first_facts)


def _first_facts(topic: Topic) -> list[tuple[list[str], str]]:
    found = []
    for n in range(SUMMARY_FACTS):
        if text := getattr(topic, f"first_text_{n}", None):
            found.append((getattr(topic, f"first_section_{n}"), text))
    return found


def _quoted_ids(rows: Sequence[Topic]) -> list[str]:
    """The ids of the facts that these topics' derived summaries would be made of."""
    ids = (getattr(topic, f"first_id_{n}") for topic in rows for n in range(SUMMARY_FACTS))
    return list(filter(None, ids))


def describe(scope: Scope, rows: Sequence[Topic], *, sessions: bool = True) -> list[TopicView]:
    """Only topics from `with_first_facts` get a derived summary."""
    keys = defaultdict(list)
    if sessions:
        for topic_id, key in (
            TopicSession.objects.filter(topic__in=rows).order_by("id").values_list("topic_id", "session")
        ):
            keys[topic_id].append(key)
    titles, summaries = [topic.title for topic in rows], [topic.summary for topic in rows]
    sizes = {topic.id: topic.size for topic in rows}
    if scope.metadata:
        # A summary that was set may tell of facts that the filter leaves out.
        summaries = [""] * len(rows)
        sizes = dict(
            _matching_facts(scope).filter(topic__in=rows).values_list("topic_id").annotate(Count("id"))
        )
    if not scope.can(Can.READ):
        sieve = Sieve.of(scope)
        titles, summaries = sieve.texts(titles, UNTITLED), sieve.texts(summaries, "")
    views = []
    for topic, title, summary in zip(scope.checked(rows), titles, summaries, strict=True):
        shown = summary or derived_summary(_first_facts(topic))
        views.append(
            TopicView(
                id=topic.id,
                title=title,
                summary=shown,
                version=topic.version,
                size=sizes.get(topic.id, 0),
                number=topic.number,
                updated_at=topic.updated_at,
                session_ids=keys[topic.id],
            )
        )
    return views


def topic_page(
    scope: Scope, *, cursor: str | None = None, limit: int = 50, sessions: bool = True
) -> Page[TopicView]:
    rows = with_first_facts(visible_topics(scope), scope.metadata)
    read = partial(scope.page, rows, cursor=cursor, limit=limit)
    page = sweeping.without_copies(scope, read, lambda page: _quoted_ids(page.items))
    return Page(describe(scope, page.items, sessions=sessions), page.next)


def topic_view(scope: Scope, topic_id: str) -> TopicView:
    read = partial(scope.get, with_first_facts(visible_topics(scope)), topic_id)
    return describe(scope, [sweeping.without_copies(scope, read, lambda topic: _quoted_ids([topic]))])[0]


def fact_page(
    scope: Scope,
    *,
    topic_id: str | None = None,
    statuses: Sequence[str] | None = None,
    as_of: datetime | None = None,
    valid_at: datetime | None = None,
    valid_until: datetime | None = None,
    cursor: str | None = None,
    limit: int = 50,
) -> Page[Any]:
    """Facts, or with `as_of` their versions. Without statuses: what an agent would recall, or would have.

    With `valid_at`, that includes the facts that were true then and have been replaced since.
    With `valid_until`, a fact needs to be true only at some time between `valid_at` and then.
    """
    as_of, valid_at = valid_time(as_of), valid_time(valid_at)
    if as_of or not set(statuses or ()) <= set(RECALLED):
        scope.require(Can.READ)
    topic = None if topic_id is None else scope.get(Topic, topic_id)
    rows: QuerySet[Any]
    if as_of:
        number = history.number_at(scope, as_of)
        among = history.changed_in(topic, until=number) if topic else None
        rows = history.facts_at(scope, number, among=among).exclude(text="")
        rows = rows.filter(topic=topic) if topic else rows
    else:
        rows = Fact.objects.filter(topic_id=topic_id) if topic_id else scope.rows(Fact)
        rows = rows.defer("vector")
    if valid_at and valid_until:
        rows = rows.filter(true_during(valid_at, valid_until))
    elif valid_at or not statuses:
        rows = rows.filter(true_at(valid_at or as_of or timezone.now()))
    wanted = Q(status__in=statuses or RECALLED)
    if valid_at and not statuses:
        wanted |= Q(status=Status.SUPERSEDED, cause=Cause.REPLACED)
    read = partial(scope.page, rows.filter(wanted, matching(scope.metadata)), cursor=cursor, limit=limit)
    if as_of:
        return read(order="fact_id")
    page = sweeping.without_copies(
        scope, read, lambda page: [fact.id for fact in page.items if fact.status in RECALLED]
    )
    if not scope.can(Can.READ):
        return Page(_without_forgotten(scope, page.items), page.next)
    return page


def _without_forgotten(scope: Scope, facts: Sequence[FactState]) -> list[FactState]:
    """Forgetting holds only the copies that are recalled, so a replaced fact is sifted when an agent reads it."""
    replaced = [fact for fact in facts if fact.status == Status.SUPERSEDED]
    if not replaced:
        return list(facts)
    caught = Sieve.of(scope).catches([sections.stated(fact.section, fact.text) for fact in replaced])
    withheld = {fact.id for fact, is_caught in zip(replaced, caught, strict=True) if is_caught}
    return [fact for fact in facts if fact.id not in withheld]


def sources_of(scope: Scope, fact_ids: Sequence[str], *, quotes: bool = True) -> dict[str, list[Source]]:
    """The first sources of each fact. An agent sees no quote that states something forgotten."""
    found = scope.checked(select(Source, _FIRST_SOURCES, list(fact_ids), SOURCES_SHOWN))
    if not quotes:
        for source in found:
            source.quote = ""
    elif not scope.can(Can.READ) and any(source.quote for source in found):
        _sift_quotes(scope, found)
        for source in found:
            source.quote = sensitive.masked(source.quote)
    by_fact: dict[str, list[Source]] = defaultdict(list)
    for source in found:
        by_fact[source.fact_id].append(source)
    return by_fact


def _sift_quotes(scope: Scope, sources: list[Source]) -> None:
    """A quote is withheld if it states something forgotten, or if its message is."""
    sieve = Sieve.of(scope)
    if not sieve:
        return
    messages = scope.each(Message, {source.message_id for source in sources})
    message_sieve = MessageSieve(scope, sieve, list(messages.values()), unmasked_from=0)
    for source, quote in zip(sources, sieve.texts([source.quote for source in sources]), strict=True):
        source.quote = quote
        if message := messages.get(source.message_id):
            shown = message_sieve.unlinked_text(message)
            if shown != message.text and quote not in shown:
                source.quote = WITHHELD


def source_count(fact_id: str, shown: Sequence[Source]) -> int:
    if len(shown) < SOURCES_SHOWN:
        return len(shown)
    return Source.objects.filter(fact_id=fact_id).values("key", "message_id", "via").distinct().count()


def tombstones(scope: Scope) -> QuerySet[Fact]:
    scope.require(Can.READ)
    return with_tombstones(scope)
