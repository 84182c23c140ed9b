"""The kinds of waiting items as one list: blocking ones first, then the oldest."""

from dataclasses import dataclass
from typing import Any

from memoryhub.core.paging import Page, cursor_at, position_of
from memoryhub.owners.scope import Can, ScopeBreach
from memoryhub.web.access import Request, may, visible
from memoryhub.web.inbox.kinds import KINDS, Kind
from memoryhub.web.inbox.proposals import Gist
from memoryhub.web.searching import contains

PAGE = 25
MOST_COUNTED = 999


@dataclass
class Item:
    kind: Kind
    row: Any
    can_review: bool
    gist: Gist | None = None

    @property
    def place(self) -> str:
        return f"{int(not self.kind.blocking)}{self.row.id}"


def count(request: Request) -> str:
    """How many items this person can decide, as text: empty for none."""
    total = sum(
        visible(request, kind.waiting(), Can.REVIEW).order_by("id").values("id")[: MOST_COUNTED + 1].count()
        for kind in KINDS
    )
    return f"{MOST_COUNTED}+" if total > MOST_COUNTED else str(total or "")


def page(
    request: Request, *, kind: str = "", owner: str = "", words: str = "", cursor: str = ""
) -> Page[Item]:
    after = position_of(cursor, "inbox") if cursor else "0"
    items = []
    for each in KINDS:
        band = str(int(not each.blocking))
        if kind in ("", each.name) and band >= after[0]:
            rows = visible(request, each.waiting()).select_related("owner").order_by("id")
            rows = rows.filter(id__gt=after[1:]) if band == after[0] else rows
            rows = rows.filter(owner__key=owner) if owner else rows
            rows = rows.filter(each.matching(words) | contains("owner__key", words)) if words else rows
            items += [Item(each, row, may(request, row.owner_id, Can.REVIEW)) for row in rows[: PAGE + 1]]
    items.sort(key=lambda item: item.place)
    shown = items[:PAGE]
    if not all(may(request, item.row.owner_id, Can.READ) for item in shown):
        raise ScopeBreach
    for each in KINDS:
        if mine := [item for item in shown if item.kind is each]:
            gists = each.prepare([item.row for item in mine]) or {}
            for item in mine:
                item.gist = gists.get(item.row.id)
    return Page(shown, cursor_at(shown[-1].place, "inbox") if len(items) > PAGE else None)
