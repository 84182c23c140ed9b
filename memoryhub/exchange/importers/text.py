"""Text or Markdown with one fact a line, such as a chat assistant's saved memories, pasted."""

import re
from collections.abc import Iterator
from itertools import chain, islice, takewhile

from memoryhub.exchange.files import File
from memoryhub.exchange.importer import Importer
from memoryhub.exchange.items import DEFAULT_TOPIC, Item, Skipped, fact
from memoryhub.exchange.parsing import dates
from memoryhub.exchange.parsing.blocks import BULLET, COMMENT, FENCE, HEADING, Block, blocks, is_sentence

TITLE = "This line was taken for a title. If it is a fact, put it in the list below it."
NOTE = "This line was taken for a note. If it is a fact, make it an item of the list."
EMPTY = (
    "This line was taken for a heading, but no fact is below it. If it is one, make it an item of the list."
)
OUTSIDE = "This line is outside the code fence that holds the list."
# A label ranks below every Markdown heading.
LABEL_LEVEL = 7
_NOTE = re.compile(r"[(\[*_>\s]*(note( to self)?|todo|nb|p\.?s\.?)\s*:|//\s", re.IGNORECASE)
_LABEL = re.compile(r"(?:\*\*|__)([^*_]{1,80}?):?(?:\*\*|__):?|([^\n:.]{1,60}):")
_ABOUT_THE_FILE = re.compile(
    r"\b(memory|memories|export)\b[\W\d]*$|^(memories|exported)\b|\b(saved|stored) memor|\bmemory export"
    r"|^(here|this) (is|are)\b.*\b(remember|know) about you\b",
    re.IGNORECASE,
)


def read(file: File) -> Iterator[Item]:
    outside: list[Skipped] = []
    found = blocks(_unwrapped(file, outside) if _is_wrapped(file) else file.lines(), wrapped=False)
    first = list(islice(found, 30))
    titles = _titles(first)
    yield from (Skipped(f"{file}:{block.line}", TITLE) for block in first[:titles])
    topic, ref, listed = DEFAULT_TOPIC, file.name, any(map(_is_marked, first))
    # The last heading's level and place, until something stands below it.
    bare: tuple[int, str] | None = None
    for block in chain(first[titles:], found):
        place = f"{file}:{block.line}"
        if block.kind == "comment":
            yield Skipped(place, COMMENT)
        elif listed and block.kind == "paragraph" and _NOTE.match(block.text):
            yield Skipped(place, NOTE)
        elif heading := _heading(block):
            level = block.depth if block.kind == "heading" else LABEL_LEVEL
            yield from [Skipped(bare[1], EMPTY)] if bare and level <= bare[0] else []
            topic, bare = heading, (level, place)
        elif block.text:
            bare = None
            text, at, doubt = dates.split(block.text)
            yield from [Skipped(place, doubt)] if doubt else []
            yield fact(place, topic=topic, text=text, ref=ref, at=at)
    yield from [Skipped(bare[1], EMPTY)] if bare else []
    yield from outside


def _heading(block: Block) -> str:
    """A Markdown heading, or a line such as `**Work**` or `Work:`."""
    if block.kind == "paragraph" and (label := _LABEL.fullmatch(block.text)) and not is_sentence(block.text):
        return label[1] or label[2]
    return block.text.strip("*") if block.kind == "heading" else ""


def _is_marked(block: Block) -> bool:
    return block.kind == "item" or dates.split(block.text).text != block.text


def _titles(first: list[Block]) -> int:
    """How many of the first lines are a title: those that are shaped unlike the facts below them."""
    plain = list(takewhile(lambda block: block.kind == "paragraph" and not _is_marked(block), first))
    rest = [block for block in first[len(plain) :] if not _heading(block)]
    listed = bool(rest) and all(map(_is_marked, rest[:5]))
    # Up to three lines, set off by a blank row or by the list that begins.
    apart = [count for count in range(1, min(len(plain), len(first) - 1, 3) + 1) if _gap_after(first, count)]
    count = apart[0] if apart else len(plain) if listed and len(plain) <= 3 else 0
    count = count or int(len(first) > 1 and bool(plain) and bool(_ABOUT_THE_FILE.search(plain[0].text)))
    below = [block for block in first[count:] if not _heading(block)]
    unlike = sum(_is_marked(block) or is_sentence(block.text) for block in below) > len(below) / 2
    for at, block in enumerate(first[:count]):
        about = bool(_ABOUT_THE_FILE.search(block.text))
        titled = (about and listed) if is_sentence(block.text) else about or (unlike and not _heading(block))
        if not titled:
            return at
    return count


def _gap_after(first: list[Block], count: int) -> bool:
    return first[count].line > first[count - 1].line + len(first[count - 1].lines)


def _is_wrapped(file: File) -> bool:
    """Whether the list is inside code fences, as a chat assistant hands it over, with at most a few words outside."""
    inside, within, without = False, 0, 0
    for _, line in file.lines():
        if FENCE.match(line):
            if line.strip("`~ \t").lower() not in ("", "text", "txt", "plain", "plaintext", "md", "markdown"):
                return False
            inside = not inside
        elif line and inside:
            within += 1
        elif BULLET.match(line):
            return False
        elif line and not HEADING.match(line):
            without += 1
    return within > 0 and within >= without


def _unwrapped(file: File, outside: list[Skipped]) -> Iterator[tuple[int, str]]:
    inside = False
    for number, line in file.lines():
        if FENCE.match(line):
            inside = not inside
        elif inside or not line or HEADING.match(line):
            yield number, line
        else:
            outside.append(Skipped(f"{file}:{number}", OUTSIDE))


IMPORTER = Importer(
    name="text", label="Text or Markdown", aliases=("markdown",), order=90, read=read, takes_other_text=True
)
