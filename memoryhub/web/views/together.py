"""Deciding like items of the inbox together."""

from collections import defaultdict
from contextlib import suppress

from django.http import HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.views.decorators.http import require_http_methods

from memoryhub.core.errors import Conflict, Invalid, NotFound
from memoryhub.core.ids import new_id
from memoryhub.core.text import counted
from memoryhub.memory import facts
from memoryhub.memory.forgetting import actions as forgetting
from memoryhub.memory.models import Change, Fact, Status
from memoryhub.owners import people
from memoryhub.owners.scope import Can, Scope
from memoryhub.web.access import Request, page_of, visible
from memoryhub.web.inbox import facts as fact_rows
from memoryhub.web.inbox import groups
from memoryhub.web.replies import done


@require_http_methods(["GET", "HEAD", "POST"])
def decide_together(request: Request, group_name: str) -> HttpResponse:
    if group_name not in groups.BY_NAME:
        raise NotFound("No such kind of item.")
    group = groups.BY_NAME[group_name]
    rows = visible(request, group.facts(), Can.REVIEW).select_related("owner", "topic").defer("vector")
    if request.method == "POST":
        ticked = request.POST.getlist("fact")[: groups.MAX_DECIDED]
        waiting = rows.filter(pk__in=[name.partition(".")[0] for name in ticked])
        return _decide(
            request, [fact for fact in waiting if f"{fact.id}.{fact.version}" in ticked], len(ticked)
        )
    if owner := request.GET.get("owner"):
        rows = rows.filter(owner__key=owner)
    page = page_of(request, rows, order="id", limit=groups.MAX_DECIDED)
    details = fact_rows.details(page.items) if page.items else {}
    listed = [(fact, details[fact.id].source) for fact in page.items]
    return render(request, "inbox/together.html", {"group": group, "page": page, "listed": listed})


def _decide(request: Request, unchanged: list[Fact], ticked: int) -> HttpResponse:
    """Each owner's facts are one change. All share a batch, so that one undo takes them back."""
    decision = request.POST.get("do")
    if decision not in ("keep", "forget"):
        raise Invalid("There is no such action.")
    by_owner = defaultdict(list)
    for fact in unchanged:
        by_owner[fact.owner_id].append(fact)
    batch, decided = new_id(), 0
    for owner_id, own in by_owner.items():
        with suppress(Conflict):
            _apply(people.scope_for(request.user, owner_id), own, decision, batch)
            decided += len(own)
    message = f"Decided {counted(decided, 'fact')}." if decided else "Nothing was decided."
    if skipped := ticked - decided:
        message += f" Skipped {skipped} that had changed or been decided."
    first = Change.objects.filter(batch__gt="", batch=batch).first()
    undo = reverse("undo_batch", args=[first.id]) if first else None
    return done(request, message, to=reverse("inbox"), undo=undo)


def _apply(scope: Scope, own: list[Fact], decision: str, batch: str) -> None:
    if decision == "forget":
        forgetting.forget(scope, own, batch=batch)
    elif own[0].status == Status.HELD:
        facts.edit_all(scope, own, {"status": Status.ACTIVE}, batch=batch)
    else:
        forgetting.restore(scope, own, batch=batch)
