"""Finding the rows of a place that state something, and taking the text out of them."""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from django.db.models import Model, QuerySet

from memoryhub.memory.forgetting.sieve import ERASED, Sieve
from memoryhub.owners.scope import Scope

BATCH = 200

# A column's value without the text. With no sieve, all of its text goes.
Scrub = Callable[[Any, Sieve | None], Any]


def whole(text: str, sieve: Sieve | None) -> str:
    return sieve.texts([text], "")[0] if sieve else ""


def lines(text: str, sieve: Sieve | None) -> str:
    return sieve.lines(text, None) if sieve else ""


def leaves(value: Any, sieve: Sieve | None) -> Any:
    return sieve.value(value, ERASED) if sieve else type(value)()


@dataclass(frozen=True)
class Place:
    label: str
    model: type[Model]
    columns: Mapping[str, Scrub]
    # If one column states it, every column is blanked.
    together: bool = False
    # Set on each row that is scrubbed.
    marks: Mapping[str, Any] = field(default_factory=dict)
    # The lookup that gives a row's session key, if it belongs to a session.
    session: str = ""
    # The columns to search, where the others are derived from them.
    searched: tuple[str, ...] = ()
    # How many rows to hold in memory at once.
    batch: int = BATCH

    def rows(self, scope: Scope) -> QuerySet[Any]:
        return scope.rows(self.model)

    def batches(self, rows: QuerySet[Any]) -> Iterator[list[Any]]:
        ordered = rows.only(*self.columns).order_by("pk")
        batch = list(ordered[: self.batch])
        while batch:
            yield batch
            batch = list(ordered.filter(pk__gt=batch[-1].pk)[: self.batch])

    def of_sessions(self, rows: QuerySet[Any], keys: Collection[str]) -> Iterator[Any]:
        if self.session:
            for batch in self.batches(rows.filter(**{f"{self.session}__in": keys})):
                yield from batch

    def said(self, row: Any) -> list[Any]:
        return [getattr(row, name) for name in self.searched or self.columns]

    def stating(self, batch: list[Any], sieve: Sieve) -> list[Any]:
        values = list(map(self.said, batch))
        return [row for row, caught in zip(batch, sieve.catches(values), strict=True) if caught]

    def scrubbed(self, row: Any, sieve: Sieve | None) -> dict[str, Any]:
        """The columns that change."""
        cleaned = {
            name: scrub(getattr(row, name), None if self.together else sieve)
            for name, scrub in self.columns.items()
        }
        changed = {name: value for name, value in cleaned.items() if value != getattr(row, name)}
        return changed and changed | dict(self.marks)


class Edit(NamedTuple):
    """The new values of one row's columns."""

    place: Place
    row_id: str
    columns: dict[str, Any]
