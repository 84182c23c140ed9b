from ninja import Query, Router
from pydantic import Field

from memoryhub.api.common import NO_REASON, Body, Paging, Reason
from memoryhub.api.middleware import Request
from memoryhub.client import types
from memoryhub.core import limits
from memoryhub.core.paging import Page
from memoryhub.memory import history, undoing
from memoryhub.memory.models import Change

router = Router()


class SessionUndo(Body):
    session: str
    restore: list[str] = Field(
        [], max_length=limits.BATCH, description="Facts that it forgot, to bring back."
    )


@router.get("/changes", response=types.Page[types.Change])
def list_changes(request: Request, paging: Query[Paging]) -> Page[Change]:
    """Newest first."""
    return request.scope.page(history.changes(request.scope), order="-number", **dict(paging))


@router.post("/changes/{change_id}/undo", response=types.Change)
def undo_change(request: Request, change_id: str, body: Reason = NO_REASON) -> Change:
    """Make a new change that reverses this one. Refused if what it touched has changed since."""
    return undoing.undo(request.scope, change_id, reason=body.reason or "")


@router.post("/sessions/undo", response=types.Undone)
def undo_session(request: Request, body: SessionUndo) -> undoing.Undone:
    """Take back what a session wrote. A fact that another writer gives stays, and so does a forgetting."""
    return undoing.undo_session(request.scope, body.session, restore=body.restore)
