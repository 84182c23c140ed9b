"""Proposals as rows of the inbox."""

from collections import Counter
from dataclasses import dataclass

from django.db.models import Exists, OuterRef, Q, QuerySet, prefetch_related_objects

from memoryhub.consolidation import reading
from memoryhub.consolidation.models import Hunk, Proposal
from memoryhub.memory.models import Fact
from memoryhub.web.searching import contains
from memoryhub.web.showing.hunks import Shown, show

# A proposal with more lines than this is read on its own page.
LINES = 7


def waiting() -> QuerySet[Proposal]:
    return Proposal.objects.filter(status=Proposal.Status.OPEN, topic__gone="").select_related("topic")


def matching(words: str) -> Q:
    said = contains("before", words, in_json=True) | contains("after", words, in_json=True)
    return contains("topic__title", words) | Q(Exists(Hunk.objects.filter(said, proposal=OuterRef("pk"))))


@dataclass
class Gist:
    headline: str
    # Counts of its undecided hunks.
    size: int
    safe: int
    stale: int
    conflicts: int
    flags: dict[str, int]
    # It is one conflict, which can be settled from the inbox.
    choosing: bool
    shown: list[Shown]


def prepare(rows: list[Proposal]) -> dict[str, Gist]:
    prefetch_related_objects(rows, "hunks")
    facts = reading.mark_stale(rows)
    return {proposal.id: _gist(proposal, facts) for proposal in rows}


def _gist(proposal: Proposal, facts: dict[str, Fact]) -> Gist:
    hunks = reading.waiting(proposal)
    small = sum(len(hunk.before) + len(hunk.after) for hunk in hunks) <= LINES
    return Gist(
        headline=reading.headline(proposal),
        size=len(hunks),
        safe=len(reading.unflagged(hunks, facts)),
        stale=sum(hunk.stale for hunk in hunks),
        conflicts=sum(hunk.kind == Hunk.Kind.SUPERSEDE for hunk in hunks),
        flags=dict(
            Counter(flag for hunk in hunks if hunk.kind != Hunk.Kind.SUPERSEDE for flag in hunk.flags)
        ),
        choosing=len(hunks) == 1 and hunks[0].kind == Hunk.Kind.SUPERSEDE and not hunks[0].stale,
        shown=[show(hunk, facts) for hunk in hunks] if small else [],
    )
