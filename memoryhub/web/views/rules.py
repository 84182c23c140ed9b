"""Each of these serves an owner's rules, and with an `Installation` in place of the scope, every owner's."""

from django.http import HttpResponse
from django.shortcuts import render
from django.template.defaultfilters import pluralize
from django.urls import reverse

from memoryhub import sensitive
from memoryhub.approvals import analysis, lines, requests, rulebook, rules
from memoryhub.approvals.matching.rules import FACT_ACTIONS, RESERVED, Call
from memoryhub.approvals.models import Effect, Rule
from memoryhub.approvals.presets import PRESETS
from memoryhub.core.errors import HubError, Invalid
from memoryhub.core.paging import paged
from memoryhub.harness.dry_run import BUILT_IN, dry_run
from memoryhub.owners.scope import Can, Scope
from memoryhub.web.access import Request
from memoryhub.web.replies import done
from memoryhub.web.rules import advice, chart, forms, habits, on_memory, wording
from memoryhub.web.searching import contains

SHOWN = 20


def _url(place: rules.Place, name: str, *arguments: str) -> str:
    if isinstance(place, Scope):
        return reverse(name, args=[place.owner.id, *arguments])
    return reverse(f"installation_{name}", args=arguments)


def _render(request: Request, place: rules.Place, template: str, **context: object) -> HttpResponse:
    wide = isinstance(place, rules.Installation)
    context |= {
        "frame": "base.html" if wide else "owner_base.html",
        "home": _url(place, "rules"),
        "new_rule_url": _url(place, "new_rule"),
        "wide": wide,
        "can_edit": isinstance(place, rules.Installation) or place.can(Can.REVIEW),
    }
    return render(request, f"rules/{template}", context)


def _status_note(rule: Rule) -> str:
    """Say why a rule that was just saved does not apply, if it does not."""
    return {
        "disabled": " It is disabled, so it does not apply.",
        "expired": " It has expired, so it does not apply.",
        "spent": " Its uses are spent, so it no longer applies.",
    }.get(rule.effective_status, "")


def _checked_draft(request: Request, place: rules.Place, stored: Rule) -> Rule:
    draft = Rule(id=stored.id, **forms.terms_from(request.POST))
    forms.check_meaning(draft, stored, past_actions=analysis.recent_actions(place))
    return draft


def listing(request: Request, place: rules.Place) -> HttpResponse:
    revoked = "revoked" in request.GET
    rows = rules.applying_to(place) if isinstance(place, Scope) else rules.own(place)
    rows = rows.filter(status="revoked") if revoked else rows.exclude(status="revoked")
    if words := request.GET.get("q", "").strip():
        rows = rows.filter(contains("action", words))
    page = paged(rows, order="-id", cursor=request.GET.get("cursor"))
    if isinstance(place, Scope):
        place.checked(rule for rule in page.items if rule.owner_id)
    reserved = (rules.own(place) & rulebook.in_force()).filter(action__in=(*RESERVED, *FACT_ACTIONS))
    taken = {wording.title(rule) for rule in reserved[:100]}
    return _render(
        request,
        place,
        "list.html",
        page=page,
        revoked=revoked,
        to_review=rules.own(place).filter(needs_review=True).exclude(status="revoked").order_by("id")[:SHOWN],
        words=words,
        presets=[preset for preset in PRESETS if preset.title not in taken],
        habits=habits.found_in(place),
        suggestions=analysis.suggestions(place) if isinstance(place, Scope) else [],
        chart=chart.prompts_saved(analysis.tally(place)),
    )


def _editor(request: Request, place: rules.Place, rule: Rule, **context: object) -> HttpResponse:
    return _render(
        request,
        place,
        "rule.html",
        rule=rule,
        rows=forms.rows_of(rule),
        ops=wording.OPS,
        effects=Effect.values,
        actions=sorted({*analysis.recent_actions(place), *RESERVED, *FACT_ACTIONS, *BUILT_IN}),
        sensitive_kinds=list(sensitive.Kind),
        **context,
    )


def _create(request: Request, place: rules.Place) -> HttpResponse:
    rule = rules.create(place, **_checked_draft(request, place, Rule()).terms)
    message = "The rule is in force." if rule.effective_status == Rule.Status.ACTIVE else "The rule is saved."
    if rule.uses:
        message += f" It settled {rule.uses} waiting request{pluralize(rule.uses)}."
    # The rule's own page offers to cover the other doors.
    to = _url(place, "rule", rule.id) if on_memory.covering(rule) else _url(place, "rules")
    return done(request, message + _status_note(rule), to=to)


