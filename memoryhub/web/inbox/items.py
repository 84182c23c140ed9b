"""The kinds of waiting items as one list: blocking ones first, optional ones last, and otherwise the oldest first."""

from dataclasses import dataclass

from memoryhub.core.paging import Page, cursor_at, position_of
from memoryhub.owners.models import Owned
from memoryhub.owners.scope import Can, ScopeBreach
from memoryhub.web.access import Request, may, visible
from memoryhub.web.inbox.kinds import KINDS, Details, Kind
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

    @property
    def position(self) -> str:
        """The item's sort key: its kind's priority as one digit, then its id."""
        return _priority(self.kind) + self.row.id


def _priority(kind: Kind) -> str:
    if kind.blocking:
        return "0"
    return "2" if kind.optional else "1"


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
    request: Request, *, kind: str = "", owner: str = "", words: str = "", cursor: str = ""
) -> Page[Item]:
    """One page of the items that this person may see. Call `add_details` for those that are to be shown."""
    after = position_of(cursor, "inbox") if cursor else "0"
    after_priority, after_id = after[0], after[1:]
    items = []
    for each in KINDS:
        if kind not in ("", each.name) or _priority(each) < after_priority:
            continue
        rows = visible(request, each.waiting()).select_related("owner").order_by("id")
        if _priority(each) == after_priority:
            rows = rows.filter(id__gt=after_id)
        if owner:
            rows = rows.filter(owner__key=owner)
        for term in terms(words) if words else ():
            rows = rows.filter(each.matching(term) | contains("owner__key", term))
        items += [Item(each, row, may(request, row.owner_id, Can.REVIEW)) for row in rows[: PAGE + 1]]
    items.sort(key=lambda item: item.position)
    shown = items[:PAGE]
    if not all(may(request, item.row.owner_id, Can.READ) for item in shown):
        raise ScopeBreach
    if len(items) > PAGE:
        return Page(shown, cursor_at(shown[-1].position, "inbox"))
    return Page(shown)


def add_details(items: list[Item]) -> None:
    for kind in KINDS:
        if of_kind := [item for item in items if item.kind is kind]:
            details = kind.details([item.row for item in of_kind])
            for item in of_kind:
                item.details = details[item.row.id]
