"""A person's decision on a proposal: the accepted hunks are applied as one change, and all are recorded."""

from collections.abc import Collection, Mapping, Sequence

from django.db.models import Q
from django.utils import timezone

from memoryhub.consolidation import reading
from memoryhub.consolidation.checking import recheck, refresh_flags
from memoryhub.consolidation.models import Hunk, Proposal, hunk_side, section_for
from memoryhub.consolidation.staging import stage
from memoryhub.core import limits
from memoryhub.core.errors import Conflict, Invalid, Recorded
from memoryhub.core.sql import update
from memoryhub.core.transactions import one_transaction, writing
from memoryhub.memory import validation
from memoryhub.memory.models import Change, ChangeKind, Fact
from memoryhub.memory.write import Draft, commit
from memoryhub.owners.scope import Can, Scope

DECIDED = "This proposal has been decided already."


class Stale(Conflict):
    pass


class Reflagged(Stale, Recorded):
    pass


def edit(hunk: Hunk, texts: Sequence[str]) -> bool:
    """Put a reviewer's wording in place of the proposed one, in memory. Returns whether it differs."""
    if hunk.kind == Hunk.Kind.SUMMARY:
        if len(texts) != 1 or not texts[0].strip():
            raise Invalid("A summary is one text.")
        texts = [validation.valid_summary(texts[0])]
    elif len(texts) > limits.BATCH:
        raise Invalid(f"A hunk may have at most {limits.BATCH:,} texts.")
    else:
        texts = list(dict.fromkeys(map(validation.valid_text, texts)))
    if texts == hunk.texts:
        return False
    if len(texts) == len(hunk.after) and len(set(map(tuple, hunk.sections))) > 1:
        sections = hunk.sections
    else:
        sections = [section_for(text, hunk.after + hunk.old) for text in texts]
    hunk.after = [hunk_side(text, section) for text, section in zip(texts, sections, strict=True)]
    return True


def decide(
    scope: Scope,
    proposal_id: str,
    *,
    accept: Collection[str],
    edits: Mapping[str, Sequence[str]] | None = None,
    forget: Collection[str] = (),
    comment: str = "",
) -> Proposal:
    """Accept these hunks and reject the rest. `forget` names dropped facts to forget for good, not just retire."""
    proposal, current = _open(scope, proposal_id)
    accept, edits = set(accept), edits or {}
    if not {*accept, *edits} <= {hunk.id for hunk in proposal.hunks.all()}:
        raise Invalid("A hunk id is not one of this proposal's.")
    if not edits.keys() <= accept:
        raise Invalid("A hunk that is edited must be accepted too.")
    hunks = reading.waiting(proposal)
    accepted = [hunk for hunk in hunks if hunk.id in accept]
    if any(hunk.stale for hunk in accepted):
        raise Stale("A hunk is stale: its facts have changed since it was proposed. Nothing was applied.")
    if accepted and refresh_flags(scope, proposal, accepting=accept):
        raise Reflagged(
            "The topic has changed, and a hunk would now lose more than it showed. Nothing was applied."
        )
    recheck(scope, proposal, [hunk for hunk in accepted if hunk.id in edits and edit(hunk, edits[hunk.id])])

    draft = Draft(scope, ChangeKind.CONSOLIDATE, reason=comment)
    stage(draft, proposal, accepted, current, forget=forget)
    with one_transaction():
        change = commit(draft).change
        # A stale hunk was not turned down on its merits, so it may be proposed again.
        settle(
            draft,
            change,
            proposal,
            accepted,
            [hunk for hunk in hunks if hunk.id not in accept and not hunk.stale],
            last=True,
        )
    return proposal


def accept_unflagged(scope: Scope, proposal_id: str, *, batch: str = "") -> Proposal:
    """Accept the hunks that carry no risk, and leave the others waiting."""
    proposal, current = _open(scope, proposal_id)
    refresh_flags(scope, proposal)
    hunks = reading.waiting(proposal)
    accepted = reading.unflagged(hunks, current)
    if not accepted:
        raise Conflict("No hunk of this proposal is unflagged any more. Open it to see why.")
    draft = Draft(scope, ChangeKind.CONSOLIDATE, batch=batch)
    stage(draft, proposal, accepted, current)
    with one_transaction():
        change = commit(draft).change
        settle(draft, change, proposal, accepted, [], last=len(accepted) == len(hunks))
    return proposal


def _open(scope: Scope, proposal_id: str) -> tuple[Proposal, dict[str, Fact]]:
    scope.require(Can.REVIEW)
    proposal = scope.get(reading.proposals(scope), proposal_id)
    if proposal.status != Proposal.Status.OPEN:
        raise Conflict(DECIDED)
    return proposal, reading.mark_stale([proposal], scope)


def settle(
    draft: Draft,
    change: Change | None,
    proposal: Proposal,
    accepted: Sequence[Hunk],
    rejected: Sequence[Hunk],
    *,
    last: bool,
) -> None:
    """Record the decisions, in the transaction of their change. Of two deciders at once, the second fails."""
    for hunks, decision in ((accepted, Hunk.Decision.ACCEPTED), (rejected, Hunk.Decision.REJECTED)):
        for hunk in hunks:
            hunk.decision = decision
            hunk.decided_by = str(draft.scope.actor)
            hunk.change_id = change.id if change else ""
    if change:
        proposal.change_id = change.id
    if last:
        applied = any(hunk.decision == Hunk.Decision.ACCEPTED for hunk in proposal.hunks.all())
        proposal.status = Proposal.Status.APPLIED if applied else Proposal.Status.REJECTED
        proposal.decided_at, proposal.comment = timezone.now(), draft.reason.strip()
    fields = {name: getattr(proposal, name) for name in ("status", "decided_at", "comment", "change_id")}
    with writing():
        still_open = Proposal.objects.filter(pk=proposal.pk, status=Proposal.Status.OPEN).update(**fields)
        taken = Hunk.objects.filter(proposal=proposal).exclude(decision=None).values_list("id", flat=True)
        if not still_open or {hunk.id for hunk in (*accepted, *rejected)}.intersection(taken):
            raise Conflict(DECIDED)
        update(accepted, ("decision", "decided_by", "change_id", "before", "after"))
        update(rejected, ("decision", "decided_by", "change_id"))
        if last and not change:
            draft.scope.record("proposal.rejected", proposal=proposal.id)


def reopen(scope: Scope, proposal_id: str) -> None:
    """Take back a rejection. Hunks that were accepted before it stay applied."""
    scope.require(Can.REVIEW)
    proposal = scope.get(Proposal, proposal_id)
    # Hunks that were decided together with a change return when that change is undone.
    turned_down = proposal.hunks.exclude(decision=Hunk.Decision.ACCEPTED).filter(change_id="")
    with writing():
        closed = Q(status=Proposal.Status.REJECTED)
        if turned_down.filter(decision=Hunk.Decision.REJECTED).exists():
            closed |= Q(status=Proposal.Status.APPLIED)
        rejected = Proposal.objects.filter(closed, pk=proposal.pk)
        # Hunks that were rejected early have missed the checks since.
        if not rejected.update(status=Proposal.Status.OPEN, decided_at=None, comment="", checked_version=0):
            raise Conflict("Only a rejected proposal can be opened again.")
        turned_down.update(decision=None, decided_by="")
        scope.record("proposal.reopened", proposal=proposal.id)
