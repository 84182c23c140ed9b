"""A MAF topic file. What MAF's reader returns is kept, and so are the later lines of a bullet, which it drops."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from itertools import chain, islice

from memoryhub.core.errors import Invalid
from memoryhub.exchange.files import File
from memoryhub.exchange.items import Item, Skipped, fact, iso_time, item_or_skipped
from memoryhub.exchange.parsing.blocks import FENCE, RULE, Block, dedented, indent, marked
from memoryhub.memory import validation
from memoryhub.memory.write import NewTopic
from memoryhub.normalize import collapse_spaces

MEMORIES = re.compile(r"^[ \t]*##[ \t]+memories:?[ \t]*$", re.IGNORECASE | re.MULTILINE)
JOINED = "The lines below this bullet were kept as part of it. A blank row would set a note apart."
NOTE = "This line is not a bullet under '## Memories', so it was taken for a note."


@dataclass
class Header:
    title: str = ""
    # The title before an export changed the heading to keep its slug apart.
    original: str = ""
    updated: datetime | None = None
    sessions: list[str] = field(default_factory=list)
    summary: list[str] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)


def read(file: File) -> Iterator[Item]:
    lines = file.lines()
    header = _header(file, lines)
    title = header.original or header.title or file.path.stem.replace("-", " ")
    blocks = _bullets(lines)
    first = list(islice(blocks, 20))
    summary = _set_summary(header, [_unescaped(block.text) for block in first if block.kind == "item"])
    yield from header.skipped
    validation.valid_title(title)
    topic = item_or_skipped(str(file), NewTopic, title=title, summary=summary, sessions=header.sessions)
    yield topic
    session = header.sessions[0] if len(header.sessions) == 1 and isinstance(topic, NewTopic) else ""
    ref = f"topics/{file.name}"
    for block in chain(first, blocks):
        place, text = f"{file}:{block.line}", _unescaped(block.text)
        if block.kind != "item":
            yield Skipped(place, NOTE)
        elif text not in ("", "none yet"):
            yield from [Skipped(place, JOINED)] if block.doubtful else []
            yield fact(place, topic=title, text=text, ref=ref, session=session, at=header.updated)


def _unescaped(text: str) -> str:
    return text[1:] if text.startswith("\\#") else text


def _set_summary(header: Header, bullets: list[str]) -> str:
    """Nothing for a summary that MAF only derived, so that it goes on following the facts."""
    summary = collapse_spaces(_unescaped(" ".join(header.summary)))
    derived = ("No summary yet.", *(collapse_spaces(" ".join(bullets[:count])) for count in (1, 2)))
    return "" if summary in derived else summary


def _header(file: File, lines: Iterator[tuple[int, str]]) -> Header:
    """Takes the lines up to the heading of the bullets."""
    header, summarising = Header(), False
    for number, whole in lines:
        line = whole.strip()
        name, _, value = line.partition(":")
        if MEMORIES.match(line):
            return header
        if line.startswith("# "):
            header.title, summarising = line[2:].strip(), False
        elif re.fullmatch(r"##\s+summary:?", line, re.IGNORECASE):
            summarising = True
        elif not line or RULE.match(line):
            continue
        elif summarising and not line.startswith("<!--"):
            header.summary.append(line)
        elif name == "Updated":
            header.updated = iso_time(value)
            if header.updated is None:
                cause = "The date is not in the form 2026-09-07, so the facts are dated today."
                header.skipped.append(Skipped(f"{file}:{number}", cause))
        elif name == "Sessions":
            header.sessions = [key for key in map(str.strip, value.split(",")) if key not in ("", "-")]
        elif name == "Exported-Title":
            header.original = value.strip()
        else:
            header.skipped.append(Skipped(f"{file}:{number}", NOTE))
    raise Invalid("It has no '## Memories' heading, so it is not a MAF topic. Import it alone, as text.")


def _bullets(lines: Iterator[tuple[int, str]]) -> Iterator[Block]:
    block: Block | None = None
    marker, gap, fenced = "", False, False
    for number, line, bullet in marked(lines, listed=True):
        if not line:
            gap = True
            continue
        if block and block.kind == "item" and _continues(block, marker, line, bullet, gap=gap, fenced=fenced):
            block.lines += [""] * gap + [dedented(line, block.depth)]
            block.doubtful |= not (fenced or indent(line))
            fenced ^= bool(FENCE.match(line))
        elif not RULE.match(line):
            yield from [block] if block else []
            block, fenced = Block("paragraph", number, [line]), False
            if bullet:
                block, marker = Block("item", number, [line[bullet.end() :]], bullet.end()), bullet["marker"]
        gap = False
    yield from [block] if block else []


def _continues(
    block: Block, marker: str, line: str, bullet: re.Match[str] | None, *, gap: bool, fenced: bool
) -> bool:
    if line.startswith("- ") or block.lines == ["none yet"]:
        return False
    if fenced:
        return True
    if RULE.match(line) or line.lstrip().startswith("<!--"):
        return False
    if bullet:
        # Another kind of list inside a bullet, as in "- Steps:" and then "1. Tag". To MAF every "- " is a bullet.
        other = bullet["marker"][-1] not in (marker[-1], "-")
        return other and not gap and (indent(line) > 0 or block.lines[0].endswith(":"))
    return not gap or indent(line) > 0
