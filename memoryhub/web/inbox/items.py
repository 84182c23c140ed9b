"""The waiting items that a person may see, as rows of a page."""

from dataclasses import dataclass
from typing import Any

from django.db.models import QuerySet

from memoryhub.core.paging import Page, position_of
from memoryhub.inbox import listing
from memoryhub.inbox.kinds import KINDS, Kind
from memoryhub.owners.models import Owned
from memoryhub.owners.scope import Can, ScopeBreach
from memoryhub.web.access import Request, may, visible
from memoryhub.web.inbox.displays import BY_NAME, DISPLAYS, Details
from memoryhub.web.searching import contains, terms

PAGE = 25
MOST_COUNTED = 999


@dataclass
class Item:
    kind: Kind
    row: Owned
    can_review: bool
    details: Details | None = None

    @property
    def key(self) -> str:
        """The id of the item's row on a page."""
        return f"{self.kind.name}-{self.row.id}"

    @property
    def version(self) -> str:
        return str(getattr(self.details, "version", 1))

    @property
    def template(self) -> str:
        return f"inbox/{self.kind.name}.html"


def count(request: Request) -> str:
    """How many items this person can decide, as text: empty for none."""
    total = sum(
        visible(request, kind.waiting(), Can.REVIEW).order_by("id").values("id")[: MOST_COUNTED + 1].count()
        for kind in KINDS
    )
    if total > MOST_COUNTED:
        return f"{MOST_COUNTED}+"
    return str(total or "")


def page(
    request: Request, *, kind: str = "", owner: str = "", words: str = "", cursor: str = "", until: str = ""
) -> Page[Item]:
    """One page, without the items after the cursor `until`. Call `add_details` for those that are to be shown."""

    def narrow(each: Kind, waiting: QuerySet[Any]) -> QuerySet[Any]:
        rows = visible(request, waiting).select_related("owner")
        if owner:
            rows = rows.filter(owner__key=owner)
        for term in terms(words) if words else ():
            rows = rows.filter(BY_NAME[each.name].matching(term) | contains("owner__key", term))
        return rows

    found = listing.page(narrow, kind=kind, cursor=cursor, limit=PAGE)
    listed = found.items
    if not all(may(request, each.row.owner_id, Can.READ) for each in listed):
        raise ScopeBreach
    if until:
        last = position_of(until, listing.ORDER)
        listed = [each for each in listed if each.position <= last]
    items = [Item(each.kind, each.row, may(request, each.row.owner_id, Can.REVIEW)) for each in listed]
    return Page(items, found.next)


def add_details(items: list[Item]) -> None:
    for display in DISPLAYS:
        if of_kind := [item for item in items if item.kind is display.kind]:
            details = display.details([item.row for item in of_kind])
            for item in of_kind:
                item.details = details[item.row.id]
