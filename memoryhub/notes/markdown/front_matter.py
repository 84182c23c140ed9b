"""The fields between two rules at the top of a note. They are read by line, since they are often not valid YAML."""

import json
import re
from collections.abc import Sequence
from itertools import pairwise

from memoryhub.notes.markdown.lines import HEADING, indent

MAX_LINES = 200
_FIELD = re.compile(r"\s*([\w-]+):(?:\s+(.*))?")
_CLAUDE_CODE_FIELDS = {"name", "description", "type", "originSessionId", "metadata"}


def find(lines: Sequence[str]) -> range:
    """The indexes of its lines, with both rules. The range is empty if there is no front matter."""
    head = [line.rstrip() for line in lines[:MAX_LINES]]
    rules = [index for index, line in enumerate(head) if line == "---"]
    if len(rules) < 2:
        return range(0)
    opening, closing = rules[:2]
    inside = [line for line in head[opening + 1 : closing] if line and not line.startswith("#")]
    if not inside or not _FIELD.fullmatch(inside[0]):
        return range(0)
    above = [line for line in head[:opening] if line]
    # Below a title, only the usual fields tell front matter from a rule across the page.
    has_only_a_title = len(above) == 1 or all(map(HEADING.match, above))
    if above and not (has_only_a_title and _CLAUDE_CODE_FIELDS & fields(inside).keys()):
        return range(0)
    return range(opening, closing + 1)


def entries(lines: Sequence[str], whole: range) -> list[range]:
    """The front matter in pieces: each rule, and each top-level field with the lines that belong to it."""
    starts = [whole[0], whole[0] + 1]
    starts += [index for index in whole[2:-1] if name_of(lines[index])]
    starts += [whole[-1], whole.stop]
    return [range(start, end) for start, end in pairwise(starts)]


def name_of(entry: str) -> str:
    """The name of the top-level field that this text starts with, if it does."""
    match = _FIELD.fullmatch(entry.split("\n", 1)[0].rstrip())
    return match[1] if match and not indent(entry) else ""


def fields(lines: Sequence[str]) -> dict[str, str]:
    """The values by name, flat or nested. Of two fields with one name, the outer one counts."""
    found: list[tuple[int, str, list[str]]] = []
    for line in filter(None, map(str.rstrip, lines)):
        match = _FIELD.fullmatch(line)
        depth, _, values = found[-1] if found else (0, "", [])
        continues_a_value = bool(values) and indent(line) > depth
        if match and not continues_a_value:
            found.append((indent(line), match[1], [match[2]] if match[2] else []))
        elif line != "---":
            values.append(line.strip())
    innermost_first = sorted(found, key=lambda field: -field[0])
    return {name: _scalar(values) for _, name, values in innermost_first}


def written(name: str, value: str) -> str:
    """A field on one line, quoted only where YAML needs that."""
    if re.search(r"^\W|: | #|:$", value):
        value = json.dumps(value, ensure_ascii=False)
    return f"{name}: {value}"


def _scalar(values: list[str]) -> str:
    if values and re.fullmatch(r"[|>][+-]?", values[0]):
        values = values[1:]
    text = " ".join(values)
    if re.fullmatch(r'"(?:[^"\\]|\\.)*"', text):
        return re.sub(r'\\(["\\])', r"\1", text[1:-1])
    if re.fullmatch(r"'(?:[^']|'')*'", text):
        return text[1:-1].replace("''", "'")
    return text
