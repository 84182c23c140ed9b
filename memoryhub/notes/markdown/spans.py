"""The lines that each top-level element of a note takes, as markdown-it-py finds them."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock, html_block

from memoryhub.notes.markdown.lines import (
    BULLET,
    ends_with_colon,
    indent,
    is_label,
    is_sentence,
    with_markers,
)

# A long file is parsed this many lines at a time, since tokens take far more memory than text.
WINDOW = 5000


class Element(Enum):
    HEADING = auto()
    PARAGRAPH = auto()
    # A top-level list item, with all that is nested in it.
    ITEM = auto()
    # Code, a table or a quotation.
    VERBATIM = auto()
    COMMENT = auto()
    RULE = auto()


_ELEMENTS = {
    "heading_open": Element.HEADING,
    "paragraph_open": Element.PARAGRAPH,
    "fence": Element.VERBATIM,
    "code_block": Element.VERBATIM,
    "table_open": Element.VERBATIM,
    "blockquote_open": Element.VERBATIM,
    "html_block": Element.COMMENT,
    "hr": Element.RULE,
}


@dataclass
class Span:
    element: Element
    # The index of its first line, and of the line after its last.
    start: int
    end: int
    # A heading's level.
    level: int = 0


def _comment(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """Only comments count as HTML. A tag such as <rules> would swallow the headings and lists below it."""
    is_comment = state.src.startswith("<!--", state.bMarks[start] + state.tShift[start])
    return is_comment and html_block(state, start, end, silent)


def _forced_break(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """This rule makes no block. It only answers when the parser asks whether a line ends a paragraph."""
    return silent and start + state.env["offset"] in state.env["breaks"]


def _parser() -> MarkdownIt:
    parser = MarkdownIt("commonmark").enable("table").disable(["reference", "inline", "text_join"])
    parser.block.ruler.at("html_block", _comment, {"alt": ["paragraph", "blockquote"]})
    parser.block.ruler.before("table", "forced_break", _forced_break, {"alt": ["paragraph", "blockquote"]})
    # The parser builds its lists of rules at their first use, which is not safe while other threads parse.
    parser.parse("")
    parser.block.ruler.getRules("")
    return parser


_PARSER = _parser()


def spans(lines: Sequence[str], breaks: Collection[int] = ()) -> Iterator[Span]:
    """The elements of these lines, in order. A paragraph also ends before each line whose index is in `breaks`."""
    plain = _as_commonmark(lines)
    all_breaks = {*breaks, *_label_breaks(plain)}
    offset, size = 0, WINDOW
    while offset < len(plain):
        found = list(_parse(plain, offset, size, all_breaks))
        if offset + size >= len(plain):
            offset = len(plain)
        elif len(found) > 1:
            # The last element may go on past the window, so the next window starts with it.
            offset = found.pop().start
        else:
            size *= 2
            continue
        for span in found:
            yield from _tidied(span, lines)


def _parse(lines: list[str], offset: int, size: int, breaks: set[int]) -> Iterator[Span]:
    source = "".join(f"{line}\n" for line in lines[offset : offset + size])
    for token in _PARSER.parse(source, {"offset": offset, "breaks": breaks}):
        if token.map is None:
            continue
        start, end = (offset + index for index in token.map)
        if token.type == "list_item_open" and token.level == 1:
            yield Span(Element.ITEM, start, end)
        elif token.type == "heading_open" and token.level == 0:
            yield Span(Element.HEADING, start, end, level=int(token.tag[1]))
        elif token.type in _ELEMENTS and token.level == 0:
            yield Span(_ELEMENTS[token.type], start, end)


def _tidied(span: Span, lines: Sequence[str]) -> Iterator[Span]:
    while span.end > span.start + 1 and not lines[span.end - 1].strip():
        span.end -= 1
    is_underlined = span.element == Element.HEADING and span.end - span.start > 1
    if is_underlined and (span.end - span.start > 2 or is_sentence(lines[span.start])):
        # People draw a rule right below a paragraph without meaning to make it a heading.
        yield Span(Element.PARAGRAPH, span.start, span.end - 1)
        yield Span(Element.RULE, span.end - 1, span.end)
    else:
        yield span


def _as_commonmark(lines: Sequence[str]) -> list[str]:
    """A copy for the parser, in which bullets such as • are list markers and a year is none."""
    plain = []
    for _, line, bullet in with_markers(enumerate(line.rstrip().replace("\u00a0", " ") for line in lines)):
        margin = line[: indent(line)]
        if bullet is None and BULLET.match(line):
            line = f"{margin}x{line.lstrip()}"
        elif bullet and bullet["marker"][0] not in "-*+0123456789":
            line = f"{margin}- {line[bullet.end() :]}"
        plain.append(line)
    return plain


def _label_breaks(lines: list[str]) -> Iterator[int]:
    """A label or a lead-in often follows other text with no blank line. CommonMark would make it part of that."""
    for index, line in enumerate(lines):
        if not line or indent(line):
            continue
        before = lines[index - 1] if index else ""
        after = lines[index + 1] if index + 1 < len(lines) else ""
        starts_afresh = (
            not before or is_sentence(before) or (bool(BULLET.match(before)) and not line[0].islower())
        )
        if is_label(line) and (starts_afresh or BULLET.match(after)):
            yield index
            if not after[:1].islower():
                yield index + 1
        elif ends_with_colon(line) and BULLET.match(after) and not indent(after) and starts_afresh:
            yield index
        elif BULLET.match(line) and ends_with_colon(before):
            # CommonMark lets a list interrupt a paragraph only if it starts at 1.
            yield index
