"""One owner's inbox as a list. Each kind of item is read and decided with its own calls."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from django.db.models import QuerySet
from ninja import Query, Router

from memoryhub.api.common import Paging
from memoryhub.api.middleware import Request
from memoryhub.approvals import requests
from memoryhub.approvals.models import Approval
from memoryhub.client import types
from memoryhub.consolidation.models import Proposal
from memoryhub.core.paging import Page, cursor_at, position_of
from memoryhub.memory.models import Fact, Status, Suspect, TombstoneState
from memoryhub.owners.scope import Can, Scope

router = Router()


@dataclass
class Waiting:
    kind: types.InboxKind
    rows: QuerySet[Any]
    title: Callable[[Any], str]


def _waiting(scope: Scope) -> list[Waiting]:
    """The kinds in the order in which they are listed. An agent is stopped until an approval is decided."""
    facts = scope.rows(Fact).defer("vector")
    proposals = scope.rows(Proposal).filter(status=Proposal.Status.OPEN, topic__gone="")
    return [
        Waiting("approval", requests.up_next(scope.rows(Approval)), lambda approval: approval.action),
        Waiting("held", facts.filter(status=Status.HELD), lambda fact: fact.text),
        Waiting("proposal", proposals.select_related("topic"), lambda proposal: proposal.topic.title),
        Waiting("tombstone", facts.filter(tombstone=TombstoneState.PENDING), lambda fact: fact.text),
        Waiting("suspect", scope.rows(Suspect).filter(erasing=False), lambda suspect: suspect.place),
    ]


@router.get("/inbox", response=types.Page[types.InboxItem])
def list_inbox(
    request: Request, paging: Query[Paging], kind: types.InboxKind | None = None
) -> Page[types.InboxItem]:
    """All that waits for a person: approvals first, and within each kind the oldest. This needs a reviewer."""
    scope = request.scope
    scope.require(Can.READ)
    # A position is the kind's place as one digit, and then the item's id.
    after = position_of(paging.cursor, "inbox items") if paging.cursor else "0"
    found: dict[str, types.InboxItem] = {}
    for place, waiting in enumerate(_waiting(scope)):
        if kind not in (None, waiting.kind) or place < int(after[0]):
            continue
        rows = waiting.rows.filter(id__gt=after[1:]) if place == int(after[0]) else waiting.rows
        for row in scope.checked(rows.order_by("id")[: paging.limit + 1 - len(found)]):
            found[f"{place}{row.id}"] = types.InboxItem(
                kind=waiting.kind, id=row.id, title=waiting.title(row)
            )
    items = list(found.values())[: paging.limit]
    if len(found) > paging.limit:
        return Page(items, cursor_at(list(found)[paging.limit - 1], "inbox items"))
    return Page(items)
