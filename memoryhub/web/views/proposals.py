"""The diff page, and deciding from the inbox."""

from contextlib import suppress

from django.http import HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.views.decorators.http import require_POST

from memoryhub.consolidation import checking, deciding, reading
from memoryhub.consolidation.models import Hunk, Proposal, section_for
from memoryhub.core.errors import Conflict
from memoryhub.core.ids import new_id
from memoryhub.core.text import counted
from memoryhub.inbox.kinds import PROPOSAL
from memoryhub.memory import queries
from memoryhub.memory.models import RECALLED, Change, Fact, FactVersion, Status
from memoryhub.memory.sections import stated
from memoryhub.owners import people
from memoryhub.owners.scope import Actor, Can, Scope
from memoryhub.web.access import Request, owned, visible
from memoryhub.web.inbox import proposals as in_inbox
from memoryhub.web.presenters.changes import change_rows
from memoryhub.web.presenters.hunks import Choices, HunkView, present, version_of
from memoryhub.web.replies import done, is_stale

UNCHANGED_SHOWN = 50
CHANGED = "This proposal or its facts have changed since the page was loaded. Nothing was applied."


def _explain_stale(scope: Scope, proposal: Proposal, hunks: list[HunkView]) -> None:
    """Note on each line of a stale hunk the change that its fact has had since the proposal."""
    lines = [(line, line.fact) for each in hunks if each.hunk.stale for line in each.before if line.fact]
    if not lines:
        return
    numbers = {fact.number for _, fact in lines}
    later = scope.rows(Change).filter(number__in=numbers, at__gt=proposal.created_at)
    rows = {row.change.number: row for row in change_rows(list(later))}
    for line, fact in lines:
        line.later_change = rows.get(fact.number)


def _written_comment(proposal: Proposal) -> str:
    """A rule's comment only gives the rule's id. The hunks that it decided give its name."""
    deciders = (Actor.parse(hunk.decided_by) for hunk in proposal.hunks.all())
    if any(decider.kind == "rule" and decider.name in proposal.comment for decider in deciders):
        return ""
    return proposal.comment


def _context(scope: Scope, proposal: Proposal, choices: Choices | None) -> dict[str, object]:
    hunks = list(proposal.hunks.all())
    facts = scope.each(Fact, {side["id"] for hunk in hunks for side in hunk.old})
    # Both are worked out before the reviewer's edits are put into the hunks.
    headline, version = reading.headline(proposal), version_of(proposal)
    if choices:
        waiting = [
            hunk for hunk in reading.waiting(proposal) if hunk.kind != Hunk.Kind.SUPERSEDE and not hunk.stale
        ]
        edited = [
            hunk
            for hunk in waiting
            if hunk.id in choices.edits and deciding.edit(hunk, choices.edits[hunk.id])
        ]
        checking.recheck(scope, proposal, edited)
    sources = queries.sources_of(scope, list(facts))
    shown = [present(hunk, facts, sources, choices) for hunk in hunks]
    _explain_stale(scope, proposal, shown)

    others = (
        Fact.objects.filter(topic=proposal.topic, status__in=RECALLED).exclude(pk__in=facts).order_by("id")
    )
    unchanged = [stated(*row) for row in others.values_list("section", "text")[:UNCHANGED_SHOWN]]
    result = []
    for each in shown:
        if each.hunk.decision is None and each.hunk.kind != Hunk.Kind.SUMMARY:
            stay = [side.fact.text for side in each.before if side.fact and side.fact.status in RECALLED]
            sides = each.hunk.after + each.hunk.old if each.accepted else each.hunk.old
            for text in each.standing if each.accepted else stay:
                result.append((stated(section_for(text, sides), text), text not in stay))
    recalled_here = sum(
        fact.status in RECALLED and fact.topic_id == proposal.topic_id for fact in facts.values()
    )
    return {
        "proposal": proposal,
        "headline": headline,
        "version": version,
        "decision_comment": _written_comment(proposal),
        "shown": shown,
        "choices": choices or Choices(),
        "unchanged": unchanged,
        "unchanged_count": proposal.topic.size - recalled_here,
        "result": result,
        "has_unflagged": any(each.is_safe and not (each.hunk.stale or each.hunk.decision) for each in shown),
        "deciding": proposal.status == Proposal.Status.OPEN and scope.can(Can.REVIEW),
    }


@owned(get=Can.READ, post=Can.REVIEW)
def detail(request: Request, scope: Scope, proposal_id: str) -> HttpResponse:
    proposal = reading.get(scope, proposal_id)
    if request.method != "POST":
        if proposal.status == Proposal.Status.OPEN:
            checking.refresh_flags(scope, proposal)
        return render(request, "review/proposal.html", _context(scope, proposal, None))
    choices = Choices.posted(request.POST, reading.waiting(proposal))
    comment = request.POST.get("comment", "")
    waiting_before = reading.waiting(proposal)
    try:
        _require_open(proposal)
        if is_stale(request, version_of(proposal)):
            raise deciding.Stale(CHANGED)
        decided = deciding.decide(
            scope,
            proposal.id,
            accept=choices.accept,
            edits=choices.accepted_edits,
            forget=choices.forget,
            comment=comment,
        )
    except deciding.Stale as error:
        proposal = reading.get(scope, proposal_id)
        checking.refresh_flags(scope, proposal)
        choices.withdraw_reflagged(request.POST, reading.waiting(proposal))
        context = _context(scope, proposal, choices)
        context |= {"error": error, "comment": comment}
        return render(request, "review/proposal.html", context, status=200 if request.htmx else 409)
    waiting = visible(request, PROPOSAL.waiting(), Can.REVIEW).order_by("id")
    following = waiting.filter(id__gt=proposal.id).first() or waiting.first()
    if following is None:
        return _report_decision(request, decided, waiting_before, to=reverse("inbox"))
    return _report_decision(
        request, decided, waiting_before, to=reverse("proposal", args=[following.owner_id, following.id])
    )


