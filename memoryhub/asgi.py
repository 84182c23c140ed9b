"""The whole server as one ASGI app. Django runs as WSGI behind it, which is three times as fast as its ASGI mode."""

import gc
import os
from typing import Any

from a2wsgi import WSGIMiddleware
from django.core.wsgi import get_wsgi_application
from starlette.responses import JSONResponse
from starlette.types import Message, Receive, Scope, Send

from memoryhub.core import limits

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "memoryhub.settings")

THREADS = 16
# The type stubs of Django, a2wsgi and Starlette each describe these protocols in their own way.
wsgi_application: Any = get_wsgi_application()
django_application: Any = WSGIMiddleware(wsgi_application, workers=THREADS)
# The health check has a thread of its own, so that it answers while all the others are busy.
health_application: Any = WSGIMiddleware(wsgi_application, workers=1)

from memoryhub.api import shares
from memoryhub.api.middleware import is_api_call
from memoryhub.core.errors import TooLarge
from memoryhub.mcp import server as mcp
from memoryhub.memory import flushing
from memoryhub.memory.model_loader import loader

MCP_PATHS = ("/mcp", "/mcp/")


async def application(scope: Scope, receive: Receive, send: Send) -> None:
    if scope["type"] == "lifespan":
        await _live(receive, send)
    elif scope["type"] == "http":
        await _answer(scope, receive, send)
    else:
        await django_application(scope, receive, send)


async def _live(receive: Receive, send: Send) -> None:
    gc.freeze()  # Otherwise a full collection walks every imported module, in the middle of a request.
    loader.start()
    flushing.keep_flushing()
    await receive()
    async with mcp.manager.run():
        await send({"type": "lifespan.startup.complete"})
        await receive()
    await send({"type": "lifespan.shutdown.complete"})


async def _answer(scope: Scope, receive: Receive, send: Send) -> None:
    """Enforce the size limits, and hand the request to the MCP server or to Django."""
    headers, path = dict(scope["headers"]), scope["path"]
    is_page = not is_api_call(path) and path not in MCP_PATHS
    is_form = is_page and headers.get(b"content-type", b"").startswith(b"multipart/")
    size = int(headers.get(b"content-length", 0))
    is_upload = is_form and size > limits.REQUEST_BYTES
    limit = limits.UPLOAD_BYTES if is_upload else limits.REQUEST_BYTES
    if is_upload and size <= limit:
        await django_application(scope, receive, send)
        return
    # The body is read here: a2wsgi would pass a chunked one on as empty, and a slow sender would hold a thread.
    body = await _read_body(receive, limit) if size <= limit else b""
    if body is None:
        return
    try:
        if max(size, len(body)) > limit:
            raise TooLarge(f"The request is past the limit of {limit:,} bytes.")
        if len(scope["query_string"]) > limits.QUERY_STRING_BYTES:
            raise TooLarge(f"The query string is past the limit of {limits.QUERY_STRING_BYTES:,} bytes.")
        if path in MCP_PATHS:
            limits.require_few_values(body)
    except TooLarge as error:
        await JSONResponse({"detail": str(error)}, error.status)(scope, receive, send)
        return
    scope, replaying = _with_content_length(scope, len(body)), _replaying(body, receive)
    if is_page:
        await (health_application if path == "/health" else django_application)(scope, replaying, send)
        return
    async with shares.turn_of(scope, receive) as is_wanted:
        if is_wanted:
            await (mcp.application if path in MCP_PATHS else django_application)(scope, replaying, send)


async def _read_body(receive: Receive, limit: int) -> bytes | None:
    """The body, up to a little past the limit. None if the client has left."""
    body = bytearray()
    while len(body) <= limit:
        message = await receive()
        if message["type"] == "http.disconnect":
            return None
        body += message.get("body", b"")
        if not message.get("more_body"):
            break
    return bytes(body)


def _with_content_length(scope: Scope, size: int) -> Scope:
    others = [pair for pair in scope["headers"] if pair[0] not in (b"content-length", b"transfer-encoding")]
    return {**scope, "headers": [*others, (b"content-length", b"%d" % size)]}


def _replaying(body: bytes, receive: Receive) -> Receive:
    """A `receive` that first gives the body that has been read."""
    waiting = [{"type": "http.request", "body": body}]

    async def replay() -> Message:
        return waiting.pop() if waiting else await receive()

    return replay
