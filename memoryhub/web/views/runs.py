from django.db.models.functions import Left
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse

from memoryhub.approvals import deciding
from memoryhub.approvals.models import Approval, Decision
from memoryhub.core.errors import Invalid
from memoryhub.harness import agents, modes, runs
from memoryhub.harness.models import LIVE, Run
from memoryhub.owners.scope import Can, Scope
from memoryhub.web.access import ROWS, Request, owned
from memoryhub.web.inbox.approvals import QUESTIONS
from memoryhub.web.presenters import runs as run_page
from memoryhub.web.replies import done

FILTERS = {"live": LIVE, **{status: [status] for status in Run.Status.values if status not in LIVE}}


def _url(run: Run) -> str:
    return reverse("run", args=[run.owner_id, run.id])


def _typed(request: Request, name: str) -> str:
    return request.POST.get(name, "").replace("\r\n", "\n")


@owned(get=Can.READ, post=Can.REVIEW)
def listing(request: Request, scope: Scope) -> HttpResponse:
    if request.method == "POST":
        agent, _, mode = request.POST.get("agent", agents.BUILT_IN).partition(" ")
        return done(
            request, "", to=_url(runs.start(scope, _typed(request, "input"), agent=agent, mode=mode or None))
        )
    status = request.GET.get("status", "")
    rows = runs.rows(scope).filter(origin=None, into=None).defer("input", "output", "hosted__states")
    rows = rows.filter(status__in=FILTERS[status]) if status in FILTERS else rows
    rows = rows.annotate(opening=Left("input", 300))
    context = {
        "page": scope.page(rows, order="-id", cursor=request.GET.get("cursor"), limit=ROWS),
        "agents": [(agent.name, [mode["name"] for mode in modes.of(agent)]) for agent in agents.every()],
        "filters": FILTERS,
        "status": status,
    }
    return render(request, "runs/list.html", context)


def _act(request: Request, scope: Scope, run: Run) -> HttpResponse:
    if "mode" in request.POST:
        runs.set_mode(scope, run.id, request.POST["mode"])
        return done(request, "Switched. The agent is told before its next step.", to=_url(run))
    if "cancel" in request.POST:
        runs.cancel(scope, run.id)
        return done(request, "Cancelled.", to=_url(run))
    if "retry" in request.POST:
        runs.retry(scope, run.id)
        return done(request, "", to=_url(run))
    added = runs.follow_up(scope, run.id, _typed(request, "input"))
    return done(request, "", to=_url((added.joins and runs.head(added.hosted_id)) or added))


@owned(get=Can.READ, post=Can.REVIEW)
def detail(request: Request, scope: Scope, run_id: str) -> HttpResponse:
    run = runs.get(scope, run_id)
    if request.method == "POST":
        return _act(request, scope, run)
    if run.into:
        return redirect(_url(run.into))
    return render(request, "runs/run.html", run_page.state(scope, run) | run_page.transcript(scope, run))


@owned(get=Can.READ)
def live(request: Request, scope: Scope, run_id: str) -> HttpResponse:
    """What is new. Messages are only added, and a form is replaced only when something else is asked."""
    run, after = runs.get(scope, run_id), request.GET.get("after", "0")
    if not (after.isdecimal() and len(after) < 10):
        raise Invalid("`after` is a message's number.")
    if run.into:
        return redirect(_url(run.into))
    context = run_page.state(scope, run)
    if context["stamp"] == request.GET.get("stamp"):
        return HttpResponse(status=204)
    context |= run_page.transcript(scope, run, after=int(after))
    changed = {
        "swapping": True,
        "asks_changed": context["asked"] != request.GET.get("asked"),
        "back": _url(run),
    }
    return render(request, "runs/live.html", context | changed)


@owned(post=Can.REVIEW)
def answer(request: Request, scope: Scope, approval_id: str) -> HttpResponse:
    approval = scope.get(Approval.objects.filter(QUESTIONS), approval_id)
    answers = [
        _typed(request, f"other{at}").strip() or _typed(request, f"choice{at}")
        for at in range(len(approval.arguments["questions"]))
    ]
    if not any(answers):
        raise Invalid("Answer at least one question, or decline.")
    deciding.decide(
        scope, approval.id, decision=Decision.ALLOW, arguments=approval.arguments | {"answers": answers}
    )
    return done(request, "Answered.")
