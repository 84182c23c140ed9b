"""Proposals as rows of the inbox."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property

from django.db.models import Exists, OuterRef, Q, prefetch_related_objects

from memoryhub.consolidation import reading
from memoryhub.consolidation.models import Hunk, Proposal
from memoryhub.memory.models import Fact
from memoryhub.web.presenters.actors import in_words
from memoryhub.web.presenters.hunks import HunkView, present, verified_but_dropped, version_of
from memoryhub.web.searching import contains

# A proposal with more lines than this is read on its own page.
LINES = 7


def matching(words: str) -> Q:
    in_text = contains("before", words, in_json=True) | contains("after", words, in_json=True)
    return contains("topic__title", words) | Q(Exists(Hunk.objects.filter(in_text, proposal=OuterRef("pk"))))


@dataclass
class ProposalDetails:
    version: str
    headline: str
    # These count the undecided hunks.
    size: int
    safe: int
    stale: int
    conflicts: int
    flags: dict[str, int]
    # How many verified facts the hunks would take out.
    verified: int
    # Whether the proposal is one conflict, which can be settled from the inbox.
    choosing: bool
    # The hunks, if they are few enough to be shown in the row, and their facts.
    shown: list[Hunk]
    facts: dict[str, Fact]

    @cached_property
    def hunks(self) -> list[HunkView]:
        """The diffs are made only for a row that is drawn, since a poll needs no more than the version."""
        return [present(hunk, self.facts) for hunk in self.shown]


def details(rows: list[Proposal]) -> dict[str, ProposalDetails]:
    prefetch_related_objects(rows, "hunks")
    facts = reading.mark_stale(rows)
    return {proposal.id: _details_of(proposal, facts) for proposal in rows}


def _details_of(proposal: Proposal, facts: dict[str, Fact]) -> ProposalDetails:
    hunks = reading.waiting(proposal)
    small = sum(len(hunk.before) + len(hunk.after) for hunk in hunks) <= LINES
    return ProposalDetails(
        version=version_of(proposal),
        verified=sum(len(verified_but_dropped(hunk, facts)) for hunk in hunks),
        headline=reading.headline(proposal),
        size=len(hunks),
        safe=len(reading.unflagged(hunks, facts)),
        stale=sum(hunk.stale for hunk in hunks),
        conflicts=sum(hunk.kind == Hunk.Kind.SUPERSEDE for hunk in hunks),
        flags=dict(
            Counter(flag for hunk in hunks if hunk.kind != Hunk.Kind.SUPERSEDE for flag in hunk.flags)
        ),
        choosing=len(hunks) == 1 and hunks[0].kind == Hunk.Kind.SUPERSEDE and not hunks[0].stale,
        shown=hunks if small else [],
        facts=facts,
    )


def outcomes(rows: list[Proposal]) -> dict[str, str]:
    decided = Hunk.objects.filter(proposal__in=rows).exclude(decision=None).order_by()
    deciders = dict(decided.values_list("proposal_id", "decided_by").distinct())
    return {
        proposal.id: f"Decided by {in_words(deciders[proposal.id])}."
        for proposal in rows
        if proposal.id in deciders and proposal.status != Proposal.Status.OPEN
    }
