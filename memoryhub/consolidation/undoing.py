"""An undone proposal returns to the inbox, and leaves it again if that undo is undone."""

from django.db.models import F, Q
from django.dispatch import receiver
from django.utils import timezone

from memoryhub.consolidation.models import Hunk, Proposal
from memoryhub.memory.models import Change, ChangeKind
from memoryhub.memory.undoing.changes import change_reversed


@receiver(change_reversed)
def follow_undo(change: Change, undone: bool, **_: object) -> None:
    if change.kind != ChangeKind.CONSOLIDATE:
        return
    proposal = Proposal.objects.filter(pk=change.detail.get("proposal"), owner_id=change.owner_id).first()
    if proposal and undone:
        _reopen(proposal, change)
    elif proposal:
        _decide_again(proposal, change)


def _reopen(proposal: Proposal, change: Change) -> None:
    decided_with_it = Q(change_id=change.id)
    if proposal.change_id == change.id:
        # Release 0.1.0 named a change on the proposal only.
        decided_with_it |= Q(change_id="")
    hunks = proposal.hunks.filter(decided_with_it).exclude(decision=None)
    if not hunks.update(undone_decision=F("decision"), decision=None, change_id=change.id):
        return
    still_applied = proposal.hunks.filter(decision=Hunk.Decision.ACCEPTED).exclude(change_id="")
    proposal.change_id = max(still_applied.values_list("change_id", flat=True), default=None)
    proposal.status = Proposal.Status.OPEN
    proposal.decided_at = None
    proposal.comment = ""
    # The hunks have missed every check since they were decided.
    proposal.checked_version = 0
    proposal.save()


def _decide_again(proposal: Proposal, change: Change) -> None:
    hunks = proposal.hunks.filter(change_id=change.id, decision=None).exclude(undone_decision="")
    if not hunks.update(decision=F("undone_decision")):
        return
    proposal.change_id = change.id
    if not proposal.hunks.filter(decision=None).exists():
        proposal.status = Proposal.Status.APPLIED
        proposal.decided_at = timezone.now()
    proposal.save()
