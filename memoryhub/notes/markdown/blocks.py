"""A note as a list of blocks: its facts, the headings and lead-ins above them, and the rest of its layout.

Every character of the note is in exactly one block, so the blocks can be written out again byte for byte.
"""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from enum import StrEnum

from memoryhub.core import limits
from memoryhub.core.text import shorten
from memoryhub.normalize import collapse_spaces, fold_wording
from memoryhub.notes.markdown import front_matter
from memoryhub.notes.markdown.lines import (
    BULLET,
    ends_with_colon,
    indent,
    is_explanation,
    is_label,
    is_sentence,
    is_statement,
    split_lines,
    without_bold,
)
from memoryhub.notes.markdown.spans import Element, Span, spans

BYTE_ORDER_MARK = "\ufeff"
# A bold label ranks below every Markdown heading.
LABEL_LEVEL = 7
# A longer introduction makes one fact with its list, and is not repeated above each item.
LONGEST_LEAD_IN = 300
LONGEST_TITLE = 80

_POINTS_AHEAD = re.compile(r"\b(the following|these|as follows|below)\b", re.IGNORECASE)
_HEADING_MARKS = re.compile(r"(?P<opening>\s*#{1,6}\s*)(?P<words>.*?)(?:\s#+)?")
# An empty comment, or a tag on a line of its own. An opening tag that has text below it is part of that text.
_MARKUP_ONLY = re.compile(r"<!--\s*-->|(?:</?[\w:-]+\s*/?>\s*)+")
_OPENING_TAG = re.compile(r"<[\w:-]+>")


class Kind(StrEnum):
    FACT = "fact"
    # It is the section of all that follows, up to the next heading of its level.
    HEADING = "heading"
    # It is the section of the list below it.
    LEAD_IN = "lead_in"
    # A field of the front matter.
    FIELD = "field"
    # A rule, an empty bullet, or anything else that says nothing.
    FILLER = "filler"
    # These two hold the byte-order mark and the blank lines at the end.
    START = "start"
    END = "end"


@dataclass
class Spacing:
    """All that stands around a block's text in the file. It holds no words."""

    # The blank lines above the block.
    gap: str = ""
    # For each line of the text, its marker or indentation, and its trailing spaces with its line end.
    margins: list[str] = field(default_factory=lambda: [""])
    ends: list[str] = field(default_factory=lambda: ["\n"])

    def around(self, text: str) -> str:
        lines = zip(self.margins, text.split("\n"), self.ends, strict=True)
        return self.gap + "".join(margin + line + end for margin, line, end in lines)


@dataclass
class Block:
    kind: Kind
    text: str
    spacing: Spacing
    # The number of its first line, from 1.
    line: int
    element: Element | None = None
    level: int = 0
    # The heading or lead-in that it stands under.
    parent: "Block | None" = None

    @property
    def section(self) -> list[str]:
        if self.parent is None:
            return []
        return [*self.parent.section, heading_of(self.parent.text)]


def heading_of(text: str) -> str:
    """How a heading or a lead-in reads in a section."""
    return shorten(without_bold(collapse_spaces(text)), limits.HEADING)


def parse(content: str) -> list[Block]:
    blocks = []
    if content.startswith(BYTE_ORDER_MARK):
        blocks.append(Block(Kind.START, "", Spacing(margins=[BYTE_ORDER_MARK], ends=[""]), line=0))
    return blocks + list(parse_lines(split_lines(content.removeprefix(BYTE_ORDER_MARK))))


def parse_lines(lines: Sequence[str], *, breaks: Collection[int] | None = None) -> Iterator[Block]:
    """`breaks` is for text with one fact a line. It has the indexes of the lines that start a new one."""
    reader = _Reader(lines, one_fact_a_line=breaks is not None)
    head = front_matter.find(lines)
    yield from reader.blocks(list(spans(lines[: head.start])))
    if head:
        for entry in front_matter.entries(lines, head):
            yield reader.field(entry)
    body = [""] * head.stop + list(lines[head.stop :])
    yield from reader.blocks(list(spans(body, breaks or ())))
    yield reader.end()


