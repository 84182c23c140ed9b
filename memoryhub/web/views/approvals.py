from django.http import HttpResponse
from django.shortcuts import render
from django.utils import timezone

from memoryhub.approvals import analysis, deciding, requests, rules, verdicts
from memoryhub.approvals.models import Approval, Decision, Rule
from memoryhub.core.errors import Conflict, Invalid
from memoryhub.owners.scope import Scope
from memoryhub.web.access import Request
from memoryhub.web.inbox import approvals as inbox_approvals
from memoryhub.web.presenters.file_changes import ON_A_PAGE
from memoryhub.web.replies import changed_since, done, is_stale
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


def require_as_shown(request: Request, approval: Approval, *, allowing: bool) -> None:
    """Refuse a decision on a request that no longer waits, and an allow of one that is not as it was shown."""
    if approval.decision != Decision.PENDING:
        raise Conflict(f"This request no longer waits. {inbox_approvals.outcome(approval)}")
    if allowing and is_stale(request, inbox_approvals.details([approval])[approval.id].version):
        raise changed_since("What this call would change", None)


def _decide(request: Request, scope: Scope, approval: Approval) -> HttpResponse:
    decision, edited = request.POST.get("decision", ""), request.POST.get("arguments")
    allowing, kind = decision == Decision.ALLOW, inbox_approvals.kind_of(approval)
    require_as_shown(request, approval, allowing=allowing)
    if allowing and kind == "question":
        raise Invalid("A question is answered or declined. Reload the page for its form.")
    approval, rule = deciding.decide(
        scope,
        approval.id,
        decision=decision,
        arguments=forms.arguments_from(edited) if edited is not None and allowing else None,
        message=request.POST.get("message", "").replace("\r\n", "\n").strip(),
        remember=_remember(request, approval),
    )
    allowed, denied = inbox_approvals.WORDS[kind]
    message = allowed if allowing else denied
    if approval.edited_arguments is not None:
        message += " with your edits"
    message += ", and remembered as a rule." if rule else "."
    if rule and rule.uses:
        message += f" It settled {rule.uses} more."
    # The page stays on this request. Were it to move on, a second click or key would decide the next one unseen.
    return done(request, message)


def detail(request: Request, scope: Scope, approval_id: str) -> HttpResponse:
    approval = requests.get(scope, approval_id)
    if request.method == "POST":
        return _decide(request, scope, approval)
    details = inbox_approvals.details([approval], ON_A_PAGE)[approval.id]
    same_session = requests.waiting(scope.rows(Approval)).filter(session=approval.session)
    context = {
        "kind": inbox_approvals.kind_of(approval),
        "item": approval,
        "details": details,
        "durations": forms.DURATIONS,
        "rule_id": approval.rule_id,
    }
    if approval.decision == Decision.PENDING:
        verdict = verdicts.consult(scope, approval.call, needs_person=approval.needs_person)
        context |= {
            "verdict": verdict,
            "rule_id": verdict.rule_id,
            "others": same_session.count() - 1 if approval.session else 0,
            "times_allowed": analysis.times_allowed(scope, approval),
        }
    else:
        context["following"] = same_session.order_by("id").first()
    rule = Rule.objects.filter(pk=str(context["rule_id"])).first()
    return render(request, "approvals/approval.html", context | {"rule": rule})
