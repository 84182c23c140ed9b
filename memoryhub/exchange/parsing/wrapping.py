"""In text with one fact a line, telling a new fact from the rest of a sentence that was wrapped."""

import re
from collections.abc import Sequence
from itertools import groupby

from memoryhub.exchange.parsing import dates
from memoryhub.notes.markdown.lines import (
    BULLET,
    ends_with_colon,
    indent,
    is_explanation,
    is_sentence,
    is_statement,
)

# Editors and mail programs wrap at this many bytes or more.
WRAP_WIDTH = 55
# No fact ends with one of these, so the next line must be the rest of it.
_UNFINISHED = re.compile(
    r"([,;(，、/&–—-]|\b(e\.g|i\.e|vs)\.|\b(an|the|and|or|but|not|never|always|only|must|should|of|to|with|from|for"
    r"|than|that|unless|except|because|if|when|is|are|be|its|their|your|my))$"
)
# After a long line that is unfinished, a line that starts with one of these is the rest of it.
_NO_FACT_STARTS = "(`*→=+&"
_LABELLED = re.compile(r"\*\*[^*]{1,40}(:\*\*|\*\*:)")
_TABLE_RULE = re.compile(r"[\s|:]*-[\s|:-]*")


def fact_starts(lines: Sequence[str]) -> set[int]:
    """The indexes of the lines that start a fact although no blank line stands above them."""
    starts = set()
    for is_filled, group in groupby(range(len(lines)), lambda index: bool(lines[index].strip())):
        if not is_filled:
            continue
        first, *later = group
        start = first
        in_a_table = False
        for index in later:
            line = lines[index]
            in_a_table = "|" in line and (in_a_table or bool(_TABLE_RULE.fullmatch(line)))
            is_deeper = indent(line) > indent(lines[start])
            if not (is_deeper or in_a_table) and not _continues(lines, start, index, last=later[-1]):
                starts.add(index)
                start = index
    return starts


def _continues(lines: Sequence[str], start: int, index: int, *, last: int) -> bool:
    """Whether the line at `index` goes on with the fact that began at `start`."""
    above, line = lines[index - 1].rstrip(), lines[index].strip()
    if BULLET.match(line) or dates.split(line).text != line:
        return False
    if _UNFINISHED.search(above):
        return True
    if is_explanation(above) and ends_with_colon(above):
        return True
    if is_sentence(above) or _LABELLED.match(line):
        return False
    is_long = len(above.encode()) >= WRAP_WIDTH
    if above.count("(") > above.count(")") or (is_long and line[0] in _NO_FACT_STARTS):
        return True
    if above.endswith(":"):
        return is_long and line[0].islower()
    # A few lines ahead are enough to see whether the writer ends sentences with a full stop.
    ends_in_a_stop = any(map(is_sentence, lines[index : min(last, index + 8) + 1]))
    if line[0].islower() and line.split()[0].islower():
        opening = _without_marker(lines[start])
        is_a_lowercase_list = opening[:1].islower() and not ends_in_a_stop and not BULLET.match(lines[start])
        return not is_a_lowercase_list
    starts_a_statement = line[0].isupper() and is_statement(" ".join(line.split()[:1]).rstrip(".!?"))
    return is_long and ends_in_a_stop and not starts_a_statement


def _without_marker(line: str) -> str:
    bullet = BULLET.match(line)
    return line[bullet.end() :] if bullet else line.lstrip()
