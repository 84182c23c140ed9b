"""The whole server as one ASGI app. Django runs as WSGI behind it, which is three times as fast."""

import asyncio
import contextvars
import gc
import io
import os
from typing import Any

from a2wsgi import WSGIMiddleware
from a2wsgi.wsgi import build_environ
from django.core.handlers.wsgi import WSGIRequest
from django.core.wsgi import get_wsgi_application
from django.db import connection
from starlette.responses import JSONResponse
from starlette.types import Message, Receive, Scope, Send

from memoryhub.core import limits

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "memoryhub.settings")
THREADS = 16

wsgi: Any = get_wsgi_application()
pages: Any = WSGIMiddleware(wsgi, workers=THREADS)

from memoryhub.api.door import OPEN_PATHS, PREFIX, ApiMiddleware
from memoryhub.core.middleware import observed
from memoryhub.mcp import server as mcp
from memoryhub.memory import recency
from memoryhub.memory.local import loader

# The first two middlewares, which answer every API call. The rest of Django's handler would only cost time.
door: Any = ApiMiddleware(wsgi.get_response)
api = observed(door)


async def application(scope: Scope, receive: Receive, send: Send) -> None:
    if scope["type"] == "lifespan":
        gc.freeze()  # Otherwise a full collection walks every imported module, in the middle of a request.
        loader.start()
        recency.keep_flushing()
        await receive()
        async with mcp.manager.run():
            await send({"type": "lifespan.startup.complete"})
            await receive()
        await send({"type": "lifespan.shutdown.complete"})
    elif scope["type"] == "http":
        await _answer(scope, receive, send)
    else:
        await pages(scope, receive, send)


async def _answer(scope: Scope, receive: Receive, send: Send) -> None:
    headers, path = dict(scope["headers"]), scope["path"]
    is_api, is_mcp = path.startswith(PREFIX) and path not in OPEN_PATHS, path in ("/mcp", "/mcp/")
    size = int(headers.get(b"content-length", 0))
    is_form = headers.get(b"content-type", b"").startswith(b"multipart/") and not (is_api or is_mcp)
    is_upload = is_form and size > limits.REQUEST_BYTES
    limit = limits.UPLOAD_BYTES if is_upload else limits.REQUEST_BYTES
    body = bytearray()
    if size <= limit and not is_upload:
        # Read here: a2wsgi would hand Django a chunked body as empty, and a slow sender would hold a thread.
        while len(body) <= limit:
            message = await receive()
            if message["type"] == "http.disconnect":
                return
            body += message.get("body", b"")
            if not message.get("more_body"):
                break
        size, receive = len(body), _replaying(bytes(body), receive)
        others = [
            pair for pair in scope["headers"] if pair[0] not in (b"content-length", b"transfer-encoding")
        ]
        scope = {**scope, "headers": [*others, (b"content-length", b"%d" % size)]}

    if size > limit:
        refusal = JSONResponse({"detail": f"The request is past the limit of {limit:,} bytes."}, 413)
        await refusal(scope, receive, send)
    elif is_api:
        work = contextvars.copy_context().run
        for message in await asyncio.get_running_loop().run_in_executor(
            pages.executor, work, _whole, scope, body
        ):
            await send(message)
    else:
        await (mcp.application if is_mcp else pages)(scope, receive, send)


def _whole(scope: Any, body: Any) -> list[Message]:
    """An API call's whole answer in one visit to a thread. Streaming it, as a2wsgi does, takes five."""
    stream: Any = io.BytesIO(body)
    environ: Any = build_environ(scope, stream)
    connection.close_if_unusable_or_obsolete()
    response = api(WSGIRequest(environ))
    headers = [(name.lower().encode(), value.encode("latin-1")) for name, value in response.items()]
    start = {"type": "http.response.start", "status": response.status_code, "headers": headers}
    return [start, {"type": "http.response.body", "body": response.content}]


def _replaying(body: bytes, receive: Receive) -> Receive:
    waiting = [{"type": "http.request", "body": body}]

    async def replay() -> Message:
        return waiting.pop() if waiting else await receive()

    return replay
