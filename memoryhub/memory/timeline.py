"""What was true when in a topic, and which fact replaced which."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime

from django.db.models import Q

from memoryhub.core.paging import Page, cursor_at, position_of
from memoryhub.memory.models import RECALLED, Cause, Fact, FactVersion, Status, Topic
from memoryhub.owners.scope import Can, Scope

ORDER = "timeline"
PREDECESSORS_SHOWN = 500


@dataclass
class Period:
    fact: Fact
    # When it became true, or else when it was first said.
    start: datetime
    successor: Fact | None
    predecessors: list[Fact]


def of_topic(scope: Scope, topic: Topic, *, cursor: str | None, limit: int) -> Page[Period]:
    """The facts that hold or once held, those last said first."""
    scope.require(Can.READ)
    replaced = Q(status=Status.SUPERSEDED, cause=Cause.REPLACED)
    rows = Fact.objects.filter(Q(status__in=RECALLED) | replaced, topic=topic).defer("vector")
    if cursor:
        observed_at, fact_id = position_of(cursor, ORDER).split(" ")
        rows = rows.filter(observed_at__lte=observed_at).exclude(observed_at=observed_at, id__gte=fact_id)
    found = scope.checked(rows.order_by("-observed_at", "-id")[: limit + 1])
    shown = found[:limit]
    first_said = dict(
        FactVersion.objects.filter(fact__in=shown, version=1).values_list("fact_id", "observed_at")
    )
    successors = scope.each(Fact, {fact.replaced_by for fact in shown} - {""})
    replaced_by = predecessors(scope, [fact.id for fact in shown])
    periods = []
    for fact in shown:
        start = fact.valid_from or min(first_said[fact.id], fact.valid_to or first_said[fact.id])
        periods.append(Period(fact, start, successors.get(fact.replaced_by), replaced_by[fact.id]))
    if len(found) <= limit:
        return Page(periods)
    return Page(periods, cursor_at(f"{shown[-1].observed_at.isoformat()} {shown[-1].id}", ORDER))


def predecessors(scope: Scope, fact_ids: list[str]) -> defaultdict[str, list[Fact]]:
    """For each of these facts, those that it replaced."""
    # The first condition lets the database use its partial index.
    rows = Fact.objects.filter(replaced_by__gt="", replaced_by__in=fact_ids).defer("vector")
    found = defaultdict(list)
    for fact in scope.checked(rows[:PREDECESSORS_SHOWN]):
        found[fact.replaced_by].append(fact)
    return found
