"""Claude Code's memory folder: an index, MEMORY.md, beside one Markdown file a topic."""

import re
from collections.abc import Iterator
from functools import partial
from itertools import chain, islice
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
from memoryhub.exchange.parsing.blocks import COMMENT, blocks, indent, why_no_fact
from memoryhub.memory.write import NewTopic

INDEX = "MEMORY.md"
_POINTER = re.compile(
    r"\**\[[^\n]{0,500}?\]\(<?([^):\n]{1,500}\.md)(?:#[^)]*)?>?\)\**[\s:–—-]*(.*)", re.DOTALL
)
_FIELD = re.compile(r"\s*([\w-]+):(?:\s+(.*))?")
_OURS = {"name", "description", "type", "originSessionId", "metadata"}

Lines = Iterator[tuple[int, str]]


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
    lines = enumerate(map(str.rstrip, file.head().split("\n")), 1)
    return not {"name", "description"}.isdisjoint(_front_matter(lines)[0])


def read(files: list[File]) -> Iterator[Item]:
    # By file name, what the index says of each topic.
    hooks = {file.path.name: "" for file in files}
    for file in sorted(files, key=lambda file: file.path.name != INDEX):
        items = _index(file, hooks) if file.path.name == INDEX else _topic(file, hooks[file.path.name])
        yield from skipping_errors(str(file), items)


def _index(file: File, hooks: dict[str, str]) -> Iterator[Item]:
    topic = DEFAULT_TOPIC
    for block in blocks(_front_matter(file.lines())[1], wrapped=True):
        place = f"{file}:{block.line}"
        if block.kind == "heading":
            topic = block.text if block.depth > 1 else DEFAULT_TOPIC
        elif block.kind == "comment":
            yield Skipped(place, COMMENT)
        elif not (pointer := _POINTER.fullmatch(block.text)):
            yield from [fact(place, topic=topic, text=block.text, ref=INDEX)] if block.text else []
        elif (name := PurePosixPath(unquote(pointer[1])).name) in hooks:
            hooks[name] = pointer[2]
        else:
            yield Skipped(place, "The index points to a file that is not there.")


def _topic(file: File, hook: str) -> Iterator[Item]:
    fields, body = _front_matter(file.lines())
    title = NewTopic(title=fields.get("name") or file.name[: -len(".md")]).title
    session = fields.get("originSessionId", "")
    at = next(filter(None, (iso_time(fields.get(name)) for name in ("modified", "updated", "created"))), None)
    summary = fields.get("description") or hook
    yield item_or_skipped(
        str(file), NewTopic, title=title, summary=summary, sessions=[session] if session else []
    )
    for block in blocks(body, wrapped=True):
        place = f"{file}:{block.line}"
        if cause := why_no_fact(block, title):
            yield Skipped(place, cause)
        elif block.kind != "heading" and block.text:
            yield fact(place, topic=title, text=block.text, ref=file.name, session=session, at=at)


def _front_matter(lines: Lines) -> tuple[dict[str, str], Lines]:
    """Its fields, flat or nested, and the other lines. Read by line, since it is often not valid YAML."""
    head = list(islice(lines, 200))
    rules = [at for at, (_, line) in enumerate(head) if line == "---"]
    if len(rules) > 1:
        above, fields = head[: rules[0]], _fields([line for _, line in head[rules[0] + 1 : rules[1]]])
        # Below a title, only the usual fields tell it from a rule across the page.
        if _OURS & fields.keys() if any(line for _, line in above) else fields:
            return fields, chain(above, head[rules[1] + 1 :], lines)
    return {}, chain(head, lines)


def _fields(lines: list[str]) -> dict[str, str]:
    fields: list[tuple[int, str, list[str]]] = []
    for line in filter(None, lines):
        match = _FIELD.fullmatch(line)
        goes_on = fields and fields[-1][2] and (not match or indent(line) > fields[-1][0])
        if goes_on:
            fields[-1][2].append(line.strip())
        elif match:
            fields.append((indent(line), match[1], [match[2]] if match[2] else []))
        elif fields:
            fields[-1][2].append(line.strip())
    # The outermost field of a name wins.
    return {name: _scalar(parts) for _, name, parts in sorted(fields, key=lambda field: -field[0])}


def _scalar(parts: list[str]) -> str:
    text = " ".join(parts[1:] if parts and re.fullmatch(r"[|>][+-]?", parts[0]) else parts)
    if re.fullmatch(r'"(?:[^"\\]|\\.)*"', text):
        return re.sub(r'\\(["\\])', r"\1", text[1:-1])
    return text[1:-1].replace("''", "'") if re.fullmatch(r"'(?:[^']|'')*'", text) else text


IMPORTER = Importer(
    name="claude",
    label="Claude Code memory folder",
    aliases=("claude-code",),
    order=20,
    find_folders=find_folders,
)
