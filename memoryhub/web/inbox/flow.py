"""What came to be decided in the last days, who decided it, and how long it waited."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum
from statistics import median
from typing import Any, NamedTuple

from django.db.models import Exists, OuterRef, Q, QuerySet, Subquery
from django.utils import timezone

from memoryhub.approvals.models import Approval, Decision
from memoryhub.consolidation.models import Hunk, Proposal
from memoryhub.core import ids
from memoryhub.memory.models import Change, ChangeKind, FactVersion, Status, TombstoneState
from memoryhub.owners.models import Event

DAYS = 14
# Of each kind at most this many of the latest are read, so that the page's cost has a bound.
MAX_READ = 2000
BY_HAND = (ChangeKind.LET_IN, ChangeKind.KEEP_OUT, ChangeKind.CONFIRM, ChangeKind.RESTORE)

Narrow = Callable[[QuerySet[Any]], QuerySet[Any]]


class Fate(StrEnum):
    RULE = "Decided by rules"
    PERSON = "Decided by people"
    LAPSED = "Ended by themselves"
    WAITING = "Still waiting"

    @property
    def tone(self) -> str:
        return {Fate.RULE: "accent", Fate.PERSON: "good", Fate.LAPSED: "plain", Fate.WAITING: "warn"}[self]


class Arrival(NamedTuple):
    fate: Fate
    came_at: datetime
    decided_at: datetime | None = None


class Segment(NamedTuple):
    fate: Fate
    size: int
    start: int


@dataclass
class Stream:
    """The arrivals of one kind."""

    label: str
    arrivals: list[Arrival]

    @property
    def is_cut(self) -> bool:
        return len(self.arrivals) >= MAX_READ

    @property
    def segments(self) -> list[Segment]:
        found, start = [], 0
        for fate in Fate:
            count = sum(each.fate == fate for each in self.arrivals)
            found.append(Segment(fate, count, start))
            start += count
        return found

    @property
    def median_wait(self) -> timedelta | None:
        """How long those waited that a person decided."""
        by_people = [each for each in self.arrivals if each.fate == Fate.PERSON]
        waits = [(each.decided_at - each.came_at).total_seconds() for each in by_people if each.decided_at]
        return timedelta(seconds=median(waits)) if waits else None

    @property
    def waiting_since(self) -> datetime | None:
        return min((each.came_at for each in self.arrivals if each.fate == Fate.WAITING), default=None)


def streams(narrow: Narrow) -> list[Stream]:
    """`narrow` keeps the rows that the reader may see."""
    since = ids.first_at(timezone.now() - timedelta(days=DAYS))

    def latest(rows: QuerySet[Any]) -> QuerySet[Any]:
        return narrow(rows).filter(id__gte=since).order_by("-id")

    held = [*_facts(latest, status=Status.HELD), *_denials(latest, "fact.write.denied")]
    forgotten = [*_facts(latest, tombstone=TombstoneState.PENDING), *_denials(latest, "fact.forget.denied")]
    return [
        Stream("Tool calls", list(_calls(latest))),
        Stream("Proposals", list(_proposals(latest))),
        Stream("Facts that were held or denied", held[:MAX_READ]),
        Stream("Forgettings by agents", forgotten[:MAX_READ]),
    ]


def _calls(latest: Narrow) -> Iterator[Arrival]:
    fates: dict[str, Fate] = {Approval.By.RULE: Fate.RULE, Approval.By.PERSON: Fate.PERSON}
    rows = latest(Approval.objects.exclude(decided_by=Approval.By.DEFAULT))
    for decision, by, *times in rows.values_list("decision", "decided_by", "created_at", "decided_at")[
        :MAX_READ
    ]:
        yield Arrival(Fate.WAITING if decision == Decision.PENDING else fates.get(by, Fate.LAPSED), *times)


def _proposals(latest: Narrow) -> Iterator[Arrival]:
    decided = Hunk.objects.filter(proposal=OuterRef("pk")).exclude(decision=None)
    rows = latest(Proposal.objects.exclude(status=Proposal.Status.EMPTY))
    rows = rows.annotate(by_person=Exists(decided.exclude(decided_by__startswith="rule:")))
    for status, by_person, *times in rows.values_list("status", "by_person", "created_at", "decided_at")[
        :MAX_READ
    ]:
        if status == Proposal.Status.OPEN:
            yield Arrival(Fate.WAITING, *times)
        elif status == Proposal.Status.REPLACED:
            yield Arrival(Fate.LAPSED, *times)
        else:
            yield Arrival(Fate.PERSON if by_person else Fate.RULE, *times)


def _facts(latest: Narrow, **waiting: str) -> Iterator[Arrival]:
    """A fact arrives with a version that waits, and is decided with the next one that does not."""
    same_fact = FactVersion.objects.filter(fact_id=OuterRef("fact_id"))
    waited_before = same_fact.filter(Q(**waiting), version=OuterRef("version") - 1)
    decided = same_fact.filter(~Q(**waiting), version__gt=OuterRef("version")).order_by("version")
    change = Change.objects.filter(owner_id=OuterRef("owner_id"), number=OuterRef("decided_in"))
    rows = latest(FactVersion.objects.filter(Q(**waiting), ~Exists(waited_before)))
    rows = rows.annotate(decided_in=Subquery(decided.values("number")[:1]))
    rows = rows.annotate(kind=Subquery(change.values("kind")), at=Subquery(change.values("at")))
    for version_id, kind, at in rows.values_list("id", "kind", "at")[:MAX_READ]:
        if kind is None:
            yield Arrival(Fate.WAITING, ids.made_at(version_id))
        else:
            yield Arrival(Fate.PERSON if kind in BY_HAND else Fate.LAPSED, ids.made_at(version_id), at)


def _denials(latest: Narrow, kind: str) -> Iterator[Arrival]:
    for at, detail in latest(Event.objects.filter(kind=kind)).values_list("at", "detail")[:MAX_READ]:
        yield from [Arrival(Fate.RULE, at, at)] * detail["count"]
