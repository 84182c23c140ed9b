"""What readers find. An item's `owner` is the key that its source names, or None if it names none."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from memoryhub.core.errors import HubError
from memoryhub.core.limits import valid_time
from memoryhub.memory.transcripts import NewMessage
from memoryhub.memory.write import NewFact, NewSource, NewTopic

# For facts whose source gives them no topic.
UNSORTED = "General"


@dataclass
class Skipped:
    """What was left out, or taken with a doubt. Neither field may hold memory text: reports keep them."""

    place: str
    cause: str


@dataclass
class Said:
    session: str
    message: NewMessage
    # Tells two transcripts of one session apart.
    file: str


@dataclass
class Schedule:
    consolidated_at: datetime | None
    sessions_since: list[str]


Item = NewTopic | NewFact | Said | Schedule | Skipped
Found = tuple[str | None, Item]


def made(place: str, make: Callable[..., Item], /, **fields: Any) -> Item:
    """The item, or why it cannot be one."""
    try:
        return make(**fields)
    except HubError as error:
        return Skipped(place, str(error))


def fact(
    place: str, *, topic: str, text: str, ref: str, session: str = "", at: datetime | None = None
) -> Item:
    """`ref` has no line number or outer folder, so that it is the same source when imported again."""
    origins = [NewSource(ref=ref, session=session)]
    return made(place, NewFact, topic=topic, text=text, sources=origins, observed_at=at)


def guarded(place: str, items: Iterator[Item]) -> Iterator[Item]:
    """One file's trouble does not stop the others."""
    try:
        yield from items
    except HubError as error:
        yield Skipped(place, str(error))


def iso_time(value: object) -> datetime | None:
    try:
        return valid_time(datetime.fromisoformat(value.strip())) if isinstance(value, str) else None
    except (ValueError, HubError):
        return None
