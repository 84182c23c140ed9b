"""Reading the past: what a change did, and what memory held at any point."""

from collections.abc import Iterable
from datetime import datetime
from typing import Any, TypeVar

from django.db.models import Exists, F, OuterRef, QuerySet, Subquery

from memoryhub.memory.models import Change, FactVersion, Topic, TopicVersion
from memoryhub.owners.scope import Can, Scope

Version = TypeVar("Version", FactVersion, TopicVersion)


def changes(scope: Scope) -> QuerySet[Change]:
    scope.require(Can.READ)
    return scope.rows(Change)


def number_at(scope: Scope, moment: datetime) -> int:
    """The last change made by then, or 0."""
    made = changes(scope).filter(at__lte=moment).order_by("-at", "-number")
    return made.values_list("number", flat=True).first() or 0


def changed_in(topic: Topic, *, after: int = 0, until: int) -> QuerySet[Any]:
    """The ids of the facts of the changes that touched a topic. It spares reading other topics' versions."""
    numbers = topic.versions.filter(number__gt=after, number__lte=until).values("number")
    return FactVersion.objects.filter(owner_id=topic.owner_id, number__in=numbers).values("fact_id")


def facts_at(scope: Scope, number: int, *, among: Iterable[Any] | None = None) -> QuerySet[FactVersion]:
    """Each fact's version just after that change. `among` are ids of this owner's facts."""
    scope.require(Can.READ)
    later = FactVersion.objects.filter(
        fact_id=OuterRef("fact_id"), version=OuterRef("version") + 1, number__lte=number
    )
    versions = scope.rows(FactVersion) if among is None else FactVersion.objects.filter(fact_id__in=among)
    # The sum keeps SQLite from the index on numbers, with which it would sort every version to fill one page.
    return versions.alias(made=F("number") + 0).filter(~Exists(later), made__lte=number)


def with_previous(versions: QuerySet[Version], name: str) -> QuerySet[Version]:
    """Note on each version the id of the one before, for `steps`. `name` is "fact" or "topic"."""
    earlier = versions.model.objects.filter(**{name: OuterRef(name)}, version=OuterRef("version") - 1)
    return versions.annotate(previous_id=Subquery(earlier.values("id")))


def steps(versions: Iterable[Version]) -> list[tuple[Version | None, Version]]:
    """(before, after) for versions from `with_previous`. A first version has None before it."""
    found = list(versions)
    if not found:
        return []
    previous_ids = [vars(version)["previous_id"] for version in found]
    earlier = type(found[0]).objects.in_bulk(list(filter(None, previous_ids)))
    return [
        (earlier.get(previous_id), version) for previous_id, version in zip(previous_ids, found, strict=True)
    ]


def fact_steps(scope: Scope, number: int) -> list[tuple[FactVersion | None, FactVersion]]:
    versions = scope.rows(FactVersion).filter(number=number).select_related("fact").order_by("id")
    return steps(scope.checked(with_previous(versions, "fact")))


def topic_steps(scope: Scope, number: int) -> list[tuple[TopicVersion | None, TopicVersion]]:
    versions = scope.rows(TopicVersion).filter(number=number).select_related("topic").order_by("id")
    return steps(scope.checked(with_previous(versions, "topic")))


def before_summaries_were_reset(scope: Scope, number: int) -> list[TopicVersion]:
    """The topics whose summaries this change reset, as they were before it."""
    found = []
    for before, after in topic_steps(scope, number):
        if before and before.summary and not after.summary:
            before.topic = after.topic
            found.append(before)
    return found
