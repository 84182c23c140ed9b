"""Held facts and unconfirmed tombstones in the inbox."""

from dataclasses import dataclass
from datetime import datetime

from django.db.models import Q
from django.utils.text import capfirst

from memoryhub.memory.models import Change, Fact, Source
from memoryhub.web.presenters.changes import describe
from memoryhub.web.searching import contains


@dataclass
class FactDetails:
    version: str
    # When the fact entered the inbox. An old fact may have been held or forgotten only now.
    since: datetime
    source: Source | None
    # The forgotten fact that a held one restates.
    tombstone: Fact | None
    # The facts that a held one takes the place of, if it is let in.
    replaced: list[Fact]


def matching(words: str) -> Q:
    return contains("text", words) | contains("topic__title", words)


def _latest_changes(facts: list[Fact]) -> dict[str, Change]:
    latest = Q(*(Q(owner_id=fact.owner_id, number=fact.number) for fact in facts), _connector=Q.OR)
    changes = {(change.owner_id, change.number): change for change in Change.objects.filter(latest)}
    return {fact.id: changes[fact.owner_id, fact.number] for fact in facts}


def outcomes(facts: list[Fact]) -> dict[str, str]:
    return {key: f"{capfirst(describe(change))}." for key, change in _latest_changes(facts).items()}


def details(facts: list[Fact]) -> dict[str, FactDetails]:
    changes = _latest_changes(facts)
    related = Fact.objects.in_bulk({key for fact in facts for key in (fact.held_by, *fact.replaces) if key})
    quoted = {source.fact_id: source for source in Source.objects.filter(fact__in=facts).exclude(quote="")}
    return {
        fact.id: FactDetails(
            version=str(fact.version),
            since=changes[fact.id].at,
            source=quoted.get(fact.id),
            tombstone=related.get(fact.held_by),
            replaced=[related[key] for key in fact.replaces],
        )
        for fact in facts
    }
