"""The tests that a condition can make of a value.

In an allow a test is `strict`: it must hold for every reading of the value. In an ask or a deny, one reading is
enough. Each test also names the `keys` to index it under and the `probes` to look up for a value, so that a
rulebook need not try every rule. Tests of one `shape` have the same probes.
"""

import shlex
from collections.abc import Hashable, Iterable, Iterator
from typing import Any

from memoryhub.approvals.matching import commands, paths, patterns
from memoryhub.approvals.matching.shell import MAX_LINE_LENGTH, parse
from memoryhub.approvals.matching.values import Truth, canonical, json_type
from memoryhub.normalize import fold_case


class Op:
    keys: Iterable[Hashable] = ("",)
    shape: Hashable = None
    json_types: frozenset[type] = frozenset({str})
    """The JSON types that the test can judge. For any other its result is unknown."""

    def __init__(self, value: object, *, strict: bool, caseless: bool = False) -> None:
        self.strict = strict
        self.caseless = caseless
        self.prepare(value)

    def prepare(self, value: object) -> None:
        """Take in the rule's value, or raise ValueError."""
        raise NotImplementedError

    def test(self, value: Any) -> Truth:
        raise NotImplementedError

    def probes(self, value: Any) -> Iterable[Hashable] | None:
        """Return the keys of the tests that the value could pass or, unless strict, leave unknown. None means all."""
        return None

    def is_small_enough(self, values: list[object]) -> bool:
        return True

    def items(self, value: object) -> Iterator[object]:
        """A list is tested item by item."""
        if isinstance(value, list) and list not in self.json_types:
            if self.strict and not value:
                yield value
            for item in value:
                yield from self.items(item)
        else:
            yield value


def _text(value: object) -> str:
    if not isinstance(value, str) or not value.strip():
        raise ValueError("The value must be a string that is not blank.")
    if len(value) > patterns.MAX_PATTERN_LENGTH:
        raise ValueError(f"The value is longer than {patterns.MAX_PATTERN_LENGTH} characters.")
    return value


class OneOf(Op):
    def prepare(self, value: object) -> None:
        if not isinstance(value, list) or not value:
            raise ValueError("The value must be a list that is not empty.")
        self.keys = frozenset(map(self.key, value))
        self.shape = self.json_types = frozenset(map(json_type, value))

    def key(self, value: object) -> str:
        return canonical(fold_case(value) if self.caseless and isinstance(value, str) else value)

    def test(self, value: Any) -> Truth:
        return Truth.of(self.key(value) in self.keys)

    def probes(self, value: Any) -> Iterable[Hashable]:
        return [self.key(value)]


class Equals(OneOf):
    def prepare(self, value: object) -> None:
        super().prepare([value])


class AtMost(Op):
    json_types = frozenset({float})

    def prepare(self, value: object) -> None:
        if not isinstance(value, int | float) or isinstance(value, bool):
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

    def prepare(self, value: object) -> None:
        pattern = self.source(_text(value))
        if self.caseless:
            pattern = f"(?i){pattern}"
        self.keys = [pattern]
        # A line break neither carries a second line past an allow's `.*` nor hides anything from a deny's.
        self.pattern = patterns.compile_regex(pattern, across_lines=not self.strict)

    def test(self, value: Any) -> Truth:
        return Truth.of(self.pattern.fullmatch(value))


class Glob(Regex):
    def source(self, text: str) -> str:
        return patterns.glob_to_regex(text)


class PathUnder(Op):
    def prepare(self, value: object) -> None:
        self.folder = paths.normalise(_text(value))
        if self.folder.escapes:
            raise ValueError("The folder must not lead upwards with `..`.")
        self.shape = self.folder.anchor
        self.keys = [tuple(map(paths.fold, self.folder.segments))]

    def test(self, value: Any) -> Truth:
        if not value.strip() or "\0" in value:
            return Truth.UNKNOWN
        results = [paths.under(path, self.folder) for path in paths.readings(value)]
        return min(results) if self.strict else max(results)

    def probes(self, value: Any) -> Iterable[Hashable] | None:
        readings = paths.readings(value)
        if not value.strip() or "\0" in value or len(value) > patterns.MAX_PATTERN_LENGTH:
            return None
        if any(path.anchor != self.folder.anchor or path.escapes for path in readings):
            return () if self.strict else None
        folded = [tuple(map(paths.fold, path.segments)) for path in readings]
        return [segments[:length] for segments in folded for length in range(len(segments) + 1)]


class CommandPrefix(Op):
    KEY_WORDS = 4

    def prepare(self, value: object) -> None:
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

    def is_small_enough(self, values: list[object]) -> bool:
        return sum(len(value) for value in values if isinstance(value, str)) <= MAX_LINE_LENGTH

    def items(self, value: object) -> Iterator[object]:
        yield from super().items(value)
        # Some tools take a list for the words of one command.
        if not self.strict and isinstance(value, list) and all(isinstance(item, str) for item in value):
            yield shlex.join(value)

    def test(self, value: Any) -> Truth:
        if self.strict:
            return commands.covers(self.prefixes, value)
        return commands.runs(self.prefixes, value)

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
