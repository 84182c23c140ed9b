"""The kinds of waiting items as one list: by rank, and within a rank the oldest first."""

from dataclasses import dataclass

from memoryhub.core.paging import Page, cursor_at, position_of
from memoryhub.owners.models import Owned
from memoryhub.owners.scope import Can, ScopeBreach
from memoryhub.web.access import Request, may, visible
from memoryhub.web.inbox.kinds import KINDS, Details, Kind
from memoryhub.web.inbox.ranks import Rank
from memoryhub.web.searching import contains, terms

PAGE = 25
MOST_COUNTED = 999


@dataclass
class Item:
    kind: Kind
    row: Owned
    can_review: bool
    rank: Rank = Rank.USUAL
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
        """The item's sort key: its rank as one digit, then its id."""
        return f"{self.rank}{self.row.id}"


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
    after_rank, after_id = after[0], after[1:]
    ranked = [
        (rank, each, rows) for each in KINDS if kind in ("", each.name) for rank, rows in each.by_rank()
    ]
    items: list[Item] = []
    for rank, each, waiting in sorted(ranked, key=lambda entry: entry[0]):
        is_full = len(items) > PAGE and items[PAGE].rank < rank
        if str(rank) < after_rank or is_full:
            continue
        rows = visible(request, waiting).select_related("owner").order_by("id")
        if str(rank) == after_rank:
            rows = rows.filter(id__gt=after_id)
        if owner:
            rows = rows.filter(owner__key=owner)
        for term in terms(words) if words else ():
            rows = rows.filter(each.matching(term) | contains("owner__key", term))
        items += [Item(each, row, may(request, row.owner_id, Can.REVIEW), rank) for row in rows[: PAGE + 1]]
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
