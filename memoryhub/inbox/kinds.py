"""The kinds of items that wait for a person."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from django.db.models import CharField, Exists, OuterRef, Q, QuerySet
from django.db.models.fields.json import KT
from django.db.models.functions import Cast

from memoryhub.approvals import requests
from memoryhub.approvals.matching import rules
from memoryhub.approvals.models import Approval
from memoryhub.client.types import InboxKind
from memoryhub.consolidation.models import Hunk, Proposal
from memoryhub.inbox.ranks import Rank
from memoryhub.memory import recency
from memoryhub.memory.models import SECRET_CAUSES, Fact, Pair, Status, Suspect, TombstoneState
from memoryhub.outdating import deciding

# Only a hosted agent's questions need a person, whatever an outside agent calls its tools.
QUESTIONS = Q(action="ask_user", needs_person=True, erased=False)


@dataclass(frozen=True)
class Kind:
    name: InboxKind
    # The waiting rows of every owner. Give them a partial index on `id`, so that the count stays cheap.
    waiting: Callable[[], QuerySet[Any]]
    # A row in one line.
    title: Callable[[Any], str]
    # The rank of its rows, but for those that meet a condition in `higher`. The first that is met counts.
    rank: Rank = Rank.USUAL
    higher: Mapping[Rank, Q] = field(default_factory=dict)

    def by_rank(self) -> Iterator[tuple[Rank, QuerySet[Any]]]:
        rest = self.waiting()
        for rank, condition in self.higher.items():
            yield rank, rest.filter(condition)
            rest = rest.exclude(condition)
        yield self.rank, rest


def _outdated_pairs() -> QuerySet[Pair]:
    """A pair that a proposal already asks about, as a conflict, is not asked about twice."""
    conflicts = Hunk.objects.filter(
        proposal__owner=OuterRef("owner"),
        proposal__status=Proposal.Status.OPEN,
        kind=Hunk.Kind.SUPERSEDE,
        decision=None,
    ).alias(older=Cast(KT("before__0__id"), CharField()), newer=Cast(KT("before__1__id"), CharField()))
    both = (OuterRef("first_id"), OuterRef("second_id"))
    return deciding.waiting().exclude(Exists(conflicts.filter(older__in=both, newer__in=both)))


def _requests(name: InboxKind, condition: Q) -> Kind:
    return Kind(
        name,
        waiting=lambda: requests.up_next(Approval.objects.filter(condition)),
        title=lambda approval: approval.action,
        rank=Rank.BLOCKING,
    )


APPROVAL = _requests("approval", ~(Q(action=rules.PLAN) | QUESTIONS))
PLAN = _requests("plan", Q(action=rules.PLAN))
QUESTION = _requests("question", QUESTIONS)
PROPOSAL = Kind(
    "proposal",
    waiting=lambda: Proposal.objects.filter(status=Proposal.Status.OPEN, topic__gone="").select_related(
        "topic"
    ),
    title=lambda proposal: proposal.topic.title,
    higher={
        Rank.LOSS: Q(stake=Proposal.Stake.LOSS),
        Rank.OFTEN_RECALLED: Q(stake=Proposal.Stake.OFTEN_RECALLED),
    },
)
HELD = Kind(
    "held",
    waiting=lambda: Fact.objects.filter(status=Status.HELD).select_related("topic"),
    title=lambda fact: fact.text,
    higher={Rank.SECRET: Q(cause__in=SECRET_CAUSES), Rank.OFTEN_RECALLED: recency.OFTEN_RECALLED},
)
TOMBSTONE = Kind(
    "tombstone",
    waiting=lambda: Fact.objects.filter(tombstone=TombstoneState.PENDING).select_related("topic"),
    title=lambda fact: fact.text,
    higher={Rank.OFTEN_RECALLED: recency.OFTEN_RECALLED},
)
SUSPECT = Kind(
    "suspect", waiting=lambda: Suspect.objects.filter(erasing=False), title=lambda suspect: suspect.place
)
OUTDATED = Kind("outdated", waiting=_outdated_pairs, title=lambda pair: pair.earlier.text, rank=Rank.LOW)

KINDS = (APPROVAL, PLAN, QUESTION, PROPOSAL, HELD, TOMBSTONE, SUSPECT, OUTDATED)
