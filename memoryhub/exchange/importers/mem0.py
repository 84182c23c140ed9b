"""What mem0's `get_all()` returns, saved as JSON."""

from collections.abc import Iterator
from typing import Any

from memoryhub.exchange.files import File, printable
from memoryhub.exchange.importer import Importer
from memoryhub.exchange.items import DEFAULT_TOPIC, Item, OwnedItem, Skipped, fact, iso_time
from memoryhub.exchange.parsing import json_input
from memoryhub.exchange.parsing.json_input import string

DEFAULT_PAGE = 20


def read(file: File) -> Iterator[Item | OwnedItem]:
    top = json_input.outline(file)
    count = 0
    for count, row in enumerate(json_input.streamed(file, "results.item" if top else "item"), 1):
        place = f"{file}, memory {count}"
        if isinstance(row, dict) and isinstance(row.get("memory"), str):
            owner = string(row.get("user_id")) or None
            for item in _items(place, row):
                yield OwnedItem(owner, item)
        else:
            yield Skipped(place, "It has no text under 'memory'.")
    if top.get("next") or (isinstance(top.get("count"), int) and top["count"] > count):
        yield Skipped(str(file), "It is one page of a longer list. Import the other pages too.")
    elif count == DEFAULT_PAGE and "count" not in top:
        cause = (
            f"It has {DEFAULT_PAGE} memories, which is where get_all() stops by default. There may be more."
        )
        yield Skipped(str(file), cause)


def _items(place: str, row: dict[str, Any]) -> Iterator[Item]:
    categories = row.get("categories")
    topic = string(categories[0] if categories and isinstance(categories, list) else categories).strip()
    given = row.get("created_at") or row.get("updated_at")
    if given and not iso_time(given):
        yield Skipped(place, "The date is not in ISO 8601 form, so the fact is dated today.")
    yield fact(
        place,
        topic=topic or DEFAULT_TOPIC,
        text=row["memory"],
        ref=f"mem0 {printable(string(row.get('id'))[:100])}".strip(),
        session=string(row.get("run_id")),
        at=iso_time(given),
    )


IMPORTER = Importer(
    name="mem0", label="mem0 list", order=40, read=read, json_pattern=r'"results"\s*:\s*\[|"memory"\s*:\s*"'
)
