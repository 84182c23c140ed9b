"""The tests that a condition can make of a value.

In an allow a test is `strict`: it must hold for every reading of the value. In an ask or a deny, one reading is
enough. Each test also names the `keys` to index it under and the `probes` to look up for a value, so that a
rulebook need not try every rule. Tests of one `shape` have the same probes.

A test takes a list of values too, and then holds for any one of them. There are two exceptions: `equals` compares
whole lists, and `command_prefix` takes lines, since a list could be meant as the words of one command.
"""

import shlex
from collections.abc import Hashable, Iterable, Iterator
from typing import Any

from memoryhub import sensitive
from memoryhub.approvals.matching import commands, paths, patterns
from memoryhub.approvals.matching.shell import MAX_LINE_LENGTH, parse
from memoryhub.approvals.matching.values import Truth, canonical, json_type
from memoryhub.normalize import fold_case

MAX_VALUES = 1_000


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


def _listed(value: object) -> list[object]:
    values = value if isinstance(value, list) else [value]
    if not 1 <= len(values) <= MAX_VALUES:
        raise ValueError(f"Give at least one value, and at most {MAX_VALUES:,}.")
    return values


def _text(value: object) -> str:
    if not isinstance(value, str) or not value.strip():
        raise ValueError("This test needs text that is not blank.")
    if len(value) > patterns.MAX_PATTERN_LENGTH:
        raise ValueError(f"A value is longer than {patterns.MAX_PATTERN_LENGTH:,} characters.")
    return value


def _texts(value: object) -> list[str]:
    return [_text(each) for each in _listed(value)]


def _number(value: object) -> float:
    if not isinstance(value, int | float) or isinstance(value, bool):
        raise ValueError("This test needs a number.")
    return value


class OneOf(Op):
    def prepare(self, value: object) -> None:
        if not isinstance(value, list) or not value:
            raise ValueError("This test needs a list of at least one value.")
        self.choices = value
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
        self.limit = max(map(_number, _listed(value)))
        self.keys = [self.limit]

    def test(self, value: Any) -> Truth:
        return Truth.of(value <= self.limit)


class AtLeast(Op):
    json_types = frozenset({float})

    def prepare(self, value: object) -> None:
        self.limit = min(map(_number, _listed(value)))
        self.keys = [self.limit]

    def test(self, value: Any) -> Truth:
        return Truth.of(value >= self.limit)


class Regex(Op):
    def source(self, text: str) -> str:
        return text

    def prepare(self, value: object) -> None:
        self.texts = _texts(value)
        flags = "(?i)" if self.caseless else ""
        self.keys = sources = [flags + self.source(text) for text in self.texts]
        # A line break neither carries a second line past an allow's `.*` nor hides anything from a deny's.
        self.patterns = [patterns.compile_regex(source, across_lines=not self.strict) for source in sources]

    def test(self, value: Any) -> Truth:
        return Truth.of(any(pattern.fullmatch(value) for pattern in self.patterns))


class Glob(Regex):
    def source(self, text: str) -> str:
        return patterns.glob_to_regex(text)


class PathUnder(Op):
    def prepare(self, value: object) -> None:
        self.texts = _texts(value)
        self.folders = [paths.normalise(text) for text in self.texts]
        if any(folder.escapes for folder in self.folders):
            raise ValueError("A folder must not lead upwards with “..”.")
        self.shape = self.anchors = frozenset(folder.anchor for folder in self.folders)
        self.keys = {tuple(map(paths.fold, folder.segments)) for folder in self.folders}

    def test(self, value: Any) -> Truth:
        if not value.strip() or "\0" in value:
            return Truth.UNKNOWN
        results = [
            max(paths.under(path, folder) for folder in self.folders) for path in paths.readings(value)
        ]
        return min(results) if self.strict else max(results)

    def probes(self, value: Any) -> Iterable[Hashable] | None:
        readings = paths.readings(value)
        if not value.strip() or "\0" in value or len(value) > patterns.MAX_PATTERN_LENGTH:
            return None
        if not self.strict and any(self.anchors != {path.anchor} or path.escapes for path in readings):
            return None
        folded = [tuple(map(paths.fold, path.segments)) for path in readings]
        return [segments[:length] for segments in folded for length in range(len(segments) + 1)]


class CommandPrefix(Op):
    KEY_WORDS = 4

    def prepare(self, value: object) -> None:
        if isinstance(value, list):
            raise ValueError("This test takes one text. Put several commands on separate lines.")
        self.prefixes: list[commands.Prefix] = []
        for line in filter(str.strip, _text(value).split("\n")):
            script = parse(line)
            if not (script and script.plain and len(script.commands) == 1 and all(script.commands[0])):
                raise ValueError("Give the first words of a command, such as “git status”, with no wildcard.")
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


class ContainsSensitive(Op):
    def prepare(self, value: object) -> None:
        names = [kind.value for kind in sensitive.Kind]
        kinds = [text.strip().lower().replace(" ", "_") for text in _texts(value)]
        if not set(kinds) <= set(names):
            raise ValueError(f"The kinds of sensitive data are {', '.join(names)}.")
        self.kinds = list(map(sensitive.Kind, kinds))

    def test(self, value: Any) -> Truth:
        return Truth.of(bool(sensitive.kinds_in(value, self.kinds)))


OPS: dict[str, type[Op]] = {
    "equals": Equals,
    "one_of": OneOf,
    "glob": Glob,
    "regex": Regex,
    "at_most": AtMost,
    "at_least": AtLeast,
    "path_under": PathUnder,
    "command_prefix": CommandPrefix,
    "contains_sensitive": ContainsSensitive,
}