def _require_open(proposal: Proposal) -> None:
    if proposal.status != Proposal.Status.OPEN:
        outcome = in_inbox.outcomes([proposal]).get(proposal.id, "")
        raise Conflict(f"This proposal no longer waits. {outcome}".strip())


def _report_decision(
    request: Request, proposal: Proposal, offered: list[Hunk], *, to: str = ""
) -> HttpResponse:
    """Say what became of the hunks that were `offered`, and offer to undo that, not an earlier decision."""
    offered_ids = {hunk.id for hunk in offered}
    hunks = [hunk for hunk in proposal.hunks.all() if hunk.id in offered_ids]
    accepted = [hunk for hunk in hunks if hunk.decision == Hunk.Decision.ACCEPTED]
    if not accepted:
        reopen_url = reverse("reopen", args=[proposal.owner_id, proposal.id])
        return done(request, _rejection(proposal, hunks), to=to, undo=reopen_url)
    message = f"Applied {len(accepted)} of {counted(len(hunks), 'hunk')}."
    if proposal.status == Proposal.Status.OPEN:
        message += f" Still to decide: {len(hunks) - len(accepted)}."
    change = Change.objects.filter(pk=accepted[0].change_id).first()
    if change:
        written = FactVersion.objects.filter(owner_id=change.owner_id, number=change.number)
        if held := written.filter(status=Status.HELD).count():
            message += f" Held for review, in the inbox: {counted(held, 'fact')}."
    return done(request, message, to=to, undo=change)


def _rejection(proposal: Proposal, hunks: list[Hunk]) -> str:
    if hunks and all(hunk.kind == Hunk.Kind.SUPERSEDE and not hunk.stale for hunk in hunks):
        return "Kept both."
    if proposal.status == Proposal.Status.APPLIED:
        return f"Rejected the remaining {counted(len(hunks), 'hunk')}."
    return "Rejected."


@owned(post=Can.REVIEW)
def preview(request: Request, scope: Scope, proposal_id: str) -> HttpResponse:
    """The result of the choices so far, and the edited hunks checked again."""
    proposal = reading.get(scope, proposal_id)
    choices = Choices.posted(request.POST, reading.waiting(proposal))
    context = _context(scope, proposal, choices) | {"redrawn": request.POST.get("redraw", "")}
    return render(request, "review/preview.html", context)


def _as_in_the_inbox(scope: Scope, proposal_id: str, version: str | None, *, accepting: bool) -> Proposal:
    """The proposal, if its row in the inbox would still be the one that has this version."""
    proposal = scope.get(reading.proposals(scope), proposal_id)
    _require_open(proposal)
    reading.mark_stale([proposal])
    if accepting:
        # Which hunks are unflagged must be settled before it is compared with what was shown.
        checking.refresh_flags(scope, proposal)
    if version not in (None, version_of(proposal)):
        raise Conflict(CHANGED)
    return proposal


@owned(post=Can.REVIEW)
def quick(request: Request, scope: Scope, proposal_id: str) -> HttpResponse:
    accepting = request.POST.get("do") == "accept"
    proposal = _as_in_the_inbox(scope, proposal_id, request.POST.get("version"), accepting=accepting)
    hunks = reading.waiting(proposal)
    if accepting:
        return _report_decision(request, deciding.accept_unflagged(scope, proposal_id), hunks)
    # The form says which fact of a conflict stands. With no choice, every hunk is rejected.
    choices = Choices.posted(request.POST, hunks)
    decided = deciding.decide(scope, proposal_id, accept=choices.accept, edits=choices.accepted_edits)
    return _report_decision(request, decided, hunks)


@owned(post=Can.REVIEW)
def reopen(request: Request, scope: Scope, proposal_id: str) -> HttpResponse:
    deciding.reopen(scope, proposal_id)
    return done(request, "The proposal is open again.")


@require_POST
def accept_all(request: Request) -> HttpResponse:
    """Accept the unflagged hunks of the proposals that the page showed, and of none that arrived since."""
    versions = {}
    for name in request.POST.getlist("proposal")[:200]:
        proposal_id, _, version = name.partition(".")
        versions[proposal_id] = version or None
    batch, applied = new_id(), 0
    for proposal in visible(request, Proposal.objects.filter(pk__in=versions), Can.REVIEW).order_by("id"):
        scope = people.scope_for(request.user, proposal.owner_id)
        with suppress(Conflict):
            _as_in_the_inbox(scope, proposal.id, versions[proposal.id], accepting=True)
            deciding.accept_unflagged(scope, proposal.id, batch=batch)
            applied += 1
    message = "Nothing was accepted."
    if applied:
        message = f"Accepted the unflagged hunks of {counted(applied, 'proposal')}."
    if skipped := len(versions) - applied:
        message += f" Skipped {counted(skipped, 'proposal')} that had changed or been decided."
    first = Change.objects.filter(batch__gt="", batch=batch).first()
    return done(request, message, undo=reverse("undo_batch", args=[first.id]) if first else None)
