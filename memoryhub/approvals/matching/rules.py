"""One rule against one call, and several rules into a verdict."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import islice
from typing import Any, NamedTuple, TypedDict

from memoryhub.approvals.matching import patterns
from memoryhub.approvals.matching.ops import OPS
from memoryhub.approvals.matching.values import MISSING, WHOLE, Truth, find, json_type

ALLOW, ASK, DENY = "allow", "ask", "deny"
MAX_ITEMS = 1_000
PLAN = "plan.approve"
DELETE_TOPIC = "memory.delete_topic"
REPLACE = "memory.replace"
PROPOSAL_ACTIONS = ("memory.merge", "memory.rewrite")
RESERVED = (*PROPOSAL_ACTIONS, REPLACE, DELETE_TOPIC, PLAN)
# The write path asks about these. Only a pattern that starts with "fact." matches them.
FACT_WRITE, FACT_FORGET = "fact.write", "fact.forget"
FACT_ACTIONS = (FACT_WRITE, FACT_FORGET)
# These actions stand for a tool's call. An ask or a deny also matches them by that tool's name.
TOOL_OF_ACTION = {DELETE_TOPIC: "delete_memory_topic", PLAN: "mode_set"}


class ConditionTerms(TypedDict):
    """A condition as it is stored."""

    argument: str
    op: str
    value: object


@dataclass(frozen=True)
class Call:
    action: str
    arguments: dict[str, Any]
    session: str = ""
    agent: str = ""


def names_of(action: str) -> list[str]:
    """Return the names by which a rule might match this action."""
    return [action, TOOL_OF_ACTION[action]] if action in TOOL_OF_ACTION else [action]


class Condition:
    def __init__(self, *, argument: str, op: str, value: object, strict: bool) -> None:
        if op not in OPS:
            raise ValueError(f"The test must be one of {', '.join(OPS)}.")
        self.argument = argument
        self.path = () if argument == WHOLE else tuple(argument.split("."))
        if not all(self.path) or len(argument) > patterns.MAX_PATTERN_LENGTH:
            raise ValueError("Name an argument, such as “to” or “options.path”.")
        # Titles that differ in case name one topic, so no spelling may get past an ask or a deny.
        self.op = OPS[op](value, strict=strict, caseless=argument == "topic" and not strict)

    def values(self, arguments: dict[str, Any]) -> list[object]:
        """Return the values to test. Too many to look through count as a missing argument."""
        items = (item for found in find(arguments, self.path) for item in self.op.items(found))
        values = list(islice(items, MAX_ITEMS + 1))
        if len(values) > MAX_ITEMS or not self.op.is_small_enough(values):
            return [MISSING]
        return values

    def test(self, arguments: dict[str, Any]) -> Truth:
        op = self.op
        results = (
            op.test(item) if json_type(item) in op.json_types else Truth.UNKNOWN
            for item in self.values(arguments)
        )
        if op.strict:
            return min(results, default=Truth.UNKNOWN)
        return max(results, default=Truth.NO)


class Matcher:
    """A rule, compiled. Raises ValueError for one that makes no sense."""

    def __init__(
        self,
        *,
        id: str = "",
        version: int = 0,
        action: str,
        effect: str,
        conditions: Sequence[ConditionTerms] = (),
        session: str = "",
        agent: str = "",
        expires_at: datetime | None = None,
        max_uses: int | None = None,
    ) -> None:
        self.id = id
        self.version = version
        self.action = action
        self.effect = effect
        self.session = session
        self.agent = agent
        self.expires_at = expires_at
        self.max_uses = max_uses
        self.pattern = None
        if patterns.is_glob(action):
            self.pattern = patterns.compile_regex(patterns.glob_to_regex(action))
        self.conditions = []
        for number, condition in enumerate(conditions, 1):
            try:
                self.conditions.append(Condition(**condition, strict=effect == ALLOW))
            except ValueError as error:
                raise ValueError(f"Condition {number}: {error}") from None

    def matches_action(self, action: str) -> bool:
        if action in FACT_ACTIONS and not self.action.startswith("fact."):
            return False
        if self.effect != ALLOW:
            return any(map(self._matches_name, names_of(action)))
        # Retiring a fact on a model's word takes a rule that was written for just that.
        if action == REPLACE:
            return self.action == REPLACE
        if action in RESERVED and not self.action.startswith(("memory.", "plan.")):
            return False
        return self._matches_name(action)

    def _matches_name(self, name: str) -> bool:
        return bool(self.pattern.fullmatch(name)) if self.pattern else self.action == name

    def matches_caller(self, call: Call) -> bool:
        return self.session in ("", call.session) and self.agent in ("", call.agent)

    def test(self, call: Call) -> Truth:
        if not (self.matches_caller(call) and self.matches_action(call.action)):
            return Truth.NO
        return min((condition.test(call.arguments) for condition in self.conditions), default=Truth.YES)


class Match(NamedTuple):
    rule: Matcher
    effect: str
    uncertain: bool
    """The rule is an ask or a deny that might match. The effect is then to ask."""


def _rank(match: Match) -> tuple[int, bool, bool, int, bool, str]:
    # Among equals, spare a limited rule's uses, then credit the more specific one, then the older.
    rule = match.rule
    strength = (DENY, ASK, ALLOW).index(match.effect)
    return (
        strength,
        match.uncertain,
        rule.max_uses is not None,
        -len(rule.conditions),
        bool(rule.pattern),
        rule.id,
    )


def matches(rules: Iterable[Matcher], call: Call) -> list[Match]:
    """Return the rules that match a call or might, the deciding one first: deny beats ask, and ask beats allow."""
    found = []
    for rule in rules:
        truth = rule.test(call)
        if truth == Truth.YES:
            found.append(Match(rule, rule.effect, uncertain=False))
        elif truth == Truth.UNKNOWN and rule.effect != ALLOW:
            found.append(Match(rule, ASK, uncertain=True))
    return sorted(found, key=_rank)
