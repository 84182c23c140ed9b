from typing import Any

from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_safe

from memoryhub.core.errors import Invalid, NotFound
from memoryhub.erasure import requests, targets
from memoryhub.erasure.models import Receipt
from memoryhub.jobs.models import Job
from memoryhub.memory.models import Fact, Message, Session
from memoryhub.owners import people
from memoryhub.owners.scope import Can, Scope
from memoryhub.web.access import Request, may, owned


@owned(post=Can.REVIEW)
def begin(request: Request, scope: Scope) -> HttpResponse:
    form = request.POST
    job = requests.preview(
        scope,
        fact_id=form.get("fact", ""),
        session_id=form.get("session", ""),
        with_facts="with_facts" in form,
    )
    return redirect("erasure_preview", scope.owner.id, job.id)


@owned(get=Can.REVIEW, post=Can.REVIEW)
def preview(request: Request, scope: Scope, job_id: str) -> HttpResponse:
    job = scope.get(Job.objects.filter(name=requests.PREVIEW), job_id)
    asked, found = job.arguments, job.result or {"facts": {}, "messages": [], "returning": []}
    if request.method == "POST":
        ticked = found["facts"].keys() & request.POST.getlist("erase")
        choice: dict[str, Any] = {"ticked": ticked, "spare": found["facts"].keys() - ticked}
        if "fact" in asked:
            erasure = requests.erase_fact(scope, asked["fact"], **choice)
        else:
            erasure = requests.erase_session(
                scope, asked["session"], with_facts=asked["with_facts"], **choice
            )
        return redirect("receipt", erasure.id)
    facts = scope.each(Fact.objects.select_related("topic"), [*found["facts"], *found["returning"]])
    context = {
        "job": job,
        "session": scope.get(Session, asked["session"]) if "session" in asked else None,
        "facts": sorted(
            ((facts[key], why, why in targets.FIXED) for key, why in found["facts"].items()),
            # One fact leads its list. A session's many would bury those that can be spared.
            key=lambda row: row[2] if "session" in asked else not row[2],
        ),
        "returning": [facts[key] for key in found["returning"]],
        "stating": scope.rows(Message)
        .filter(pk__in=found["messages"])
        .select_related("session")
        .order_by("id"),
    }
    return render(request, "memory/erasure.html", context)


@owned(post=Can.REVIEW)
def erase_owner(request: Request, scope: Scope) -> HttpResponse:
    if request.POST.get("confirm") != scope.owner.key:
        raise Invalid("Type the owner's key exactly, to confirm.")
    return redirect("receipt", requests.erase_owner(scope).id)


@require_safe
def receipt(request: Request, job_id: str) -> HttpResponse:
    """Outside the owner's pages, since the owner may be gone. Whoever asked for the erasure still sees it."""
    job = Job.objects.filter(pk=job_id, name__in=[requests.ERASE, requests.ERASE_OWNER]).first()
    found = Receipt.objects.filter(pk=job_id).exclude(finished_at=None).first()
    row = found or job
    asked = row is not None and row.owner_id is None and row.actor == str(people.actor_of(request.user))
    if row is None or not (asked or may(request, row.owner_id, Can.READ)):
        raise NotFound("No such erasure.")
    return render(request, "memory/receipt.html", {"job": job, "receipt": found})
