"""Filters for `{% load approvals %}`."""

from django import template

from memoryhub.approvals import deciding
from memoryhub.approvals.models import Approval, Rule
from memoryhub.approvals.presets import Preset
from memoryhub.web.rules import forms, wording

register = template.Library()
for _filter in (
    wording.as_typed,
    wording.brief,
    wording.condition,
    wording.revealed,
    wording.shown,
    wording.typed,
):
    register.filter(_filter)
register.filter("preset_title", wording.title)


@register.filter
def plain_name(action: str) -> str:
    return wording.ACTIONS.get(action, "")


@register.filter
def pairs(arguments: dict[str, object]) -> list[tuple[str, object]]:
    """In a template `.items` would find an argument of that name, and hide the others."""
    return list(arguments.items())


@register.filter
def essential_arguments(approval: Approval) -> list[str]:
    return list(deciding.essential_arguments(approval.call_as_asked))


@register.filter
def tone(outcome: str) -> str:
    return {"allow": "good", "deny": "bad"}.get(outcome, "warn")


@register.filter
def form_rows(preset: Preset) -> list[dict[str, str]]:
    return forms.rows_of(Rule(**preset.terms))
