"""The tests that a condition can make of a value.

A test is `strict` in an allow, where it must be sure of everything, and not in an ask or a deny, where one
suspicion is enough. Each also names `keys` to file it under and the `probes` to look up for a value,
so that a rulebook need not try every rule. Tests of one `shape` have the same probes.
"""

import shlex
from collections.abc import Hashable, Iterable, Iterator
from typing import Any

from memoryhub.approvals.matching import commands, paths, patterns
from memoryhub.approvals.matching.shell import LONGEST_LINE, parse
from memoryhub.approvals.matching.values import Truth, canonical, kind
from memoryhub.normalize import fold_case


class Op:
    keys: Iterable[Hashable] = ("",)
    shape: Hashable = None
    kinds: frozenset[type] = frozenset({str})
    """The JSON types that it can judge. Any other is doubt."""

    def __init__(self, value: Any, *, strict: bool, caseless: bool = False) -> None:
        self.strict, self.caseless = strict, caseless
        self.prepare(value)

    def prepare(self, value: Any) -> None:
        """Take in the rule's value, or raise ValueError."""
        raise NotImplementedError

    def test(self, value: Any) -> Truth:
        raise NotImplementedError

    def probes(self, value: Any) -> Iterable[Hashable] | None:
        """The keys of the tests that the value could pass or, unless strict, leave in doubt. None: all."""
        return None

    def can_afford(self, values: list[Any]) -> bool:
        return True

    def items(self, value: Any) -> Iterator[Any]:
        """A list is tested item by item."""
        if isinstance(value, list) and list not in self.kinds:
            if self.strict and not value:
                yield value
            for item in value:
                yield from self.items(item)
        else:
            yield value


def _text(value: Any) -> str:
    if not isinstance(value, str) or not value.strip():
        raise ValueError("The value must be a string that is not blank.")
    if len(value) > patterns.LONGEST_PATTERN:
        raise ValueError(f"The value is longer than {patterns.LONGEST_PATTERN} characters.")
    return value


class OneOf(Op):
    def prepare(self, value: Any) -> None:
        if not isinstance(value, list) or not value:
            raise ValueError("The value must be a list that is not empty.")
        self.keys = frozenset(map(self.key, value))
        self.shape = self.kinds = frozenset(map(kind, value))

    def key(self, value: Any) -> str:
        return canonical(fold_case(value) if self.caseless and isinstance(value, str) else value)

    def test(self, value: Any) -> Truth:
        return Truth.of(self.key(value) in self.keys)

    def probes(self, value: Any) -> Iterable[Hashable]:
        return [self.key(value)]


class Equals(OneOf):
    def prepare(self, value: Any) -> None:
        super().prepare([value])


class AtMost(Op):
    kinds = frozenset({float})

    def prepare(self, value: Any) -> None:
        if kind(value) is not float:
            raise ValueError("The value must be a number.")
        self.limit = value
        self.keys = [value]

    def test(self, value: Any) -> Truth:
        return Truth.of(value <= self.limit)


class AtLeast(AtMost):
    def test(self, value: Any) -> Truth:
        return Truth.of(value >= self.limit)


class Regex(Op):
    def source(self, text: str) -> str:
        return text

    def prepare(self, value: Any) -> None:
        self.keys = [pattern := "(?i)" * self.caseless + self.source(_text(value))]
        # A line break neither carries a second line past an allow's `.*` nor hides anything from a deny's.
        self.pattern = patterns.compile_regex(pattern, across_lines=not self.strict)

    def test(self, value: Any) -> Truth:
        return Truth.of(self.pattern.fullmatch(value))


class Glob(Regex):
    def source(self, text: str) -> str:
        return patterns.glob_to_regex(text)


class PathUnder(Op):
    def prepare(self, value: Any) -> None:
        self.folder = paths.normalise(_text(value))
        if self.folder.escapes:
            raise ValueError("The folder must not lead upwards with `..`.")
        self.shape = self.folder.anchor
        self.keys = [tuple(map(paths.fold, self.folder.segments))]

    def test(self, value: Any) -> Truth:
        if not value.strip() or "\0" in value:
            return Truth.DOUBT
        return (min if self.strict else max)(paths.under(path, self.folder) for path in paths.readings(value))

    def probes(self, value: Any) -> Iterable[Hashable] | None:
        readings = paths.readings(value)
        if not value.strip() or "\0" in value or len(value) > patterns.LONGEST_PATTERN:
            return None
        if any(path.anchor != self.folder.anchor or path.escapes for path in readings):
            return () if self.strict else None
        folded = [tuple(map(paths.fold, path.segments)) for path in readings]
        return [segments[:length] for segments in folded for length in range(len(segments) + 1)]


class CommandPrefix(Op):
    KEY_WORDS = 4

    def prepare(self, value: Any) -> None:
        self.prefixes: list[commands.Prefix] = []
        for line in filter(str.strip, _text(value).split("\n")):
            script = parse(line)
            if not (script and script.plain and len(script.commands) == 1 and all(script.commands[0])):
                raise ValueError("Give the first words of a command, such as `git status`, with no wildcard.")
            self.prefixes.append(tuple(map(str, script.commands[0])))
        if self.strict:
            self.keys = {prefix[: self.KEY_WORDS] for prefix in self.prefixes}
        else:
            self.keys = {key for prefix in self.prefixes for key in commands.keys(prefix)}

    def can_afford(self, values: list[Any]) -> bool:
        return sum(len(value) for value in values if isinstance(value, str)) <= LONGEST_LINE

    def items(self, value: Any) -> Iterator[Any]:
        yield from super().items(value)
        # Some tools take a list for the words of one command.
        if not self.strict and isinstance(value, list) and all(isinstance(item, str) for item in value):
            yield shlex.join(value)

    def test(self, value: Any) -> Truth:
        return (commands.covers if self.strict else commands.runs)(self.prefixes, value)

    def probes(self, value: Any) -> Iterable[Hashable] | None:
        if self.strict:
            script = parse(value)
            first = script.commands[0] if script and script.commands else ()
            return [first[: length + 1] for length in range(self.KEY_WORDS)]
        return commands.probes(value)


OPS: dict[str, type[Op]] = {
    "equals": Equals,
    "one_of": OneOf,
    "glob": Glob,
    "regex": Regex,
    "at_most": AtMost,
    "at_least": AtLeast,
    "path_under": PathUnder,
    "command_prefix": CommandPrefix,
}
