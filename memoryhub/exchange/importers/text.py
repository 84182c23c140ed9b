"""Text or Markdown with one fact a line, such as a chat assistant's saved memories, pasted."""

import re
import textwrap
from collections.abc import Iterator
from itertools import takewhile

from memoryhub.exchange.files import File
from memoryhub.exchange.importer import Importer
from memoryhub.exchange.items import DEFAULT_TOPIC, Item, Skipped, fact
from memoryhub.exchange.parsing import dates, prose, wrapping
from memoryhub.notes.markdown import front_matter
from memoryhub.notes.markdown.blocks import LONGEST_TITLE, Block, Kind, heading_of, parse_lines
from memoryhub.notes.markdown.lines import BULLET, FENCE, HEADING, ends_with_colon, is_sentence, is_statement
from memoryhub.notes.markdown.spans import Element

TITLE = "This line was taken for a title. If it is a fact, put it in the list below it."
NOTE = "This line was taken for a note. If it is a fact, make it an item of the list."
OUTSIDE = "This line is outside the code fence that holds the list."
FRONT_MATTER = "Front matter holds no facts, and was left out."
TITLE_LINES = 3
# A lead-in with more words is part of a sentence, and makes a poor title.
WORDS_IN_A_LABEL = 3

_NOTE = re.compile(r"[(\[*_>\s]*(note to self|todo|p\.?s\.?)\s*:|//\s", re.IGNORECASE)
_ABOUT_THE_FILE = re.compile(
    r"^\W*((my|your|all|user|chatgpt|claude) )*(memory|memories|export)[\W\d]*$|^exported\b|\b(saved|stored) memor"
    r"|\bmemory export|^(here|this) (is|are)\b.*\b(memories|(remember|know) about you)\b",
    re.IGNORECASE,
)
_PLAIN_FENCES = ("", "text", "txt", "plain", "plaintext", "md", "markdown")


def read(file: File) -> Iterator[Item]:
    """Lines that are no part of the list are blanked, so that the others keep their numbers."""
    lines = file.all_lines()
    if _is_fenced(lines):
        yield from _blank_outside_fences(file, lines)
    if front_matter.find(lines):
        yield Skipped(f"{file}:{front_matter.find(lines).start + 1}", FRONT_MATTER)
    lines = textwrap.dedent("\n".join(lines)).split("\n")
    titles = _title_lines(lines)
    title = ""
    for index in titles:
        yield Skipped(f"{file}:{index + 1}", TITLE, lines[index])
        if not title and not _ABOUT_THE_FILE.search(lines[index]):
            title = lines[index].strip().rstrip(":")
        lines[index] = ""
    is_a_list = any(map(_is_marked, lines[:30]))
    blocks = parse_lines([f"{line}\n" for line in lines], breaks=wrapping.fact_starts(lines))
    for block in prose.facts_in(blocks, f"{file}:"):
        if isinstance(block, Skipped):
            yield block
        elif is_a_list and block.element == Element.PARAGRAPH and _NOTE.match(block.text):
            yield Skipped(f"{file}:{block.line}", NOTE, block.text)
        else:
            yield from _fact(file, block, title)


def _fact(file: File, block: Block, title: str) -> Iterator[Item]:
    place = f"{file}:{block.line}"
    text, at, doubt = dates.split(block.text)
    if doubt:
        yield Skipped(place, doubt, block.text)
    # A title such as "Saved memories" says nothing about the facts below it.
    section = [heading for heading in block.section if not _ABOUT_THE_FILE.search(heading)]
    if title:
        section.insert(0, title)
    topic = _topic_of(block) or title or DEFAULT_TOPIC
    yield fact(place, topic=topic, text=text, section=section, ref=file.name, at=at)


def _topic_of(block: Block) -> str:
    """The nearest heading, or a label such as `**Work**` or `Work:`."""
    above = block.parent
    while above is not None:
        words = heading_of(above.text)
        is_short = len(words.split()) <= WORDS_IN_A_LABEL and not is_sentence(words)
        if above.element == Element.HEADING or is_short:
            return words.rstrip(":： ") or words
        if above.kind == Kind.HEADING and not ends_with_colon(words):
            return words
        above = above.parent
    return ""


def _is_marked(line: str) -> bool:
    return bool(BULLET.match(line)) or dates.split(line).text != line


def _title_lines(lines: list[str]) -> list[int]:
    """The indexes of the first lines, where they are a title: they claim nothing, and stand apart from the list."""
    filled = [index for index, line in enumerate(lines[:100]) if line.strip()]
    plain = list(takewhile(lambda index: _is_plain(lines[index]), filled[: TITLE_LINES + 1]))
    titles = []
    for position, index in enumerate(plain[:TITLE_LINES]):
        below = [lines[other] for other in filled[position + 1 : position + 6]]
        if not below or re.fullmatch(r"={3,}|-{3,}", lines[index + 1]):
            break
        is_about_the_file = bool(_ABOUT_THE_FILE.search(lines[index]))
        is_a_preamble = is_about_the_file and (not is_sentence(lines[index]) or any(map(_is_marked, below)))
        if not (is_a_preamble or _is_title(lines, index, filled[position + 1 : position + 6])):
            break
        titles.append(index)
    return titles


def _is_plain(line: str) -> bool:
    return not (_is_marked(line) or line.lstrip().startswith(("#", "*", "_", "<", "|", ">", "`", "~", "-")))


def _is_title(lines: list[str], index: int, below: list[int]) -> bool:
    line = lines[index]
    if is_statement(line) or ":" in line or len(line) > LONGEST_TITLE:
        return False
    if all(_is_marked(lines[other]) or HEADING.match(lines[other]) for other in below[:2]):
        return True
    if _ABOUT_THE_FILE.search(lines[below[0]]):
        return True
    is_set_apart = below[0] > index + 1
    rest_is_close = len(below) > 1 and below[1] == below[0] + 1
    return is_set_apart and (rest_is_close or all(is_sentence(lines[other]) for other in below))


def _is_fenced(lines: list[str]) -> bool:
    """Whether the list is inside code fences, as a chat assistant hands it over, with at most a few words outside."""
    is_inside = False
    inside: list[str] = []
    outside = 0
    for line in lines:
        if FENCE.match(line):
            if line.strip("`~ \t").lower() not in _PLAIN_FENCES:
                return False
            is_inside = not is_inside
        elif line and is_inside:
            inside.append(line)
        elif BULLET.match(line):
            return False
        elif line and not HEADING.match(line):
            outside += 1
    # Commands and other code must keep their lines together.
    like_facts = sum(_is_marked(line) or is_statement(line) or line[0].isupper() for line in inside)
    return len(inside) >= outside and like_facts > len(inside) / 2


def _blank_outside_fences(file: File, lines: list[str]) -> Iterator[Skipped]:
    is_inside = False
    for index, line in enumerate(lines):
        if FENCE.match(line):
            is_inside = not is_inside
            lines[index] = ""
        elif line and not is_inside and not HEADING.match(line):
            yield Skipped(f"{file}:{index + 1}", OUTSIDE, line)
            lines[index] = ""


IMPORTER = Importer(
    name="text", label="Text or Markdown", aliases=("markdown",), order=90, read=read, takes_other_text=True
)
