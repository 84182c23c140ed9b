"""The kinds of waiting items as one list: by rank, and within a rank the oldest first."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from django.db.models import QuerySet

from memoryhub.core.paging import Page, cursor_at, position_of
from memoryhub.inbox.kinds import KINDS, Kind
from memoryhub.inbox.ranks import Rank
from memoryhub.owners.models import Owned

# The name under which the list's cursors are signed.
ORDER = "inbox"


@dataclass(frozen=True)
class Waiting:
    kind: Kind
    row: Owned
    rank: Rank

    @property
    def position(self) -> str:
        """The item's sort key: its rank as one digit, then its id."""
        return f"{self.rank}{self.row.id}"


def page(
    narrow: Callable[[Kind, QuerySet[Any]], QuerySet[Any]],
    *,
    kind: str | None,
    cursor: str | None,
    limit: int,
) -> Page[Waiting]:
    """`narrow` leaves, of every owner's rows of one kind, those that the caller may see and has asked for."""
    after = position_of(cursor, ORDER) if cursor else "0"
    after_rank, after_id = int(after[0]), after[1:]
    kinds = [each for each in KINDS if not kind or each.name == kind]
    ranked = [(rank, each, rows) for each in kinds for rank, rows in each.by_rank()]
    found: list[Waiting] = []
    for rank, each, waiting in sorted(ranked, key=lambda entry: entry[0]):
        is_full = len(found) > limit and found[limit].rank < rank
        if rank < after_rank or is_full:
            continue
        rows = narrow(each, waiting).order_by("id")
        if rank == after_rank:
            rows = rows.filter(id__gt=after_id)
        found += [Waiting(each, row, rank) for row in rows[: limit + 1]]
    found.sort(key=lambda item: item.position)
    if len(found) > limit:
        return Page(found[:limit], cursor_at(found[limit - 1].position, ORDER))
    return Page(found)
