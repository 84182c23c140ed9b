from ninja import Query, Router

from memoryhub.api.common import Paging
from memoryhub.api.middleware import Request
from memoryhub.client import types
from memoryhub.core.paging import Page
from memoryhub.memory import transcripts
from memoryhub.memory.models import Session
from memoryhub.owners.scope import Can

router = Router()


@router.get("/sessions", response=types.Page[types.Session])
def list_sessions(request: Request, paging: Query[Paging]) -> Page[Session]:
    """The newest first. This needs a reviewer."""
    request.scope.require(Can.READ)
    return request.scope.page(request.scope.rows(Session), order="-id", **dict(paging))


@router.get("/sessions/messages", response=types.Page[types.StoredMessage])
def list_messages(request: Request, session: str, paging: Query[Paging]) -> Page[types.StoredMessage]:
    """A transcript in order, as it is stored, for a reviewer. It may state forgotten facts, so keep it from models."""
    request.scope.require(Can.READ)
    found = transcripts.session_named(request.scope, session)
    page = request.scope.page(found.messages.all(), order="number", **dict(paging))
    messages = [types.StoredMessage.model_validate(vars(row) | {"session": found.key}) for row in page.items]
    return Page(messages, page.next)
