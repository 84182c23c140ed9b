"""Facts and topics as an index holds them."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from memoryhub.core.metadata import Metadata


class Entry(NamedTuple):
    id: str
    owner_id: str
    topic_id: str
    text: str
    section: list[str]
    status: str
    verified: bool
    pinned: bool
    observed_at: datetime
    valid_from: datetime | None
    valid_to: datetime | None
    metadata: Metadata
    version: int
    # The key of its owner, once it has been handed to another one. This field is no column.
    shared_from: str | None = None
    # The id of a later fact that probably replaces it, once it has been recalled. This is no column either.
    outdated_by: str | None = None


COLUMNS = tuple(name for name in Entry._fields if name not in Entry._field_defaults)


@dataclass(eq=False)
class TopicEntry:
    id: str
    title: str
    summary: str
    # Its facts' rows, oldest first.
    rows: dict[int, None] = field(default_factory=dict)
    # Its line in a context's index, once made. Any change to the topic makes a new entry.
    line: str = ""
    # The ids of the facts that the line quotes.
    quoted: Sequence[str] = ()
    # The tombstones that its title and summary have passed, as `Revision.tombstones_changed`.
    passed: int = 0

    def add(self, rows: Iterable[int], *, id_of: Callable[[int], str]) -> None:
        """A fact that was edited comes back in a new row, and takes its old place in the order."""
        last_id = id_of(next(reversed(self.rows))) if self.rows else ""
        is_ordered = True
        for row in rows:
            self.rows[row] = None
            is_ordered &= last_id < id_of(row)
            last_id = id_of(row)
        if not is_ordered:
            self.rows = dict.fromkeys(sorted(self.rows, key=id_of))
