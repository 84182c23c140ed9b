"""The rule form. In its text several lines are several values, and stray spaces are trimmed.

A value that has a line break or such spaces is shown, and can be typed, as a JSON string on one line.
"""

from datetime import timedelta
from typing import Any

from django import forms
from django.http import QueryDict
from django.utils import timezone

from memoryhub.approvals import deciding, lines, rules
from memoryhub.approvals.matching.rules import Call, ConditionTerms
from memoryhub.approvals.models import Effect, Rule
from memoryhub.core import limits
from memoryhub.core.errors import Invalid
from memoryhub.web.replies import cleaned
from memoryhub.web.rules import wording

DURATIONS = {
    "for good": None,
    "for an hour": timedelta(hours=1),
    "for a day": timedelta(days=1),
    "for a week": timedelta(days=7),
    "for 30 days": timedelta(days=30),
}


def whole_number(label: str, lowest: int, highest: int, *, required: bool = True) -> forms.IntegerField:
    message = f"Give a whole number from {lowest:,} to {highest:,}."
    return forms.IntegerField(
        label=label,
        required=required,
        min_value=lowest,
        max_value=highest,
        error_messages=dict.fromkeys(("required", "invalid", "min_value", "max_value"), message),
    )


def version_from(data: QueryDict) -> int:
    text = data.get("version", "")
    if not (text.isdecimal() and len(text) < 10):
        raise Invalid("This form is out of date. Load the page again.")
    return int(text)


class RuleForm(forms.Form):
    action = forms.CharField(error_messages={"required": "Name a tool, or give a pattern."})
    effect = forms.ChoiceField(choices=Effect)
    session = forms.CharField(required=False)
    agent = forms.CharField(required=False)
    expires_at = forms.DateTimeField(required=False, label="Expires")
    max_uses = whole_number("Uses in all", 1, rules.MAX_USES, required=False)


def arguments_from(text: str) -> dict[str, Any]:
    arguments = limits.parse_json(text.strip() or "{}")
    if not isinstance(arguments, dict):
        raise Invalid('The arguments must be a JSON object, such as {"to": "ann@example.com"}.')
    return arguments


def _values_from(op: str, text: str) -> list[object]:
    typed_lines = lines.split(text)
    if op == "command_prefix":
        return ["\n".join(typed_lines)] if typed_lines else []
    if op in lines.PATTERN_OPS:
        return [wording.unquoted(line) for line in typed_lines]
    # A JSON object or list is one value, also when it is laid out over several lines.
    whole = lines.json_or_text(lines.trimmed(text))
    if isinstance(whole, dict | list):
        return [whole]
    return [lines.json_or_text(line) for line in typed_lines]


def _line_for(op: str, value: object) -> str:
    if op == "command_prefix":
        return str(value)
    if op in lines.PATTERN_OPS:
        return wording.as_typed(str(value))
    return wording.on_one_line(value)


def rows_of(rule: Rule) -> list[dict[str, str]]:
    rows = []
    for condition in rule.conditions:
        text = "\n".join(_line_for(condition["op"], value) for value in lines.values_of(condition))
        rows.append(condition | {"value": text})
    return rows


def _conditions_from(data: QueryDict) -> list[ConditionTerms]:
    columns = [data.getlist(name) for name in ("argument", "op", "value")]
    if len(set(map(len, columns))) > 1:
        raise Invalid("Each condition needs an argument, a test and a value.")
    conditions: list[ConditionTerms] = []
    for argument, op, text in zip(*columns, strict=True):
        argument = ".".join(map(lines.trimmed, argument.split(".")))
        values = _values_from(op, text)
        if values:
            conditions.append(lines.condition_with(argument, op, values))
        elif argument:
            raise Invalid(f"Condition {len(conditions) + 1} has no value. Give one, or remove the condition.")
    return conditions


def terms_from(data: QueryDict) -> dict[str, Any]:
    terms = cleaned(RuleForm(data))
    return terms | {
        "action": lines.trimmed(terms["action"]),
        "session": wording.unquoted(terms["session"]),
        "agent": wording.unquoted(terms["agent"]),
        "conditions": _conditions_from(data),
    }


def check_meaning(draft: Rule, stored: Rule, *, past_actions: set[str]) -> None:
    """Refuse what REST takes literally, but a person can hardly have meant. Unchanged parts are not judged so."""
    rules.validated(draft)
    if draft.expires_at and draft.expires_at <= timezone.now():
        # The form shows no fractions of a second.
        shown = stored.expires_at and stored.expires_at.replace(microsecond=0)
        if draft.expires_at != shown:
            raise Invalid("This rule could never match. The time at which it expires has passed.")
    if draft.action not in (stored.action, *past_actions) and ("|" in draft.action or "," in draft.action):
        raise Invalid("A rule names one action, or one pattern with “*”. Make a rule for each of these.")
    if draft.conditions == stored.conditions:
        rules.require_possible(draft)
        return
    rules.require_possible(draft, single_values=True)
    for number, condition in enumerate(draft.conditions, 1):
        if condition["op"] == "path_under" and any("*" in str(each) for each in lines.values_of(condition)):
            raise Invalid(f"Condition {number}: A folder is not a pattern, so leave out the “*”.")


def draft_like(call: Call, *, essential_only: bool) -> Rule:
    """Start a rule from a past call, with a condition for each argument wherever a condition can name them all."""
    names = list(deciding.essential_arguments(call) if essential_only else call.arguments)
    nameable = all(deciding.can_be_named(name) and name == lines.trimmed(name) for name in names)
    by_argument = nameable and 0 < len(names) <= rules.MAX_CONDITIONS
    remember = deciding.Remember("arguments", keep=names if by_argument else None)
    return Rule(effect=Effect.ALLOW, **deciding.terms_for(call, remember))
