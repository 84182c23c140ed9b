"""One owner's inbox as a list. Each kind of item is read and decided with its own calls."""

from ninja import Query, Router

from memoryhub.api.common import Paging
from memoryhub.api.middleware import Request
from memoryhub.client import types
from memoryhub.core.paging import Page
from memoryhub.inbox import listing
from memoryhub.owners.scope import Can

router = Router()


@router.get("/inbox", response=types.Page[types.InboxItem])
def list_inbox(
    request: Request, paging: Query[Paging], kind: types.InboxKind | None = None
) -> Page[types.InboxItem]:
    """All that waits for a person, the riskiest first, as on the inbox's page. This needs a reviewer."""
    scope = request.scope
    scope.require(Can.READ)
    page = listing.page(
        lambda _, rows: rows.filter(owner_id=scope.owner.id),
        kind=kind,
        cursor=paging.cursor,
        limit=paging.limit,
    )
    scope.checked(item.row for item in page.items)
    items = [
        types.InboxItem(kind=item.kind.name, id=item.row.id, title=item.kind.title(item.row))
        for item in page.items
    ]
    return Page(items, page.next)
