"""One rule against one call, and several rules into a verdict."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import islice
from typing import Any, NamedTuple

from memoryhub.approvals.matching import patterns
from memoryhub.approvals.matching.ops import OPS
from memoryhub.approvals.matching.values import MISSING, WHOLE, Truth, find, kind

ALLOW, ASK, DENY = "allow", "ask", "deny"
MOST_ITEMS = 1_000
PLAN = "plan.approve"
RESERVED = ("memory.merge", "memory.rewrite", "memory.delete_topic", PLAN)


@dataclass(frozen=True)
class Call:
    action: str
    arguments: dict[str, Any]
    session: str = ""
    agent: str = ""


class Condition:
    def __init__(self, *, argument: str, op: str, value: Any, strict: bool) -> None:
        if op not in OPS:
            raise ValueError(f"The op must be one of {', '.join(OPS)}.")
        self.path = () if argument == WHOLE else tuple(argument.split("."))
        if not all(self.path) or len(argument) > patterns.LONGEST_PATTERN:
            raise ValueError("Name an argument, such as `to` or `options.path`.")
        # Titles that differ in case name one topic, so no spelling may get past an ask or a deny.
        self.op = OPS[op](value, strict=strict, caseless=argument == "topic" and not strict)

    def values(self, arguments: dict[str, Any]) -> list[Any]:
        """What to test. Too much to look through is as doubtful as nothing."""
        items = (item for found in find(arguments, self.path) for item in self.op.items(found))
        values = list(islice(items, MOST_ITEMS + 1))
        return values if len(values) <= MOST_ITEMS and self.op.can_afford(values) else [MISSING]

    def test(self, arguments: dict[str, Any]) -> Truth:
        op = self.op
        results = (
            op.test(item) if kind(item) in op.kinds else Truth.DOUBT for item in self.values(arguments)
        )
        return min(results, default=Truth.DOUBT) if op.strict else max(results, default=Truth.NO)


class Matcher:
    """A rule, compiled. Raises ValueError for one that makes no sense."""

    def __init__(
        self,
        *,
        id: Any = None,
        version: int = 0,
        action: str,
        effect: str,
        conditions: Sequence[Mapping[str, Any]] = (),
        session: str = "",
        agent: str = "",
        expires_at: datetime | None = None,
        max_uses: int | None = None,
    ) -> None:
        self.id, self.action, self.effect, self.session, self.agent = id, action, effect, session, agent
        self.version, self.expires_at, self.max_uses = version, expires_at, max_uses
        self.pattern = (
            patterns.compile_regex(patterns.glob_to_regex(action)) if patterns.is_glob(action) else None
        )
        self.conditions = []
        for number, condition in enumerate(conditions, 1):
            try:
                self.conditions.append(Condition(**condition, strict=effect == ALLOW))
            except ValueError as error:
                raise ValueError(f"Condition {number}: {error}") from None

    def names(self, action: str) -> bool:
        if action in RESERVED and self.effect == ALLOW and not self.action.startswith(("memory.", "plan.")):
            return False
        return bool(self.pattern.fullmatch(action)) if self.pattern else self.action == action

    def reaches(self, call: Call) -> bool:
        return self.session in ("", call.session) and self.agent in ("", call.agent)

    def test(self, call: Call) -> Truth:
        if not (self.reaches(call) and self.names(call.action)):
            return Truth.NO
        return min((condition.test(call.arguments) for condition in self.conditions), default=Truth.YES)


class Match(NamedTuple):
    rule: Matcher
    effect: str
    doubt: bool
    """An ask or a deny that might match. Its effect is to ask."""


def _rank(match: Match) -> tuple[Any, ...]:
    # Among equals, spare a limited rule's uses, then credit the more specific one, then the older.
    rule = match.rule
    strength = (DENY, ASK, ALLOW).index(match.effect)
    return (
        strength,
        match.doubt,
        rule.max_uses is not None,
        -len(rule.conditions),
        bool(rule.pattern),
        rule.id,
    )


def matches(rules: Iterable[Matcher], call: Call) -> list[Match]:
    """The rules that bear on a call, the deciding one first: deny beats ask, and ask beats allow."""
    found = []
    for rule in rules:
        truth = rule.test(call)
        if truth == Truth.YES:
            found.append(Match(rule, rule.effect, doubt=False))
        elif truth == Truth.DOUBT and rule.effect != ALLOW:
            found.append(Match(rule, ASK, doubt=True))
    return sorted(found, key=_rank)
