"""Recognising rules that no call could match. What is reported is certain, but not every such rule is found."""

import re
from collections.abc import Iterator
from itertools import combinations, product

from django.utils.text import get_text_list

from memoryhub.approvals.matching import patterns
from memoryhub.approvals.matching.ops import AtLeast, AtMost, CommandPrefix, Glob, OneOf, Op, PathUnder, Regex
from memoryhub.approvals.matching.rules import (
    ALLOW,
    DELETE_TOPIC,
    FACT_ACTIONS,
    PLAN,
    PROPOSAL_ACTIONS,
    REPLACE,
    Condition,
    Matcher,
)
from memoryhub.approvals.matching.values import Truth, json_type

# Only memoryhub asks for these actions, so their arguments are known.
ARGUMENTS = {
    **dict.fromkeys(PROPOSAL_ACTIONS, ("topic", "author")),
    **dict.fromkeys((*FACT_ACTIONS, "fact.*"), ("topic", "text", "role")),
    DELETE_TOPIC: ("topic",),
    REPLACE: ("topic",),
    PLAN: ("mode", "plan"),
}
WILDCARD = re.compile(r"[*?\[\]]")


def reasons(rule: Matcher, *, single_values: bool = False) -> Iterator[str]:
    """Say why the rule can never match.

    An ask or a deny can meet two conditions with two items of a list. `single_values` leaves that aside.
    """
    if rule.agent != rule.agent.strip():
        yield "No agent's name starts or ends with a space."
    if rule.action in PROPOSAL_ACTIONS and (rule.session or rule.agent):
        yield "A proposal has no session or agent, so leave both empty."
    if rule.action == REPLACE and (rule.session or rule.agent):
        yield "An outdated fact has no session or agent, so leave both empty."
    numbered = list(enumerate(rule.conditions, 1))
    for number, condition in numbered:
        if reason := _why_never_holds(rule.action, condition):
            yield f"Condition {number}: {reason}"
    for (number, first), (other_number, second) in combinations(numbered, 2):
        if first.path != second.path:
            continue
        if _no_number_between(first.op, second.op) or _no_number_between(second.op, first.op):
            yield f"Conditions {number} and {other_number} leave no number between them."
        elif (single_values or rule.effect == ALLOW) and _exclude_each_other(first.op, second.op):
            yield (
                f"No value of “{first.argument}” meets both conditions {number} and {other_number}. "
                "To match either, give the values in one condition."
            )


def _why_never_holds(action: str, condition: Condition) -> str:
    op = condition.op
    if not condition.path and dict not in op.json_types:
        return "“$” stands for all the arguments, so it can only equal a JSON object."
    if condition.path and action in ARGUMENTS and condition.argument not in ARGUMENTS[action]:
        names = get_text_list(list(ARGUMENTS[action]), "and")
        return f"{action} has no argument “{condition.argument}”. It has {names}."
    if isinstance(op, Regex) and all(map(patterns.matches_nothing, op.patterns)):
        return "No text fits this pattern."
    return ""


def _no_number_between(lower: Op, upper: Op) -> bool:
    return isinstance(lower, AtLeast) and isinstance(upper, AtMost) and lower.limit > upper.limit


def _could_pass(op: Op, value: object) -> bool:
    if json_type(value) not in op.json_types:
        # A list is tested item by item.
        return isinstance(value, list)
    return op.test(value) == Truth.YES


def _exclude_each_other(first: Op, second: Op) -> bool:
    if isinstance(first, OneOf) or isinstance(second, OneOf):
        choices = [choice for op in (first, second) if isinstance(op, OneOf) for choice in op.choices]
        return not any(_could_pass(first, choice) and _could_pass(second, choice) for choice in choices)
    if first.json_types.isdisjoint(second.json_types):
        return True
    if isinstance(first, PathUnder) and isinstance(second, PathUnder):
        folders = first.texts + second.texts
        return not any(_could_pass(first, folder) and _could_pass(second, folder) for folder in folders)
    if isinstance(first, Glob) and isinstance(second, Glob) and not first.caseless:
        return not any(_globs_could_overlap(*pair) for pair in product(first.texts, second.texts))
    # An ask or a deny can meet two commands in one line, but an allow's prefixes must each cover them all.
    if isinstance(first, CommandPrefix) and isinstance(second, CommandPrefix) and first.strict:
        pairs = product(first.prefixes, second.prefixes)
        return not any(one[: len(other)] == other[: len(one)] for one, other in pairs)
    return False


def _globs_could_overlap(first: str, second: str) -> bool:
    """Compare the literal text before their first wildcards, and after their last."""
    one, other = WILDCARD.split(first), WILDCARD.split(second)
    starts_agree = one[0].startswith(other[0]) or other[0].startswith(one[0])
    ends_agree = one[-1].endswith(other[-1]) or other[-1].endswith(one[-1])
    return starts_agree and ends_agree
