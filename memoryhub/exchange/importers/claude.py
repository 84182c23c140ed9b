"""Claude Code's memory folder: an index, MEMORY.md, beside one Markdown file a topic."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import PurePosixPath
from urllib.parse import unquote

from memoryhub.exchange.files import File, Tree
from memoryhub.exchange.importer import Folder, Importer
from memoryhub.exchange.items import (
    DEFAULT_TOPIC,
    Item,
    Skipped,
    fact,
    iso_time,
    item_or_skipped,
    skipping_errors,
)
from memoryhub.exchange.parsing import prose
from memoryhub.memory.write import NewTopic
from memoryhub.notes.markdown import front_matter
from memoryhub.notes.markdown.blocks import Block, Kind, heading_of, parse_lines

INDEX = "MEMORY.md"
_POINTER = re.compile(
    r"\**\[[^\n]{0,500}?\]\(<?(?P<file>[^):\n]{1,500}\.md)(?:#[^)]*)?>?\)\**[\s:–—-]*(?P<hook>.*)", re.DOTALL
)


def find_folders(tree: Tree, asked_for: bool) -> list[Folder]:
    """Each memory folder's Markdown files. A folder is one if it has the index, or a file with its front matter."""
    pages = [file for file in tree.files if file.suffix == ".md"]
    indexed = {file.path.parent for file in pages if file.path.name == INDEX}
    found: dict[PurePosixPath, list[File]] = {}
    for file in pages:
        if root := next((parent for parent in file.path.parents if parent in indexed), None):
            found.setdefault(root, []).append(file)
    loose = [file for file in pages if indexed.isdisjoint(file.path.parents)]
    roots = {file.path.parent for file in loose if asked_for or _has_front_matter(file)}
    for file in loose:
        if file.path.parent in roots:
            found.setdefault(file.path.parent, []).append(file)
    return [Folder(files, partial(read, files)) for files in found.values()]


def _has_front_matter(file: File) -> bool:
    return not {"name", "description"}.isdisjoint(_fields(file.head().split("\n")))


def _fields(lines: list[str]) -> dict[str, str]:
    return front_matter.fields([lines[index] for index in front_matter.find(lines)])


def _facts(file: File, lines: list[str]) -> Iterator[Block | Skipped]:
    return prose.facts_in(parse_lines([f"{line}\n" for line in lines]), f"{file}:")


def read(files: list[File]) -> Iterator[Item]:
    # The index is read first, and fills in what it says of each file.
    hooks = {file.path.name: "" for file in files}
    for file in sorted(files, key=lambda file: file.path.name != INDEX):
        if file.path.name == INDEX:
            yield from skipping_errors(str(file), _index(file, hooks))
        else:
            yield from skipping_errors(str(file), _topic(file, hooks[file.path.name]))


def _index(file: File, hooks: dict[str, str]) -> Iterator[Item]:
    for block in _facts(file, file.all_lines()):
        if isinstance(block, Skipped):
            yield block
            continue
        place = f"{file}:{block.line}"
        pointer = _POINTER.fullmatch(block.text)
        name = PurePosixPath(unquote(pointer["file"])).name if pointer else ""
        if pointer and name in hooks:
            hooks[name] = pointer["hook"]
        elif pointer:
            yield Skipped(place, "The index points to a file that is not there.", block.text)
        else:
            yield fact(place, topic=_topic_in_index(block), text=block.text, section=block.section, ref=INDEX)


def _topic_in_index(block: Block) -> str:
    """The nearest Markdown heading, unless that is the title of the index."""
    above = block.parent
    while above is not None:
        if above.kind == Kind.HEADING and 2 <= above.level <= 6:
            return heading_of(above.text)
        above = above.parent
    return DEFAULT_TOPIC


def _topic(file: File, hook: str) -> Iterator[Item]:
    lines = file.all_lines()
    fields = _fields(lines)
    title = NewTopic(title=fields.get("name") or file.name[: -len(".md")]).title
    session = fields.get("originSessionId", "")
    at = next(filter(None, (iso_time(fields.get(name)) for name in ("modified", "updated", "created"))), None)
    summary = fields.get("description") or hook
    yield item_or_skipped(
        str(file), NewTopic, title=title, summary=summary, sessions=[session] if session else []
    )
    for block in _facts(file, lines):
        if isinstance(block, Skipped):
            yield block
        else:
            place = f"{file}:{block.line}"
            yield fact(
                place,
                topic=title,
                text=block.text,
                section=block.section,
                ref=file.name,
                session=session,
                at=at,
            )


IMPORTER = Importer(
    name="claude",
    label="Claude Code memory folder",
    aliases=("claude-code",),
    order=20,
    find_folders=find_folders,
)
