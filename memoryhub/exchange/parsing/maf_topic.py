"""A MAF topic file. What MAF's reader returns is kept, and so are the later lines of a bullet, which it drops.

To MAF each line that starts with a dash is a memory, wherever it stands, so these files are not parsed as CommonMark.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from itertools import chain, islice, pairwise

from memoryhub.core import limits
from memoryhub.core.errors import Invalid
from memoryhub.exchange.files import File
from memoryhub.exchange.items import Item, Skipped, fact, iso_time, item_or_skipped
from memoryhub.memory import validation
from memoryhub.memory.write import NewTopic
from memoryhub.normalize import collapse_spaces
from memoryhub.notes.markdown.blocks import LABEL_LEVEL, heading_of
from memoryhub.notes.markdown.lines import (
    FENCE,
    HEADING,
    RULE,
    dedented,
    ends_with_colon,
    indent,
    is_label,
    with_markers,
)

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


@dataclass
class Entry:
    """A bullet with its later lines, or a line that is no bullet."""

    line: int
    lines: list[str]
    # The marker is empty for a line that is no bullet.
    marker: str = ""
    # These are how far its marker and its text are indented.
    margin: int = 0
    depth: int = 0
    # Whether a later line could as well be a note of its own.
    doubtful: bool = False

    @property
    def text(self) -> str:
        return _unescaped("\n".join(self.lines).strip())


def read(file: File) -> Iterator[Item]:
    lines = file.lines()
    header = _header(file, lines)
    title = header.original or header.title or file.path.stem.replace("-", " ")
    entries = _entries(lines)
    first = list(islice(entries, 20))
    summary = _set_summary(header, [entry.text for entry in first if entry.marker])
    yield from header.skipped
    validation.valid_title(title)
    topic = item_or_skipped(str(file), NewTopic, title=title, summary=summary, sessions=header.sessions)
    yield topic
    session = header.sessions[0] if len(header.sessions) == 1 and isinstance(topic, NewTopic) else ""
    ref = f"topics/{file.name}"
    for entry, section in _with_sections(chain(first, entries)):
        place = f"{file}:{entry.line}"
        if not entry.marker:
            yield Skipped(place, NOTE, entry.text)
        elif entry.text not in ("", "none yet"):
            if entry.doubtful:
                yield Skipped(place, JOINED, entry.text)
            yield fact(
                place,
                topic=title,
                text=entry.text,
                section=section,
                ref=ref,
                session=session,
                at=header.updated,
            )


def _with_sections(entries: Iterator[Entry]) -> Iterator[tuple[Entry, list[str]]]:
    """Each entry with what it stands under: headings and lead-ins that someone added, and outer bullets."""
    # Each is kept with its rank. A heading's rank is its level, and an outer bullet ranks below all headings.
    above: list[tuple[int, str]] = []
    for entry, following in pairwise(chain(entries, [Entry(0, [""])])):
        line = entry.lines[0]
        heading = HEADING.match(line)
        if entry.marker:
            rank = LABEL_LEVEL + 1 + entry.margin
        elif heading:
            rank = len(heading[1])
        else:
            rank = LABEL_LEVEL
        above = [outer for outer in above if outer[0] < rank]
        section = [words for _, words in above]
        if entry.marker:
            yield entry, section
            if entry.text and following.margin > entry.margin and len(above) < limits.SECTION_DEPTH:
                above.append((rank, heading_of(entry.text)))
        elif heading:
            above.append((rank, heading_of(line[heading.end() :])))
        elif following.marker and (is_label(line) or ends_with_colon(line)):
            above.append((rank, heading_of(line)))
        else:
            yield entry, section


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
            header.skipped.append(Skipped(f"{file}:{number}", NOTE, line))
    raise Invalid("It has no '## Memories' heading, so it is not a MAF topic. Import it alone, as text.")


def _entries(lines: Iterator[tuple[int, str]]) -> Iterator[Entry]:
    entry: Entry | None = None
    after_a_gap = False
    in_a_fence = False
    for number, line, bullet in with_markers(lines, listed=True):
        if not line:
            after_a_gap = True
            continue
        if (
            entry
            and entry.marker
            and _continues(entry, line, bullet, after_a_gap=after_a_gap, in_a_fence=in_a_fence)
        ):
            if after_a_gap:
                entry.lines.append("")
            entry.lines.append(dedented(line, entry.depth))
            entry.doubtful |= not (in_a_fence or indent(line))
            in_a_fence ^= bool(FENCE.match(line))
        elif not RULE.match(line):
            if entry:
                yield entry
            in_a_fence = False
            entry = Entry(number, [line])
            if bullet:
                entry = Entry(number, [line[bullet.end() :]], bullet["marker"], indent(line), bullet.end())
        after_a_gap = False
    if entry:
        yield entry


def _continues(
    entry: Entry, line: str, bullet: re.Match[str] | None, *, after_a_gap: bool, in_a_fence: bool
) -> bool:
    if line.startswith("- ") or entry.lines == ["none yet"]:
        return False
    if in_a_fence:
        return True
    if RULE.match(line) or line.lstrip().startswith("<!--") or line.startswith("##"):
        return False
    if bullet:
        # A bullet can hold another kind of list, as in "- Steps:" and then "1. Tag".
        is_another_kind = bullet["marker"][-1] not in (entry.marker[-1], "-")
        return is_another_kind and not after_a_gap and (indent(line) > 0 or entry.lines[0].endswith(":"))
    return not after_a_gap or indent(line) > 0
