from typing import Any

from ninja import Query, Router
from pydantic import Field

from memoryhub.api.common import Body, Paging
from memoryhub.api.middleware import Request
from memoryhub.client import types
from memoryhub.core.metadata import Metadata
from memoryhub.core.paging import cursor_at, position_of
from memoryhub.tools import gate
from memoryhub.tools.memory import TOOLS

router = Router()


class ToolCall(Body):
    arguments: dict[str, Any] = {}
    session: str | None = None
    message_id: str | None = Field(None, description="The user's message that the call answers.")
    metadata: Metadata | None = Field(
        None, description="It marks what the call writes, and filters what it reads."
    )


@router.get("/tools", response=types.Page[types.Tool])
def list_tools(request: Request, paging: Query[Paging]) -> object:
    """The memory tools, with JSON schemas for their arguments."""
    start = position_of(paging.cursor, "tools") if paging.cursor else 0
    end = start + paging.limit
    return {
        "items": list(TOOLS.values())[start:end],
        "next": cursor_at(end, "tools") if end < len(TOOLS) else None,
    }


@router.post("/tools/{name}", response=types.ToolResult)
def call_tool(request: Request, name: str, body: ToolCall) -> object:
    """Call one as a model would: with an agent's rights, after the rules. A denied call is a 403."""
    return {
        "result": gate.call(
            request.scope.within(body.metadata),
            name,
            body.arguments,
            session=body.session or "",
            message_id=body.message_id or "",
        )
    }
