"""The knowledge graph of the MCP reference memory server: its file of lines, or the same as one JSON value."""

import re
from collections.abc import Iterator
from typing import Any

from memoryhub.core.text import shorten
from memoryhub.exchange.files import File, printable
from memoryhub.exchange.items import Item, Skipped, fact, made
from memoryhub.exchange.readers import json_input
from memoryhub.exchange.readers.json_input import string
from memoryhub.memory.write import NewTopic

_GRAPH = {"entities.item": "entity", "relations.item": "relation"}


def read(file: File) -> Iterator[Item]:
    if start := re.match(r'\s*(\[|\{\s*"(entities|relations)")', file.head()):
        json_input.outline(file)
        for prefix, kind in _GRAPH.items() if start[2] else [("item", None)]:
            for number, row in enumerate(json_input.streamed(file, prefix), 1):
                yield from _row(f"{file}, {kind or 'item'} {number}", file.name, row, kind)
        return
    for found in json_input.objects_by_line(file):
        yield from [found] if isinstance(found, Skipped) else _row(found[0], file.name, found[1], None)


def _row(place: str, ref: str, row: Any, kind: str | None) -> Iterator[Item]:
    match isinstance(row, dict) and (kind or row.get("type")):
        case "entity":
            yield from _entity(place, ref, row)
        case "relation":
            yield from _relation(place, ref, row)
        case _:
            yield Skipped(place, "It is neither an entity nor a relation.")


def _entity(place: str, ref: str, row: dict[str, Any]) -> Iterator[Item]:
    name, observations = string(row.get("name")), row.get("observations") or []
    yield (topic := made(place, NewTopic, title=name))
    if kind := string(row.get("entityType")):
        ref += f" ({printable(shorten(kind, 60))})"
    if isinstance(topic, NewTopic):
        for text in observations if isinstance(observations, list) else [observations]:
            yield (
                fact(place, topic=name, text=text, ref=ref)
                if isinstance(text, str)
                else Skipped(place, "An observation is not text.")
            )


def _relation(place: str, ref: str, row: dict[str, Any]) -> Iterator[Item]:
    start, verb, end = (string(row.get(name)).strip() for name in ("from", "relationType", "to"))
    if start and verb and end:
        yield fact(place, topic=start, text=f"{start} {verb.replace('_', ' ')} {end}", ref=ref)
    else:
        yield Skipped(place, "A relation needs 'from', 'to' and 'relationType'.")
