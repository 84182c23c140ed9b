"""The facts of one topic that is written in Markdown."""

from collections.abc import Iterator

from memoryhub.exchange.items import Skipped
from memoryhub.notes.markdown.blocks import Block, Kind
from memoryhub.notes.markdown.spans import Element

COMMENT = "A comment is not a fact."
EMPTY_HEADING = (
    "This was taken for a heading, but no fact is below it. If it is one, make it an item of a list."
)


def facts_in(blocks: Iterator[Block], place: str) -> Iterator[Block | Skipped]:
    """The blocks that are facts, and a line of the report for any other words. A line's number follows `place`."""
    # This is the last heading, until something stands below it.
    bare: Block | None = None
    for block in blocks:
        ends_the_heading = block.kind == Kind.END or (
            block.kind == Kind.HEADING and bare is not None and block.level <= bare.level
        )
        if bare and ends_the_heading:
            yield Skipped(f"{place}{bare.line}", EMPTY_HEADING, bare.text)
        if block.kind == Kind.HEADING:
            bare = block
        elif block.kind == Kind.FACT and block.element == Element.COMMENT:
            yield Skipped(f"{place}{block.line}", COMMENT, block.text)
        elif block.kind == Kind.FACT:
            bare = None
            yield block
