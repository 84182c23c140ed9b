from django.db.models import Exists, OuterRef
from django.db.models.functions import Left
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.template.defaultfilters import pluralize
from django.urls import reverse
from django.utils.text import get_text_list

from memoryhub.approvals import deciding
from memoryhub.approvals.models import Approval, Decision
from memoryhub.core.errors import Invalid
from memoryhub.harness import agents, modes, runs
from memoryhub.harness.models import LIVE, Run
from memoryhub.inbox.kinds import QUESTIONS
from memoryhub.owners.scope import Can, Scope
from memoryhub.web.access import ROWS, Request, owned
from memoryhub.web.inbox import items, updates
from memoryhub.web.presenters import runs as run_page
from memoryhub.web.replies import done
from memoryhub.web.views.approvals import require_as_shown

FILTERS = ["live", *(status for status in Run.Status.values if status not in LIVE)]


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
    if status == "live":
        rows = rows.filter(runs.under_way(scope))
    elif status in FILTERS:
        rows = rows.filter(status=status)
    going_on = Run.objects.filter(origin=OuterRef("pk"), status__in=LIVE)
    rows = rows.annotate(opening=Left("input", 300), sub_agents_go_on=Exists(going_on))
    context = {
        "page": scope.page(rows, order="-id", cursor=request.GET.get("cursor"), limit=ROWS),
        "agents": [(agent.name, [mode["name"] for mode in modes.of(agent)]) for agent in agents.every()],
        "filters": FILTERS,
        "status": status,
    }
    return render(request, "runs/list.html", context)


def _cancel_message(cancelled: runs.Cancelled) -> str:
    stopped = ["the run"] if cancelled.was_live else []
    if cancelled.messages:
        stopped.append(f"{cancelled.messages} queued message{pluralize(cancelled.messages)}")
    if cancelled.sub_agents:
        stopped.append(f"{cancelled.sub_agents} sub-agent{pluralize(cancelled.sub_agents)}")
    return f"Cancelled {get_text_list(list(stopped), 'and')}."


def _act(request: Request, scope: Scope, run: Run) -> HttpResponse:
    if "mode" in request.POST:
        runs.set_mode(scope, run.id, request.POST["mode"])
        return done(request, "Switched. The agent is told before its next step.", to=_url(run))
    if "cancel" in request.POST:
        return done(request, _cancel_message(runs.cancel(scope, run.id)), to=_url(run))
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
    asks = run_page.waiting_requests(scope, run)
    items.add_details(asks)
    context = run_page.state(scope, run) | run_page.transcript(scope, run) | {"asks": asks}
    return render(request, "runs/run.html", context)


@owned(get=Can.READ)
def request_updates(request: Request, scope: Scope, run_id: str) -> HttpResponse:
    run = runs.get(scope, run_id)
    return updates.respond(request, run_page.waiting_requests(scope, run), run=run)


@owned(get=Can.READ)
def live(request: Request, scope: Scope, run_id: str) -> HttpResponse:
    """What is new. Messages are only added, and no part that is replaced has a field."""
    run, after = runs.get(scope, run_id), request.GET.get("after", "0")
    if not (after.isdecimal() and len(after) < 10):
        raise Invalid("`after` is a message's number.")
    if run.into:
        return redirect(_url(run.into))
    context = run_page.state(scope, run)
    if context["stamp"] == request.GET.get("stamp"):
        return HttpResponse(status=204)
    context |= run_page.transcript(scope, run, after=int(after))
    return render(request, "runs/live.html", context | {"swapping": True, "back": _url(run)})


@owned(post=Can.REVIEW)
def answer(request: Request, scope: Scope, approval_id: str) -> HttpResponse:
    approval = scope.get(Approval.objects.filter(QUESTIONS), approval_id)
    require_as_shown(request, approval, allowing=True)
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
