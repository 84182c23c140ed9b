"""Held facts and unconfirmed tombstones in the inbox."""

from dataclasses import dataclass
from datetime import datetime

from django.db.models import Q, QuerySet

from memoryhub.memory.models import Change, Fact, Source, Status, TombstoneState
from memoryhub.web.searching import contains


@dataclass
class FactDetails:
    # When the fact entered the inbox. An old fact may have been held or forgotten only now.
    since: datetime | None
    source: Source | None
    # The forgotten fact that a held one restates.
    tombstone: Fact | None
    # The facts that a held one takes the place of, if it is let in.
    replaced: list[Fact]


def held() -> QuerySet[Fact]:
    return Fact.objects.filter(status=Status.HELD).select_related("topic")


def pending_tombstones() -> QuerySet[Fact]:
    return Fact.objects.filter(tombstone=TombstoneState.PENDING).select_related("topic")


def matching(words: str) -> Q:
    return contains("text", words) | contains("topic__title", words)


def details(facts: list[Fact]) -> dict[str, FactDetails]:
    latest = Q(*(Q(owner_id=fact.owner_id, number=fact.number) for fact in facts), _connector=Q.OR)
    changes = Change.objects.filter(latest).values_list("owner_id", "number", "at")
    times = {(owner_id, number): at for owner_id, number, at in changes}
    related = Fact.objects.in_bulk({key for fact in facts for key in (fact.held_by, *fact.replaces) if key})
    quoted = {source.fact_id: source for source in Source.objects.filter(fact__in=facts).exclude(quote="")}
    return {
        fact.id: FactDetails(
            since=times.get((fact.owner_id, fact.number)),
            source=quoted.get(fact.id),
            tombstone=related.get(fact.held_by),
            replaced=[related[key] for key in fact.replaces],
        )
        for fact in facts
    }