def new(request: Request, place: rules.Place) -> HttpResponse:
    if request.method == "POST":
        return _create(request, place)
    draft = Rule(effect=Effect.ALLOW)
    if isinstance(place, Scope) and (example := request.GET.get("like")):
        call = requests.get(place, example).call
        draft = forms.draft_like(call, essential_only="essential" in request.GET)
    elif narrower := request.GET.get("covering"):
        draft = on_memory.covering(rules.get(place, narrower)) or draft
    return _editor(request, place, draft, is_new=True)


def preview(request: Request, place: rules.Place) -> HttpResponse:
    """The page asks for this as the form is typed in, so an unfinished rule gets a hint and not an error."""
    if not request.POST.get("action", "").strip():
        return _render(request, place, "preview.html")
    try:
        rule_id = request.POST.get("rule")
        draft = _checked_draft(request, place, rules.get(place, rule_id) if rule_id else Rule())
        is_on_memory = any(map(draft.matcher().matches_action, FACT_ACTIONS))
        context: dict[str, object] = {
            "draft": draft,
            "preview": not is_on_memory and analysis.preview(place, draft),
            "on_memory": is_on_memory and on_memory.preview(place, draft.matcher()),
            "warnings": list(advice.warnings(draft, past_actions=analysis.recent_actions(place))),
            "names_built_in": any(map(draft.matcher().matches_action, BUILT_IN)),
        }
    except HubError as error:
        context = {"problem": str(error)}
    return _render(request, place, "preview.html", **context)


def detail(request: Request, place: rules.Place, rule_id: str) -> HttpResponse:
    if request.method == "POST":
        draft = _checked_draft(request, place, rules.get(place, rule_id))
        rule = rules.edit(place, rule_id, version=forms.version_from(request.POST), **draft.terms)
        return done(request, f"The rule is saved.{_status_note(rule)}", to=request.path)
    # An owner's people may read the installation's rules that bind them.
    shared = Rule.objects.filter(owner=None, pk=rule_id).first()
    rule = shared or rules.get(place, rule_id)
    return _editor(
        request,
        place,
        rule,
        borrowed=isinstance(place, Scope) and shared,
        covering=on_memory.covering(rule),
        is_on_memory=any(map(rule.matcher().matches_action, FACT_ACTIONS)),
        versions=paged(rule.versions.all(), order="-version", cursor=request.GET.get("cursor"), limit=SHOWN),
    )


def switch(request: Request, place: rules.Place, rule_id: str) -> HttpResponse:
    to = request.POST.get("to")
    version = forms.version_from(request.POST)
    if to == "revoked":
        rules.revoke(place, rule_id, version=version)
        return done(request, "The rule is revoked.")
    if to == "disabled":
        rules.edit(place, rule_id, version=version, enabled=False)
        return done(request, "The rule is disabled.")
    if to == "enabled":
        rule = rules.edit(place, rule_id, version=version, enabled=True)
        return done(request, f"The rule is enabled.{_status_note(rule)}")
    if to == "by_line":
        rule = rules.review(place, rule_id, version=version, by_line=True)
        return done(
            request, f"The rule now takes each line as a value, without stray spaces.{_status_note(rule)}"
        )
    if to == "exact":
        rules.review(place, rule_id, version=version, by_line=False)
        return done(request, "The rule stays as it is.")
    raise Invalid("A rule can be enabled, disabled or revoked.")


def tester(request: Request, scope: Scope) -> HttpResponse:
    """The form is posted although it changes nothing, to keep arguments out of URLs and logs."""
    given = {name: request.POST.get(name, "") for name in ("action", "arguments", "session", "agent")}
    if request.method != "POST":
        return _render(request, scope, "tester.html", given=given)
    call = Call(
        lines.trimmed(given["action"]),
        forms.arguments_from(given["arguments"]),
        wording.unquoted(given["session"]),
        wording.unquoted(given["agent"]),
    )
    tried = dry_run(scope, call)
    return _render(
        request,
        scope,
        "tester.html",
        given=given,
        tried=tried,
        is_rewritten=tried.call != call,
        checks=analysis.explain(scope, tried.call, tried.verdict),
    )
