"""What can be told from single lines of a note."""

import re
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import islice

BULLET = re.compile(r"\s*(?P<marker>[-*+•‣◦▪●·–—−]|\(?(?P<count>\d{1,7})[.)])(?:\s+|$|(?<=[•‣◦▪●]))")
HEADING = re.compile(r"\s{0,3}(#{1,6})\s+(?=\S)")
FENCE = re.compile(r"\s*(`{3,}+|~{3,}+)[^`]*$")
RULE = re.compile(r"\s*(?:[-*_=] ?){3,}$")
# How far a list's numbers may jump, and how many lines ahead its second item is looked for.
JUMP = 5
AHEAD = 20

_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")
_BOLD = re.compile(r"(\*\*|__)(?P<words>(?:(?!\1).){1,120})\1(?P<colon> ?[:：])?")
_EXPLANATION = re.compile(
    r"[*_]{0,2}(why|how to apply|pourquoi|comment appliquer|warum|anwendung|por qué|cómo aplicar"
    r"|почему|как применять|为什么|如何应用)[*_]{0,2} ?([:：]|[.?][*_]{2}|[*_]{2})",
    re.IGNORECASE,
)
# Saved memories often leave out both the subject and the full stop, as in "Is vegetarian".
_STATEMENT = re.compile(
    r"(i|we|he|she|they|(the )?user|is|was|has|had|does|did|can|cannot|will|likes|loves|hates|dislikes|prefers|enjoys"
    r"|wants|needs|lives|works|uses|owns|speaks|plays|studies|drives|eats|drinks|avoids|runs|born|allergic)\b"
    r"|.*\b(is|are|was|were|has|have)\b",
    re.IGNORECASE,
)


def split_lines(text: str) -> list[str]:
    """The lines with their ends. Only CR and LF end a line in Markdown, unlike in `str.splitlines`."""
    return _LINE.findall(text)


def indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def dedented(line: str, depth: int) -> str:
    return line[min(depth, indent(line)) :]


def is_sentence(text: str) -> bool:
    return text.rstrip().rstrip("\"'”’)*_").endswith((".", "!", "?", "。", "！", "？"))


def is_statement(text: str) -> bool:
    """Whether the text claims something. A title only names something."""
    return is_sentence(text) or bool(_STATEMENT.match(text.strip("*_ ")))


def ends_with_colon(text: str) -> bool:
    return text.rstrip().rstrip("*_").endswith((":", "："))


def is_label(text: str) -> bool:
    """Whether the text is a few bold words that stand in for a heading."""
    return bool(_BOLD.fullmatch(text.strip())) and not is_sentence(text) and not is_explanation(text)


def is_explanation(text: str) -> bool:
    """Whether the text starts with "Why" or "How to apply", which Claude Code writes below a memory."""
    return bool(_EXPLANATION.match(text[:40].replace("\u00a0", " ")))


def without_bold(text: str) -> str:
    if bold := _BOLD.fullmatch(text):
        return bold["words"] + (bold["colon"] or "")
    return text


def with_markers(
    lines: Iterable[tuple[int, str]], *, listed: bool = False
) -> Iterator[tuple[int, str, re.Match[str] | None]]:
    """Each numbered line with its list marker. A number is one only where it counts: "2019. Moved" keeps its year.

    `listed` says that the lines are known to be a list, so that it may start at any small number.
    """
    rest = ((number, line, BULLET.match(line)) for number, line in lines)
    ahead = deque(islice(rest, AHEAD))
    highest = 0
    while ahead:
        ahead.extend(islice(rest, 1))
        number, line, bullet = ahead.popleft()
        if bullet and bullet["count"]:
            count = int(bullet["count"])
            later = (int(other["count"]) for *_, other in ahead if other and other["count"])
            starts_a_list = count <= 1 or (count < 1000 and (listed or next(later, 0) == count + 1))
            goes_on = highest > 0 and count <= highest + JUMP
            if starts_a_list or goes_on:
                highest = max(highest, count)
            else:
                bullet = None
        yield number, line, bullet
