"""The diff page, and deciding from the inbox."""

from collections import Counter
from contextlib import suppress

from django.http import HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.views.decorators.http import require_POST

from memoryhub.consolidation import checking, deciding, reading
from memoryhub.consolidation.models import Hunk, Proposal
from memoryhub.core.errors import Conflict
from memoryhub.core.ids import new_id
from memoryhub.core.text import counted
from memoryhub.memory import queries
from memoryhub.memory.models import RECALLED, Change, Fact
from memoryhub.owners import people
from memoryhub.owners.scope import Can, Scope
from memoryhub.web.access import Request, owned, visible
from memoryhub.web.inbox.proposals import waiting as in_the_inbox
from memoryhub.web.presenters.changes import change_rows
from memoryhub.web.presenters.hunks import Choices, HunkView, present
from memoryhub.web.replies import done

UNCHANGED_SHOWN = 50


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


def _context(scope: Scope, proposal: Proposal, choices: Choices | None) -> dict[str, object]:
    hunks = list(proposal.hunks.all())
    facts = scope.each(Fact, {side["id"] for hunk in hunks for side in hunk.old})
    headline = reading.headline(proposal)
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
    unchanged = list(others.values_list("text", flat=True)[:UNCHANGED_SHOWN])
    result = []
    for each in shown:
        if each.hunk.decision is None and each.hunk.kind != Hunk.Kind.SUMMARY:
            stay = [side.fact.text for side in each.before if side.fact and side.fact.status in RECALLED]
            result += [(text, text not in stay) for text in (each.standing if each.accepted else stay)]
    recalled_here = sum(
        fact.status in RECALLED and fact.topic_id == proposal.topic_id for fact in facts.values()
    )
    return {
        "proposal": proposal,
        "headline": headline,
        "shown": shown,
        "choices": choices or Choices(),
        "unchanged": unchanged,
        "unchanged_count": proposal.topic.size - recalled_here,
        "result": result,
        "has_unflagged": any(not hunk.risky and not hunk.stale for hunk in reading.waiting(proposal)),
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
    try:
        decided = deciding.decide(
            scope,
            proposal.id,
            accept=choices.accept,
            edits=choices.accepted_edits,
            forget=choices.forget,
            comment=comment,
        )
    except deciding.Stale as error:
        context = _context(scope, reading.get(scope, proposal_id), choices) | {
            "error": error,
            "comment": comment,
        }
        return render(request, "review/proposal.html", context, status=200 if request.htmx else 409)
    waiting = visible(request, in_the_inbox(), Can.REVIEW).order_by("id")
    following = waiting.filter(id__gt=proposal.id).first() or waiting.first()
    if following is None:
        return _report_decision(request, decided, to=reverse("inbox"))
    return _report_decision(request, decided, to=reverse("proposal", args=[following.owner_id, following.id]))


def _report_decision(request: Request, proposal: Proposal, *, to: str = "") -> HttpResponse:
    if proposal.status == Proposal.Status.REJECTED:
        return done(
            request, "Rejected.", to=to, undo=reverse("reopen", args=[proposal.owner_id, proposal.id])
        )
    counts = Counter(hunk.decision for hunk in proposal.hunks.all())
    message = f"Applied {counts['accepted']} of {counted(counts.total(), 'hunk')}."
    return done(request, message, to=to, undo=Change.objects.filter(pk=proposal.change_id).first())


@owned(post=Can.REVIEW)
def preview(request: Request, scope: Scope, proposal_id: str) -> HttpResponse:
    """The result of the choices so far, and the edited hunks checked again."""
    proposal = reading.get(scope, proposal_id)
    choices = Choices.posted(request.POST, reading.waiting(proposal))
    context = _context(scope, proposal, choices) | {"redrawn": request.POST.get("redraw", "")}
    return render(request, "review/preview.html", context)


@owned(post=Can.REVIEW)
def quick(request: Request, scope: Scope, proposal_id: str) -> HttpResponse:
    if request.POST.get("do") == "accept":
        return _report_decision(request, deciding.accept_unflagged(scope, proposal_id))
    hunks = reading.waiting(reading.get(scope, proposal_id))
    # The form says which fact of a conflict stands. With no choice, every hunk is rejected.
    choices = Choices.posted(request.POST, hunks)
    return _report_decision(
        request, deciding.decide(scope, proposal_id, accept=choices.accept, edits=choices.accepted_edits)
    )


@owned(post=Can.REVIEW)
def reopen(request: Request, scope: Scope, proposal_id: str) -> HttpResponse:
    deciding.reopen(scope, proposal_id)
    return done(request, "The proposal is open again.")


@require_POST
def accept_all(request: Request) -> HttpResponse:
    """Accept the unflagged hunks of the proposals that the page showed, and of none that arrived since."""
    named = Proposal.objects.filter(
        pk__in=request.POST.getlist("proposal")[:200], status=Proposal.Status.OPEN
    )
    batch, applied = new_id(), 0
    for proposal in visible(request, named, Can.REVIEW).order_by("id"):
        with suppress(Conflict):
            deciding.accept_unflagged(
                people.scope_for(request.user, proposal.owner_id), proposal.id, batch=batch
            )
            applied += 1
    first = Change.objects.filter(batch__gt="", batch=batch).first()
    message = f"Accepted the unflagged hunks of {counted(applied, 'proposal')}."
    return done(request, message, undo=reverse("undo_batch", args=[first.id]) if first else None)
