"""The items that importers make of files."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple, ParamSpec

from memoryhub.core.errors import HubError
from memoryhub.core.limits import valid_time
from memoryhub.core.text import printable, shorten
from memoryhub.memory.transcripts import NewMessage
from memoryhub.memory.write import NewFact, NewSource, NewTopic

# The topic of the facts whose source gives them none.
DEFAULT_TOPIC = "General"
# How many characters of a skipped line a report shows.
QUOTED = 300

Arguments = ParamSpec("Arguments")


@dataclass
class Skipped:
    """What was left out, or taken with a doubt."""

    place: str
    # The cause must hold no memory text, since erasure does not look there.
    cause: str
    # The words concerned, if there are any.
    text: str = ""

    def __post_init__(self) -> None:
        self.text = printable(shorten(self.text[: 10 * QUOTED], QUOTED))

    def __str__(self) -> str:
        if self.text:
            return f'{self.place}: {self.cause} ("{self.text}")'
        return f"{self.place}: {self.cause}"


@dataclass
class TranscriptMessage:
    session: str
    message: NewMessage
    # The file's name tells two transcripts of one session apart.
    file: str


@dataclass
class ConsolidationSchedule:
    consolidated_at: datetime | None
    sessions_since: list[str]


Item = NewTopic | NewFact | TranscriptMessage | ConsolidationSchedule | Skipped


class OwnedItem(NamedTuple):
    # The key of the owner that the source names, or None if it names none.
    owner: str | None
    item: Item


def item_or_skipped(
    place: str, make: Callable[Arguments, Item], /, *args: Arguments.args, **fields: Arguments.kwargs
) -> Item:
    """The item, or a line for the report that says why it is not valid."""
    try:
        return make(*args, **fields)
    except HubError as error:
        return Skipped(place, str(error))


def fact(
    place: str,
    *,
    topic: str,
    text: str,
    ref: str,
    section: Sequence[str] = (),
    metadata: Mapping[str, str] | None = None,
    session: str = "",
    at: datetime | None = None,
    valid_to: datetime | None = None,
) -> Item:
    """`ref` has no line number or outer folder, so that it is the same source when imported again."""
    sources = [NewSource(ref=ref, session=session)]
    try:
        return NewFact(
            topic=topic,
            text=text,
            section=list(section),
            metadata=dict(metadata or {}),
            sources=sources,
            observed_at=at,
            valid_to=valid_to,
        )
    except HubError as error:
        return Skipped(place, str(error), text)


def skipping_errors(place: str, items: Iterator[Item]) -> Iterator[Item]:
    """Turn an error into a line of the report, so that one bad file does not stop the others."""
    try:
        yield from items
    except HubError as error:
        yield Skipped(place, str(error))


def iso_time(value: object) -> datetime | None:
    if not isinstance(value, str):
        return None
    try:
        return valid_time(datetime.fromisoformat(value.strip()))
    except (ValueError, HubError):
        return None
