"""A Letta agent file. Only its memory blocks are read: the rest can hold secrets and tool code."""

from collections.abc import Iterator

from memoryhub.core import limits
from memoryhub.core.errors import Invalid
from memoryhub.exchange.files import File
from memoryhub.exchange.importer import Importer
from memoryhub.exchange.items import DEFAULT_TOPIC, Item, Skipped, fact, iso_time, item_or_skipped
from memoryhub.exchange.parsing import json_input, prose
from memoryhub.exchange.parsing.json_input import string
from memoryhub.memory.write import NewTopic
from memoryhub.notes.markdown.blocks import parse


def read(file: File) -> Iterator[Item]:
    agent = json_input.whole(file)
    # Some files are a JSON string that holds the JSON.
    agent = limits.parse_json(agent) if isinstance(agent, str) else agent
    found = agent.get("blocks") or agent.get("core_memory") if isinstance(agent, dict) else None
    if not isinstance(found, list):
        raise Invalid("It has no memory blocks, under 'blocks' or 'core_memory'.")
    for number, block in enumerate(found, 1):
        place = f"{file}, block {number}"
        if not isinstance(block, dict) or not isinstance(block.get("value"), str):
            yield Skipped(place, "It has no text under 'value'.")
            continue
        label = string(block.get("label")).strip() or DEFAULT_TOPIC
        at = iso_time(block.get("updated_at") or block.get("created_at"))
        yield item_or_skipped(place, NewTopic, title=label, summary=string(block.get("description")))
        for part in prose.facts_in(iter(parse(block["value"])), f"{place}, line "):
            if isinstance(part, Skipped):
                yield part
            else:
                where = f"{place}, line {part.line}"
                yield fact(where, topic=label, text=part.text, section=part.section, ref=file.name, at=at)


IMPORTER = Importer(
    name="letta",
    label="Letta agent file",
    order=50,
    read=read,
    suffixes=(".af",),
    json_pattern=r'\A\s*"\s*\{|"(?:blocks|core_memory|agents|agent_type)"\s*:',
)
