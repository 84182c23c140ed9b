"""Proposals as rows of the inbox."""

from collections import Counter

from django.db.models import Exists, OuterRef, Q, QuerySet, prefetch_related_objects

from memoryhub.consolidation import reading
from memoryhub.consolidation.models import Hunk, Proposal
from memoryhub.web.searching import contains
from memoryhub.web.showing.hunks import show

# A proposal with more lines than this is read on its own page.
LINES = 7


def waiting() -> QuerySet[Proposal]:
    return Proposal.objects.filter(status=Proposal.Status.OPEN, topic__gone="").select_related("topic")


def matching(words: str) -> Q:
    said = contains("before", words, in_json=True) | contains("after", words, in_json=True)
    return contains("topic__title", words) | Q(Exists(Hunk.objects.filter(said, proposal=OuterRef("pk"))))


def prepare(rows: list[Proposal]) -> None:
    prefetch_related_objects(rows, "hunks")
    facts = reading.mark_stale(rows)
    for proposal in rows:
        hunks = reading.waiting(proposal)
        small = sum(len(hunk.before) + len(hunk.after) for hunk in hunks) <= LINES
        vars(proposal).update(
            headline=reading.headline(proposal),
            size=len(hunks),
            choosing=len(hunks) == 1 and hunks[0].kind == Hunk.Kind.SUPERSEDE and not hunks[0].stale,
            safe=len(reading.unflagged(hunks, facts)),
            stale=sum(hunk.stale for hunk in hunks),
            conflicts=sum(hunk.kind == hunk.Kind.SUPERSEDE for hunk in hunks),
            flags=dict(
                Counter(flag for hunk in hunks if hunk.kind != hunk.Kind.SUPERSEDE for flag in hunk.flags)
            ),
            shown=[show(hunk, facts) for hunk in hunks] if small else [],
        )
