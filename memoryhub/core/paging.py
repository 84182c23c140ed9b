"""Keyset paging, so that a late page costs the same as the first."""

from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from django.core import signing
from django.db.models import QuerySet

from memoryhub.core import limits
from memoryhub.core.errors import Invalid

T = TypeVar("T")

# A filter that no index serves reads this many rows a request.
SCANNED = 10_000


@dataclass
class Page(Generic[T]):
    items: list[T]
    next: str | None = None


def _signer(order: str) -> signing.Signer:
    return signing.Signer(salt=f"cursor{order}", sep=".")


def cursor_at(position: str | int, order: str) -> str:
    return _signer(order).sign_object(position)


def position_of(cursor: str, order: str) -> Any:
    try:
        return _signer(order).unsign_object(cursor)
    except signing.BadSignature:
        raise Invalid("The cursor is not one that this list gave out.") from None


def paged(rows: QuerySet[Any], *, order: str = "id", cursor: str | None = None, limit: int = 50) -> Page[Any]:
    """One page of `rows`. `order` names a field that is unique among them, with "-" for descending."""
    if not 1 <= limit <= limits.PAGE:
        raise Invalid(f"The limit must be between 1 and {limits.PAGE:,}.")
    field = order.removeprefix("-")
    if cursor:
        comparison = "lt" if order.startswith("-") else "gt"
        rows = rows.filter(**{f"{field}__{comparison}": position_of(cursor, order)})
    items = list(rows.order_by(order)[: limit + 1])
    if len(items) <= limit:
        return Page(items)
    return Page(items[:limit], cursor_at(getattr(items[limit - 1], field), order))


def oldest_scanned(rows: QuerySet[Any], cursor: str | None = None, scanned: int = 0) -> str:
    """The oldest id that one request reads of these rows, newest first. Empty if that is all of them."""
    scanned = scanned or SCANNED
    ids = rows.order_by("-id").values_list("id", flat=True)
    if cursor:
        ids = ids.filter(id__lt=position_of(cursor, "-id"))
    return next(iter(ids[scanned : scanned + 1]), "")
