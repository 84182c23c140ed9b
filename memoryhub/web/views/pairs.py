"""Deciding on a fact that a later one probably outdates."""

from django.http import HttpResponse
from django.urls import reverse

from memoryhub.core.errors import Invalid
from memoryhub.outdating import deciding
from memoryhub.owners.scope import Can, Scope
from memoryhub.web.access import Request, owned
from memoryhub.web.replies import done


@owned(post=Can.REVIEW)
def decide(request: Request, scope: Scope, pair_id: str) -> HttpResponse:
    decision, version = request.POST.get("do"), request.POST.get("version", "")
    if decision == "replace":
        change = deciding.settle(scope, pair_id, version=version)
        return done(request, "The later fact has replaced the earlier one.", undo=change)
    if decision == "keep_earlier":
        change = deciding.settle(scope, pair_id, version=version, keep_earlier=True)
        return done(request, "The later fact is retired.", undo=change)
    if decision == "both":
        deciding.keep_both(scope, pair_id, version=version)
        return done(request, "Both stay true.", undo=reverse("reopen_pair", args=[scope.owner.id, pair_id]))
    raise Invalid("There is no such action.")


@owned(post=Can.REVIEW)
def reopen(request: Request, scope: Scope, pair_id: str) -> HttpResponse:
    deciding.reopen(scope, pair_id)
    return done(request, "The two facts wait in the inbox again.")
