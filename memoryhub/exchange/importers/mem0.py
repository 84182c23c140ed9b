"""What mem0's `get_all()` returns, saved as JSON."""

import json
from collections.abc import Iterator
from datetime import datetime, timedelta

from memoryhub.core.errors import HubError
from memoryhub.core.metadata import Metadata, valid_metadata
from memoryhub.core.text import printable
from memoryhub.exchange.files import File
from memoryhub.exchange.importer import Importer
from memoryhub.exchange.items import DEFAULT_TOPIC, Item, OwnedItem, Skipped, fact, iso_time
from memoryhub.exchange.parsing import dates, json_input
from memoryhub.exchange.parsing.json_input import string

DEFAULT_PAGE = 20
# mem0 filters by these as it does by metadata, so they become part of it.
IDS = ("agent_id", "app_id", "actor_id")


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


def _items(place: str, row: dict[str, object]) -> Iterator[Item]:
    text = string(row["memory"])
    category = row.get("categories")
    if isinstance(category, list):
        category = next(iter(category), "")
    created = row.get("created_at") or row.get("updated_at")
    if created and not iso_time(created):
        yield Skipped(place, "The date is not in ISO 8601 form, so the fact is dated today.", text)
    expiry = row.get("expiration_date")
    if expiry and not _end_of(expiry):
        yield Skipped(
            place,
            "The expiration_date is not clear, so the fact does not expire. Write it as YYYY-MM-DD.",
            text,
        )
    metadata: Metadata = {}
    for key, value in _pairs(row):
        try:
            metadata = valid_metadata(metadata | {key: value})
        except HubError as error:
            yield Skipped(place, f"One pair of its metadata is left out. {error}", text)
    yield fact(
        place,
        topic=string(category).strip() or DEFAULT_TOPIC,
        text=text,
        ref=f"mem0 {printable(string(row.get('id'))[:100])}".strip(),
        metadata=metadata,
        session=string(row.get("run_id")),
        at=iso_time(created),
        valid_to=_end_of(expiry),
    )


def _pairs(row: dict[str, object]) -> Iterator[tuple[str, str]]:
    """Values that are not strings are written as JSON, so that 3 becomes "3" and true "true"."""
    own = row.get("metadata")
    ids = {name: row[name] for name in IDS if row.get(name)}
    if own and not isinstance(own, dict):
        own = {"metadata": own}
    for key, value in (*ids.items(), *(own.items() if isinstance(own, dict) else ())):
        if isinstance(value, str):
            yield key, value
        elif value is not None:
            # The parser gives fractions as decimals.
            yield key, json.dumps(value, ensure_ascii=False, default=float)


def _end_of(expiry: object) -> datetime | None:
    """mem0 serves a memory all through the day of its expiration_date, in UTC."""
    moment = dates.certain(string(expiry))
    if moment and ":" not in string(expiry):
        return moment + timedelta(days=1)
    return moment


IMPORTER = Importer(
    name="mem0", label="mem0 list", order=40, read=read, json_pattern=r'"results"\s*:\s*\[|"memory"\s*:\s*"'
)