class _Reader:
    """Goes through a note's elements once, and keeps track of the headings above the present one."""

    def __init__(self, lines: Sequence[str], *, one_fact_a_line: bool) -> None:
        self.lines = lines
        self.one_fact_a_line = one_fact_a_line
        # The index of the first line that is in no block yet.
        self.position = 0
        self.headings: list[Block] = []
        self.lead_in: Block | None = None

    def blocks(self, found: list[Span]) -> Iterator[Block]:
        groups = self._grouped([span for span in found if self._text([span])])
        for index, group in enumerate(groups):
            following = groups[index + 1][0] if index + 1 < len(groups) else None
            first = group[0]
            if first.element != Element.ITEM:
                self.lead_in = None
            if first.element == Element.HEADING:
                yield self._heading(group, first.level)
            elif first.element == Element.RULE or not self._says_something(group):
                yield self._block(Kind.FILLER, first.start, group[-1].end, first.element)
            elif following and self._is_lead_in(group, following):
                self.lead_in = self._block(Kind.LEAD_IN, first.start, group[-1].end, first.element)
                yield self.lead_in
            elif following and self._is_label(group, following):
                yield self._heading(group, LABEL_LEVEL)
            else:
                yield from self._facts(group)

    def field(self, entry: range) -> Block:
        text = "".join(self.lines[entry.start : entry.stop])
        kind = Kind.FILLER if text.strip() in ("", "---") else Kind.FIELD
        return self._block(kind, entry.start, entry.stop)

    def end(self) -> Block:
        gap = "".join(self.lines[self.position :])
        return Block(Kind.END, "", Spacing(gap, [""], [""]), line=len(self.lines) + 1)

    def _text(self, group: list[Span]) -> str:
        text = "".join(self.lines[group[0].start : group[-1].end]).strip()
        if group[0].element == Element.ITEM and (bullet := BULLET.match(text)):
            return text[bullet.end() :] or text
        return text

    def _says_something(self, group: list[Span]) -> bool:
        text = self._text(group)
        return bool(fold_wording(text)) and not BULLET.fullmatch(text) and not _MARKUP_ONLY.fullmatch(text)

    def _grouped(self, found: list[Span]) -> list[list[Span]]:
        """The elements that make one fact, or one lead-in, together."""
        groups: list[list[Span]] = []
        for span in found:
            if groups and self._belongs(span, groups[-1]):
                groups[-1].append(span)
            else:
                groups.append([span])
        return groups

    def _belongs(self, span: Span, group: list[Span]) -> bool:
        apart = (Element.HEADING, Element.RULE, Element.COMMENT)
        last = group[-1]
        if span.element in apart or last.element in apart:
            return False
        text, above = self._text([span]), self._text([last])
        if is_explanation(text):
            return self._says_something(group[:1]) and not is_label(above)
        if span.element == Element.ITEM:
            return self._list_belongs(group)
        introduces = ends_with_colon(above) or bool(_OPENING_TAG.fullmatch(above))
        if span.element == Element.VERBATIM:
            return introduces or (span.start == last.end and not is_label(above))
        if self.one_fact_a_line or is_label(text):
            return False
        return introduces and last.element == Element.PARAGRAPH

    def _list_belongs(self, group: list[Span]) -> bool:
        """A list is part of the fact above it if an explanation or a long introduction announces it."""
        if len(group) > 1 and group[-1].element == Element.ITEM:
            return not is_explanation(self._text(group[-1:]))
        above = self._text(group[-1:])
        if group[-1].element != Element.PARAGRAPH:
            return False
        if is_explanation(above):
            return ends_with_colon(above) or above.endswith("**")
        return ends_with_colon(above) and not self._could_lead_in(group)

    def _could_lead_in(self, group: list[Span]) -> bool:
        is_prose = all(span.element == Element.PARAGRAPH for span in group)
        return is_prose and len(self._text(group)) <= LONGEST_LEAD_IN

    def _is_lead_in(self, group: list[Span], following: Span) -> bool:
        if following.element != Element.ITEM or not self._could_lead_in(group):
            return False
        text = self._text(group)
        if ends_with_colon(text):
            return True
        if is_label(text) or len(text) > LONGEST_TITLE or "\n" in text:
            return False
        if is_sentence(text):
            return bool(_POINTS_AHEAD.search(text))
        return not is_statement(text) and ": " not in text

    def _is_label(self, group: list[Span], following: Span) -> bool:
        """A label counts as a heading only if something stands below it. Otherwise it is a fact in bold."""
        if group[0].element != Element.PARAGRAPH or following.element in (Element.HEADING, Element.RULE):
            return False
        text = self._text(group)
        below = self._text([following])
        if is_label(text):
            return not is_label(below) or ends_with_colon(below)
        # "Never do this:" can introduce labelled lists, or plain lines where each of those is a fact.
        introduces = len(group) == 1 and ends_with_colon(text) and len(text) <= LONGEST_LEAD_IN
        return introduces and (self.one_fact_a_line or (is_label(below) and ends_with_colon(below)))

    def _heading(self, group: list[Span], level: int) -> Block:
        start, end = group[0].start, group[-1].end
        if level == LABEL_LEVEL:
            block = self._block(Kind.HEADING, start, end, Element.PARAGRAPH)
        else:
            block = self._block(Kind.HEADING, start, start + 1, Element.HEADING)
            # The underline, if there is one, is only spacing.
            block.spacing.ends[0] += "".join(self.lines[start + 1 : end])
            self.position = end
            if end == start + 1 and (marks := _HEADING_MARKS.fullmatch(block.text)):
                block.spacing.margins[0] += marks["opening"]
                block.spacing.ends[0] = block.text[marks.end("words") :] + block.spacing.ends[0]
                block.text = marks["words"]
        if not fold_wording(heading_of(block.text)):
            block.kind = Kind.FILLER
            return block
        while self.headings and self.headings[-1].level >= level:
            self.headings.pop()
        block.level = level
        block.parent = self.headings[-1] if self.headings else None
        self.headings.append(block)
        return block

    def _facts(self, group: list[Span]) -> Iterator[Block]:
        """One fact, unless it is too long to store. It is then cut between lines."""
        element = group[0].element
        start, size = group[0].start, 0
        last_filled = start
        for index in range(start, group[-1].end):
            line = self.lines[index]
            if size and line.strip() and size + len(line) > limits.FACT:
                yield self._block(Kind.FACT, start, last_filled + 1, element)
                start, size, element = index, 0, Element.VERBATIM
            size += len(line)
            if line.strip():
                last_filled = index
        yield self._block(Kind.FACT, start, group[-1].end, element)

    def _block(self, kind: Kind, start: int, end: int, element: Element | None = None) -> Block:
        spacing = Spacing("".join(self.lines[self.position : start]), [], [])
        self.position = end
        first = self.lines[start].rstrip()
        bullet = BULLET.match(first) if element == Element.ITEM and kind == Kind.FACT else None
        depth = bullet.end() if bullet else indent(first)
        texts: list[str] = []
        for line in self.lines[start:end]:
            words = line.rstrip()
            margin = min(depth, indent(words)) if texts else depth
            if not any(texts) and words[margin:]:
                margin += indent(words[margin:])
            if texts == [""] and kind == Kind.FACT:
                # The item's marker is alone on its line, and a fact's text cannot start with a line break.
                spacing.margins[0] += spacing.ends.pop() + words[:margin]
                texts.pop()
            else:
                spacing.margins.append(words[:margin])
            texts.append(words[margin:])
            spacing.ends.append(line[len(words) :])
        parent = self.lead_in or (self.headings[-1] if self.headings else None)
        return Block(kind, "\n".join(texts), spacing, start + 1, element, parent=parent)
