from django.http import HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.utils import timezone

from memoryhub.approvals import analysis, deciding, requests, rules, verdicts
from memoryhub.approvals.models import Approval, Decision, Rule
from memoryhub.core.errors import Invalid
from memoryhub.owners.scope import Scope
from memoryhub.web.access import Request
from memoryhub.web.inbox import approvals as inbox_approvals
from memoryhub.web.replies import done
from memoryhub.web.rules import forms


def listing(request: Request, scope: Scope) -> HttpResponse:
    filters = {name: value for name in ("decision", "session", "rule") if (value := request.GET.get(name))}
    rows = scope.rows(Approval).filter(**filters)
    page = scope.page(rows, order="-id", cursor=request.GET.get("cursor"), limit=25)
    return render(request, "approvals/list.html", {"page": page, "filtered": bool(filters), **filters})


def _remember(request: Request, approval: Approval) -> deciding.Remember | None:
    what, for_whom = request.POST.get("remember", ""), request.POST.get("scope", "owner")
    duration = request.POST.get("duration", "for good")
    if not what:
        return None
    if what not in ("tool", "arguments") or for_whom not in ("session", "agent", "owner", "installation"):
        raise Invalid("Choose what to remember, and for whom.")
    if duration not in forms.DURATIONS:
        raise Invalid("Choose how long to remember it.")
    life = forms.DURATIONS[duration]
    names = list(approval.arguments)
    keep = [name for place, name in enumerate(names) if f"keep{place}" in request.POST]
    return deciding.Remember(
        what,
        keep=keep if what == "arguments" and keep != names else None,
        scope="owner" if for_whom == "installation" else for_whom,
        expires_at=timezone.now() + life if life else None,
        installation=rules.Installation.of(request.user) if for_whom == "installation" else None,
    )


def _decide(request: Request, scope: Scope, approval: Approval) -> HttpResponse:
    decision, edited = request.POST.get("decision", ""), request.POST.get("arguments")
    approval, rule = deciding.decide(
        scope,
        approval.id,
        decision=decision,
        arguments=forms.arguments_from(edited) if edited is not None and decision == Decision.ALLOW else None,
        message=request.POST.get("message", "").strip(),
        remember=_remember(request, approval),
    )
    message = "Allowed" if decision == Decision.ALLOW else "Denied"
    message += ", and remembered as a rule." if rule else "."
    if rule and rule.uses:
        message += f" It settled {rule.uses} more."
    if request.POST.get("back") != request.path:
        return done(request, message)
    following = requests.waiting(scope.rows(Approval)).filter(session=approval.session).order_by("id").first()
    if following is None:
        return done(request, message, to=reverse("inbox"))
    return done(request, message, to=reverse("approval", args=[scope.owner.id, following.id]))


def detail(request: Request, scope: Scope, approval_id: str) -> HttpResponse:
    approval = requests.get(scope, approval_id)
    if request.method == "POST":
        return _decide(request, scope, approval)
    details = inbox_approvals.details([approval])[approval.id]
    context = {
        "item": approval,
        "details": details,
        "durations": forms.DURATIONS,
        "rule_id": approval.rule_id,
    }
    if approval.decision == Decision.PENDING:
        verdict = verdicts.consult(scope, approval.call, needs_person=approval.needs_person)
        same_session = requests.waiting(scope.rows(Approval)).filter(session=approval.session)
        context |= {
            "verdict": verdict,
            "rule_id": verdict.rule_id,
            "others": same_session.count() - 1 if approval.session else 0,
            "times_allowed": analysis.times_allowed(scope, approval),
        }
    rule = Rule.objects.filter(pk=str(context["rule_id"])).first()
    return render(request, "approvals/approval.html", context | {"rule": rule})
