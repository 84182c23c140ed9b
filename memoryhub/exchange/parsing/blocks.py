"""Lines of notes, grouped into headings, list items and paragraphs.

Not a CommonMark parser: notes use markers and line breaks more freely than that allows, a fact keeps its
text as it was typed, and a file is never held whole.
"""

import re
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Literal

BULLET = re.compile(r"\s*(?P<marker>[-*+•‣◦▪●·–—−]|\(?(?P<count>\d{1,7})[.)])(?:\s+|$|(?<=[•‣◦▪●]))")
HEADING = re.compile(r"\s{0,3}(#{1,6})\s+(?=\S)")
FENCE = re.compile(r"\s*(`{3,}+|~{3,}+)[^`]*$")
RULE = re.compile(r"\s*(?:[-*_=] ?){3,}$")
# How far a list's numbers may jump, and how many lines ahead its second item is looked for.
JUMP, AHEAD = 5, 20
COMMENT = "A comment is not a fact."
SUBHEADING = "A heading within a topic is not kept. If the facts below it depend on it, say so in each."


@dataclass
class Block:
    kind: Literal["heading", "item", "paragraph", "code", "comment"]
    line: int
    lines: list[str]
    # A heading's level, or how far an item's text is indented.
    depth: int = 0
    # Whether a later line could as well be a note of its own.
    doubtful: bool = False

    @property
    def text(self) -> str:
        return "\n".join(self.lines).strip()


def indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def dedented(line: str, depth: int) -> str:
    return line[min(depth, indent(line)) :]


def marked(
    lines: Iterable[tuple[int, str]], *, listed: bool = False
) -> Iterator[tuple[int, str, re.Match[str] | None]]:
    """Each line with its list marker. A number is one only where it counts: "2019. Moved" keeps its year.

    `listed` says that the lines are known to be a list, so that it may start at any small number.
    """
    rest = ((number, line, BULLET.match(line)) for number, line in lines)
    ahead, highest = deque(islice(rest, AHEAD)), 0
    while ahead:
        ahead.extend(islice(rest, 1))
        number, line, bullet = ahead.popleft()
        if bullet and bullet["count"]:
            count = int(bullet["count"])
            later = (int(other["count"]) for *_, other in ahead if other and other["count"])
            starts = count <= 1 or (count < 1000 and (listed or next(later, 0) == count + 1))
            if starts or (highest and count <= highest + JUMP):
                highest = max(highest, count)
            else:
                bullet = None
        yield number, line, bullet


def blocks(lines: Iterable[tuple[int, str]], *, wrapped: bool) -> Iterator[Block]:
    """With `wrapped`, a plain line continues the block above it. Without, it must plainly belong to it."""
    block: Block | None = None
    closer, gap, margin = "", False, 0
    for number, line, bullet in marked(lines):
        if block and closer:
            block.lines.append(dedented(line, block.depth))
            closed = closer in line if closer == "-->" else line.strip().startswith(closer)
            closer = "" if closed else closer
            continue
        if not line:
            gap = True
            continue
        begun, deeper = _begun(number, line, bullet), indent(line) > margin
        if block and begun and _belongs(block, begun, gap=gap, deeper=deeper, wrapped=wrapped):
            block.lines += [""] * gap + [dedented(line, block.depth)]
        elif block and not gap and _underlines(block, line):
            block.kind, block.depth = "heading", 1 if "=" in line else 2
        else:
            yield from [block] if block else []
            block, margin = begun, indent(line)
        if fence := FENCE.match(line):
            closer = fence[1]
        elif block and block.kind == "comment" and "-->" not in line:
            closer = "-->"
        gap = False
    yield from [block] if block else []


def why_no_fact(block: Block, topic: str) -> str:
    """For a topic's body. A heading that only repeats the title loses nothing."""
    if block.kind == "heading":
        return (
            ""
            if re.findall(r"[^\W_]+", block.text.casefold()) == re.findall(r"[^\W_]+", topic.casefold())
            else SUBHEADING
        )
    return COMMENT if block.kind == "comment" else ""


def is_sentence(text: str) -> bool:
    return text.rstrip("\"'”’)*_").endswith((".", "!", "?", "。", "！", "？"))


def _underlines(block: Block, line: str) -> bool:
    alone = block.kind == "paragraph" and len(block.lines) == 1 and not is_sentence(block.lines[0])
    return alone and bool(re.fullmatch(r"={3,}|-{3,}", line))


def _belongs(block: Block, begun: Block, *, gap: bool, deeper: bool, wrapped: bool) -> bool:
    if block.kind not in ("item", "paragraph"):
        return False
    if block.kind == "item" and deeper:
        # Bullets under a label such as "Steps:" say nothing alone; others are facts of their own.
        return begun.kind != "item" or block.lines[0].rstrip("*").endswith(":")
    if begun.kind == "code":
        return block.lines[-1].rstrip("*").endswith(":")
    if gap or begun.kind != "paragraph":
        return False
    above, line = block.lines[-1], begun.lines[0]
    runs_on = block.kind == "item" and line[0].islower() and not is_sentence(above)
    return wrapped or deeper or runs_on or above[:1] == line[0] == "|"


def _begun(number: int, line: str, bullet: re.Match[str] | None) -> Block | None:
    if RULE.match(line):
        return None
    if heading := HEADING.match(line):
        return Block("heading", number, [re.sub(r"\s#+$", "", line[heading.end() :])], len(heading[1]))
    if bullet:
        return Block("item", number, [line[bullet.end() :]], bullet.end())
    if line.lstrip().startswith("<!--"):
        return Block("comment", number, [line])
    return Block("code" if FENCE.match(line) else "paragraph", number, [line.strip()])
