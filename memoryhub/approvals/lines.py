"""Several lines as several values.

The form of 0.1.0 stored several lines as one value, and kept stray spaces. Its rules are upgraded once, when the
database is migrated or an export is restored.
"""

import re
from typing import Protocol

from memoryhub.approvals.matching.rules import ALLOW, Condition, ConditionTerms
from memoryhub.approvals.matching.values import canonical
from memoryhub.core import limits
from memoryhub.core.errors import Invalid

PATTERN_OPS = ("glob", "regex", "path_under")
# Pasted text often brings these invisible characters along.
ZERO_WIDTH = "\u200b\u200e\u200f\u2060\ufeff"


def trimmed(text: str) -> str:
    while text != (shorter := text.strip().strip(ZERO_WIDTH)):
        text = shorter
    return text


def split(text: str) -> list[str]:
    """Return the lines that are not blank, trimmed."""
    return list(filter(None, map(trimmed, re.split(r"[\r\n]", text))))


def json_or_text(line: str) -> object:
    try:
        return limits.parse_json(line)
    except Invalid:
        return line


def condition_with(argument: str, op: str, values: list[object]) -> ConditionTerms:
    """Make the condition that holds for any of these values."""
    values = list({canonical(value): value for value in values}.values())
    if len(values) == 1 and op != "one_of":
        return ConditionTerms(argument=argument, op=op, value=values[0])
    return ConditionTerms(argument=argument, op="one_of" if op == "equals" else op, value=values)


def values_of(condition: ConditionTerms) -> list[object]:
    value = condition["value"]
    return value if isinstance(value, list) and condition["op"] != "equals" else [value]


def _is_valid(op: str, line: str) -> bool:
    try:
        Condition(argument="any", op=op, value=line, strict=False)
    except ValueError:
        return False
    return True


def _as_the_form_reads(op: str, value: object) -> list[object]:
    if not isinstance(value, str):
        return [value]
    lines = split(value)
    if op in PATTERN_OPS:
        # One line of a regular expression need not be valid by itself.
        return [line for line in lines if _is_valid(op, line)] or [value]
    if op in ("equals", "one_of") and len(lines) > 1:
        return [json_or_text(line) for line in lines]
    return [value]


def by_line(condition: ConditionTerms, *, keep_whole: bool = False) -> ConditionTerms:
    """Return the condition with each line of its values as a value."""
    op = condition["op"]
    stored = values_of(condition)
    values = [line for value in stored for line in _as_the_form_reads(op, value)]
    if values == stored:
        return condition
    return condition_with(condition["argument"], op, stored + values if keep_whole else values)


class StoredRule(Protocol):
    """A rule of today's model, or of a migration's."""

    effect: str
    status: str
    conditions: list[ConditionTerms]
    session: str
    agent: str
    needs_review: bool


def upgrade(rule: StoredRule) -> None:
    """Make an ask or a deny of 0.1.0 match what it may have meant too. An allow is only flagged for a person."""
    if rule.status == "revoked":
        return
    # A session's id can really have such spaces, and a rule names only one session, so a person must choose.
    rule.needs_review = rule.session != rule.session.strip()
    if rule.effect == ALLOW:
        ambiguous = any(by_line(condition) != condition for condition in rule.conditions)
        rule.needs_review |= ambiguous or rule.agent != rule.agent.strip()
    else:
        rule.conditions = [by_line(condition, keep_whole=True) for condition in rule.conditions]
        rule.agent = rule.agent.strip()
