"""The knowledge graph of the MCP reference memory server: its file of lines, or the same as one JSON value."""

import re
from collections.abc import Iterator

from memoryhub.core.text import printable, shorten
from memoryhub.exchange.files import File
from memoryhub.exchange.importer import Importer
from memoryhub.exchange.items import Item, Skipped, fact, item_or_skipped
from memoryhub.exchange.parsing import json_input
from memoryhub.exchange.parsing.json_input import string
from memoryhub.memory.write import NewTopic

_GRAPH = {"entities.item": "entity", "relations.item": "relation"}


def read(file: File) -> Iterator[Item]:
    if start := re.match(r'\s*(\[|\{\s*"(entities|relations)")', file.head()):
        json_input.outline(file)
        lists = _GRAPH if start[2] else {"item": ""}
        for prefix, kind in lists.items():
            for number, row in enumerate(json_input.streamed(file, prefix), 1):
                yield from _row(f"{file}, {kind or 'item'} {number}", file.name, row, kind)
        return
    for found in json_input.objects_by_line(file):
        if isinstance(found, Skipped):
            yield found
        else:
            place, row = found
            yield from _row(place, file.name, row, "")


def _row(place: str, ref: str, row: object, kind: str) -> Iterator[Item]:
    if isinstance(row, dict) and (kind or row.get("type")) == "entity":
        yield from _entity(place, ref, row)
    elif isinstance(row, dict) and (kind or row.get("type")) == "relation":
        yield from _relation(place, ref, row)
    else:
        yield Skipped(place, "It is neither an entity nor a relation.")


def _entity(place: str, ref: str, row: dict[str, object]) -> Iterator[Item]:
    name = string(row.get("name"))
    topic = item_or_skipped(place, NewTopic, title=name)
    yield topic
    if isinstance(topic, Skipped):
        return
    if kind := string(row.get("entityType")):
        ref += f" ({printable(shorten(kind, 60))})"
    observations = row.get("observations") or []
    if not isinstance(observations, list):
        observations = [observations]
    for text in observations:
        if isinstance(text, str):
            # An observation such as "Runs nightly" has no subject but its entity.
            yield fact(place, topic=name, text=text, section=[name], ref=ref)
        else:
            yield Skipped(place, "An observation is not text.")


def _relation(place: str, ref: str, row: dict[str, object]) -> Iterator[Item]:
    start, verb, end = (string(row.get(name)).strip() for name in ("from", "relationType", "to"))
    if start and verb and end:
        yield fact(place, topic=start, text=f"{start} {verb.replace('_', ' ')} {end}", ref=ref)
    else:
        yield Skipped(place, "A relation needs 'from', 'to' and 'relationType'.")


IMPORTER = Importer(
    name="mcp",
    label="MCP memory server graph",
    order=30,
    read=read,
    json_pattern=r'"type"\s*:\s*"(?:entity|relation)"|"(?:entities|observations)"\s*:\s*\[',
)
