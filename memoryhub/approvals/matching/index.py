"""Finds the few rules that could match a call, so that a verdict's cost does not grow with the others.

Rules are filed by session and agent, then by action, then under one of their conditions. The index only ever
narrows the search: each rule that it finds is still tested in full.
"""

from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator
from functools import cached_property
from itertools import product
from typing import Any, cast

from memoryhub.approvals.matching.ops import AtLeast, AtMost, Regex
from memoryhub.approvals.matching.patterns import PatternSet, glob_to_regex
from memoryhub.approvals.matching.rules import Call, Condition, Matcher, names_of
from memoryhub.approvals.matching.values import json_type


class _SameTest:
    """Rules that make the same kind of test of the same argument."""

    def __init__(self, sample: Condition) -> None:
        self.sample = sample
        self.rules: list[Matcher] = []
        self.by_key: dict[Hashable, list[Matcher]] = defaultdict(list)

    def add(self, rule: Matcher, condition: Condition) -> None:
        self.rules.append(rule)
        for key in condition.op.keys:
            self.by_key[key].append(rule)

    @cached_property
    def patterns(self) -> PatternSet:
        return PatternSet(map(str, self.by_key), across_lines=not self.sample.op.strict)

    @cached_property
    def limits(self) -> list[float]:
        return sorted(cast(Iterable[float], self.by_key))

    def probes(self, value: Any) -> Iterable[Hashable] | None:
        op = self.sample.op
        if json_type(value) not in op.json_types:
            return () if op.strict else None
        if isinstance(op, Regex):
            return self.patterns.matching(value)
        if isinstance(op, AtLeast):
            return self.limits[: bisect_right(self.limits, value)]
        if isinstance(op, AtMost):
            return self.limits[bisect_left(self.limits, value) :]
        return op.probes(value)

    def candidates(self, call: Call) -> Iterator[Matcher]:
        op = self.sample.op
        if len(self.rules) == 1:
            yield from self.rules
            return
        values = self.sample.values(call.arguments)
        if op.strict:
            # An allow must hold for every value, so the first one tells enough.
            values = values[:1]
        for value in values:
            probes = self.probes(value)
            if probes is None:
                yield from self.rules
                return
            for probe in probes:
                yield from self.by_key.get(probe, ())


class _SameAction:
    """The rules of one action pattern."""

    def __init__(self, rules: list[Matcher]) -> None:
        self.unconditional = [rule for rule in rules if not rule.conditions]
        self.by_test: dict[object, _SameTest] = {}
        uses_of_key = Counter((c.path, key) for rule in rules for c in rule.conditions for key in c.op.keys)
        for rule in rules:
            if rule.conditions:
                rarest = min(
                    rule.conditions, key=lambda c: min(uses_of_key[c.path, key] for key in c.op.keys)
                )
                label = (rarest.path, type(rarest.op), rarest.op.strict, rarest.op.shape)
                self.by_test.setdefault(label, _SameTest(rarest)).add(rule, rarest)

    def candidates(self, call: Call) -> Iterator[Matcher]:
        yield from self.unconditional
        for group in self.by_test.values():
            yield from group.candidates(call)


class _SameCaller:
    """The rules of one session and agent."""

    def __init__(self, rules: list[Matcher]) -> None:
        exact: dict[str, list[Matcher]] = defaultdict(list)
        globbed: dict[str, list[Matcher]] = defaultdict(list)
        for rule in rules:
            if rule.pattern:
                globbed[glob_to_regex(rule.action)].append(rule)
            else:
                exact[rule.action].append(rule)
        self.exact = {action: _SameAction(group) for action, group in exact.items()}
        self.globbed = {pattern: _SameAction(group) for pattern, group in globbed.items()}
        self.patterns = PatternSet(globbed, across_lines=True) if globbed else None

    def candidates(self, call: Call) -> Iterator[Matcher]:
        for name in names_of(call.action):
            yield from self._candidates_named(name, call)

    def _candidates_named(self, name: str, call: Call) -> Iterator[Matcher]:
        if name in self.exact:
            yield from self.exact[name].candidates(call)
        if self.patterns:
            found = self.patterns.matching(name)
            if found is None:
                found = list(self.globbed)
            for pattern in found:
                yield from self.globbed[pattern].candidates(call)


class Index:
    def __init__(self, rules: Iterable[Matcher]) -> None:
        groups = defaultdict(list)
        for rule in rules:
            groups[rule.session, rule.agent].append(rule)
        self.size = sum(map(len, groups.values()))
        self._by_caller = {caller: _SameCaller(group) for caller, group in groups.items()}

    def candidates(self, call: Call) -> set[Matcher]:
        callers = self._by_caller.keys() & product(("", call.session), ("", call.agent))
        return {rule for caller in callers for rule in self._by_caller[caller].candidates(call)}
