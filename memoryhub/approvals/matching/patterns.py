"""Globs and regular expressions, on RE2 so that matching takes linear time."""

import re
from collections.abc import Iterable
from typing import Any

import re2

MAX_PATTERN_LENGTH = 1_000
GLOB_PART = re.compile(r"\[(!?+)(\]?+[^\]]*)\]|.", re.DOTALL)

# RE2 has no public name for a compiled pattern.
Pattern = Any


def is_glob(text: str) -> bool:
    return any(character in text for character in "*?[")


def escape_glob(text: str) -> str:
    return re.sub(r"[*?\[]", r"[\g<0>]", text)


def _translate(part: re.Match[str]) -> str:
    if part[2] is None:
        return {"*": ".*", "?": "."}.get(part[0]) or re2.escape(part[0])
    members = "".join(character if character == "-" else re2.escape(character) for character in part[2])
    return f"[{'^' if part[1] else ''}{members}]"


def glob_to_regex(glob: str) -> str:
    return f"(?s:{GLOB_PART.sub(_translate, glob)})"


def _options(*, across_lines: bool, memory: int) -> re2.Options:
    options = re2.Options()
    options.log_errors = False
    options.never_capture = True
    options.dot_nl = across_lines
    options.max_mem = memory
    return options


def compile_regex(pattern: str, *, across_lines: bool = False) -> Pattern:
    try:
        return re2.compile(pattern, _options(across_lines=across_lines, memory=1 << 20))
    except re2.error as error:
        reason = error.args[0].decode(errors="replace")
        raise ValueError(f"The pattern is not valid (RE2 syntax): {reason}") from None


def matches_nothing(pattern: Pattern) -> bool:
    """Recognise a pattern such as `a^b`. RE2 bounds the texts that could match, so one may be left to try."""
    try:
        lowest, highest = pattern.possiblematchrange(MAX_PATTERN_LENGTH)
    except re2.error:
        return False
    return lowest == highest and not pattern.fullmatch(lowest.decode(errors="replace"))


class PatternSet:
    """Many regular expressions, all tried in one pass over the text."""

    def __init__(self, patterns: Iterable[str], *, across_lines: bool) -> None:
        self.patterns = list(patterns)
        self._set = re2.Set.FullMatchSet(_options(across_lines=across_lines, memory=64 << 20))
        try:
            # RE2 reports running out of memory as no match. One pattern that always matches tells them apart.
            for pattern in [*self.patterns, "(?s:.*)"]:
                self._set.Add(pattern)
            self._set.Compile()
        except re2.error:
            self._set = None

    def matching(self, text: str) -> list[str] | None:
        """Return the patterns that match, or None if RE2 gave up and each has to be tried by itself."""
        found = self._set and self._set.Match(text)
        if not found:
            return None
        return [self.patterns[index] for index in found if index < len(self.patterns)]
