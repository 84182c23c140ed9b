from datetime import datetime

from ninja import Query, Router
from pydantic import Field

from memoryhub.api.common import Body, Paging
from memoryhub.api.middleware import Request
from memoryhub.client import types
from memoryhub.core.paging import Page
from memoryhub.memory import transcripts

router = Router()


class MessageIn(Body):
    role: types.Role
    text: str
    at: datetime | None = Field(None, description="When it was said. Otherwise now.")


class MessagesIn(Body):
    session: str
    messages: list[MessageIn]


@router.post("/messages", response=types.Appended)
def append_messages(request: Request, body: MessagesIn) -> types.Appended:
    """Add to a session's transcript. With a model set, a job then extracts facts from the user's messages."""
    new = [transcripts.NewMessage(**message.model_dump()) for message in body.messages]
    rows = transcripts.append(request.scope, body.session, new, extract=True)
    return types.Appended(session=body.session, ids=[row.id for row in rows])


@router.get("/messages/search", response=types.Page[types.Message])
def search_messages(
    request: Request, q: str, paging: Query[Paging], session: str | None = None
) -> Page[types.Message]:
    """Messages that contain every word, newest first. Those that state a forgotten fact are left out."""
    page = transcripts.search(request.scope, q, session=session, **dict(paging))
    found = [types.Message.model_validate(vars(row) | {"session": row.session.key}) for row in page.items]
    return Page(found, page.next)
