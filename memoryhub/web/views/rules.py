"""Each of these serves an owner's rules, and with an `Installation` in place of the scope, every owner's."""

from typing import Any

from django.http import HttpResponse
from django.shortcuts import render
from django.urls import reverse

from memoryhub.approvals import analysis, deciding, requests, rulebook, rules
from memoryhub.approvals.matching.rules import RESERVED, Call
from memoryhub.approvals.models import Effect, Rule
from memoryhub.core.errors import HubError, Invalid
from memoryhub.core.paging import paged
from memoryhub.owners.scope import Can, Scope
from memoryhub.web.access import Request
from memoryhub.web.replies import done
from memoryhub.web.rules import chart, forms, wording
from memoryhub.web.searching import contains

SHOWN = 20


def _home(place: rules.Place) -> str:
    return (
        reverse("rules", args=[place.owner.id]) if isinstance(place, Scope) else reverse("installation_rules")
    )


def _render(request: Request, place: rules.Place, template: str, **context: Any) -> HttpResponse:
    wide = isinstance(place, rules.Installation)
    context |= {
        "frame": "base.html" if wide else "owner_base.html",
        "home": _home(place),
        "wide": wide,
        "can_edit": isinstance(place, rules.Installation) or place.can(Can.REVIEW),
    }
    return render(request, f"rules/{template}", context)


def _version(request: Request) -> int:
    text = request.POST.get("version", "")
    if not (text.isdecimal() and len(text) < 10):
        raise Invalid("The form names no version of the rule.")
    return int(text)


def listing(request: Request, place: rules.Place) -> HttpResponse:
    revoked = "revoked" in request.GET
    rows = rules.applying_to(place) if isinstance(place, Scope) else rules.own(place)
    rows = rows.filter(status="revoked") if revoked else rows.exclude(status="revoked")
    rows = rows.filter(contains("action", words)) if (words := request.GET.get("q", "").strip()) else rows
    page = paged(rows, order="-id", cursor=request.GET.get("cursor"))
    if isinstance(place, Scope):
        place.checked(rule for rule in page.items if rule.owner_id)
    reserved = (rules.own(place) & rulebook.in_force()).filter(action__in=RESERVED)
    taken = {wording.title(rule) for rule in reserved[:100]}
    return _render(
        request,
        place,
        "list.html",
        page=page,
        revoked=revoked,
        words=words,
        presets=[preset for preset in wording.PRESETS if preset.title not in taken],
        suggestions=analysis.suggestions(place) if isinstance(place, Scope) else [],
        chart=chart.prompts_saved(analysis.tally(place)),
    )


def _editor(request: Request, place: rules.Place, rule: Rule, **context: Any) -> HttpResponse:
    recent = analysis.calls(place).order_by("-id").values_list("action", flat=True)[: analysis.LOOK_BACK]
    return _render(
        request,
        place,
        "rule.html",
        rule=rule,
        rows=forms.rows_of(rule),
        ops=wording.OPS,
        effects=Effect.values,
        actions=sorted({*recent, *RESERVED}),
        **context,
    )


def new(request: Request, place: rules.Place) -> HttpResponse:
    if request.method == "POST":
        rule = rules.create(place, **forms.terms_from(request.POST))
        settled = f" It settled {rule.uses} waiting request{'s' * (rule.uses > 1)}." if rule.uses else ""
        return done(request, f"The rule is in force.{settled}", to=_home(place))
    draft = Rule(effect="allow")
    if isinstance(place, Scope) and (example := request.GET.get("like")):
        terms = deciding.terms_for(requests.get(place, example).call, deciding.Remember("arguments"))
        draft = Rule(effect="allow", **terms)
    return _editor(request, place, draft, is_new=True)


def preview(request: Request, place: rules.Place) -> HttpResponse:
    """Asked for as the form is typed in, so an unfinished rule is a hint and not an error."""
    try:
        draft = Rule(id=request.POST.get("rule", ""), **forms.terms_from(request.POST))
        return _render(request, place, "preview.html", preview=analysis.preview(place, draft))
    except HubError as error:
        return _render(
            request, place, "preview.html", problem=str(error) if request.POST.get("action") else ""
        )


def detail(request: Request, place: rules.Place, rule_id: str) -> HttpResponse:
    if request.method == "POST":
        rules.edit(place, rule_id, version=_version(request), **forms.terms_from(request.POST))
        return done(request, "The rule is saved.", to=request.path)
    # An owner's people may read the installation's rules that bind them.
    shared = Rule.objects.filter(owner=None, pk=rule_id).first()
    rule = shared or rules.get(place, rule_id)
    return _editor(
        request,
        place,
        rule,
        borrowed=isinstance(place, Scope) and shared,
        versions=paged(rule.versions.all(), order="-version", cursor=request.GET.get("cursor"), limit=SHOWN),
    )


def switch(request: Request, place: rules.Place, rule_id: str) -> HttpResponse:
    to = request.POST.get("to")
    if to == "revoked":
        rules.revoke(place, rule_id)
    elif to in ("enabled", "disabled"):
        rules.edit(place, rule_id, version=_version(request), enabled=to == "enabled")
    else:
        raise Invalid("A rule can be enabled, disabled or revoked.")
    return done(request, f"The rule is {to}.")


def tester(request: Request, scope: Scope) -> HttpResponse:
    """Posted, though it changes nothing, to keep arguments out of URLs and logs."""
    given = {name: request.POST.get(name, "") for name in ("action", "arguments", "session", "agent")}
    verdict = steps = None
    if request.method == "POST":
        arguments = forms.arguments_from(given["arguments"])
        call = Call(given["action"].strip(), arguments, given["session"], given["agent"])
        verdict, steps = analysis.explain(scope, call)
    return _render(request, scope, "tester.html", given=given, verdict=verdict, steps=steps)
