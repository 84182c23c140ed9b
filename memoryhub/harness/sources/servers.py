"""MCP servers. Each owner has a connection of its own, since a server such as a browser remembers things."""

import asyncio
import json
import logging
import os
import threading
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from functools import cache
from typing import TYPE_CHECKING, Any, TypeVar

from pydantic import RootModel

from memoryhub.core.errors import HubError, Unavailable
from memoryhub.harness.sources.config import Source
from memoryhub.harness.sources.schemas import arguments_for
from memoryhub.harness.text import as_text
from memoryhub.tools.base import Interrupted, Tool, ToolContext, ask_by_default

if TYPE_CHECKING:
    import httpx2
    from mcp import Client, types

log = logging.getLogger(__name__)
T = TypeVar("T")

CONNECT_SECONDS = 60
IDLE_SECONDS = 300
# A server's list of tools is reused for this long.
LIST_SECONDS = 300
# A server that gave no list is not asked again for this long.
RETRY_SECONDS = 30
MAX_PAGES = 50

_starting = threading.Lock()
_lists: dict[Source, tuple[float, list[Tool] | None]] = {}


@cache
def _loop(pid: int) -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="mcp-clients", daemon=True).start()
    return loop


def _wait_for(work: Coroutine[Any, Any, T]) -> T:
    with _starting:
        loop = _loop(os.getpid())
    return asyncio.run_coroutine_threadsafe(work, loop).result()


@asynccontextmanager
async def _connected(
    source: Source, on_response: Callable[["httpx2.Response"], Awaitable[None]]
) -> AsyncIterator["Client"]:
    import httpx2
    from mcp import Client, StdioServerParameters
    from mcp.client.stdio import stdio_client
    from mcp.client.streamable_http import streamable_http_client

    async with AsyncExitStack() as stack:
        if source.url:
            # A server may keep a response open for long, so reading waits longer than connecting.
            timeout = httpx2.Timeout(30, read=300)
            http = await stack.enter_async_context(
                httpx2.AsyncClient(
                    headers=source.headers, timeout=timeout, event_hooks={"response": [on_response]}
                )
            )
            transport = streamable_http_client(source.url, http_client=http)
        else:
            program = StdioServerParameters(
                command=source.command[0], args=list(source.command[1:]), env=source.env
            )
            # A server's log can quote its arguments, and erasure could not reach ours.
            transport = stdio_client(program, errlog=stack.enter_context(open(os.devnull, "w")))  # noqa: PTH123, SIM115
        yield await stack.enter_async_context(Client(transport, validate_tool_results=False))


class _Connection:
    """A connection is held open by a task of its own, as the SDK requires, until it has been idle for a while."""

    def __init__(self, source: Source) -> None:
        self.client: asyncio.Future[Client] = asyncio.get_running_loop().create_future()
        self.users = 0
        self.used_at = time.monotonic()
        self.usable = True
        self.session_is_lost = False
        self.task = asyncio.create_task(self._hold(source))

    async def _check_session(self, response: "httpx2.Response") -> None:
        """The specification has a server answer 404 to an unknown session. Many answer 400, and name the session."""
        request = response.request
        if request.method != "POST" or "mcp-session-id" not in request.headers:
            return
        if response.status_code == 404 or (
            response.status_code == 400 and b"session" in (await response.aread()).lower()
        ):
            self.session_is_lost = True

    async def _hold(self, source: Source) -> None:
        try:
            async with (
                asyncio.timeout(CONNECT_SECONDS) as limit,
                _connected(source, self._check_session) as client,
            ):
                limit.reschedule(None)
                self.client.set_result(client)
                while self.users or (self.usable and time.monotonic() - self.used_at < IDLE_SECONDS):
                    await asyncio.sleep(1)
                self.usable = False
        except Exception:
            log.exception("The connection to the MCP server %s failed.", source.name)
        finally:
            self.usable = False
            if not self.client.done():
                self.client.set_exception(Unavailable(f"The MCP server {source.name} cannot be reached."))


_connections: dict[tuple[Source, str], _Connection] = {}


class _SessionLost(HubError):
    """The server no longer knows the connection's session, as after a restart, and so has done nothing."""


async def _using(source: Source, owner_id: str, work: Callable[["Client"], Awaitable[T]]) -> T:
    """Raise `Unavailable` if nothing was sent, `HubError` if the server refused, and `Interrupted` if nobody knows."""
    try:
        return await _using_connection(source, owner_id, work)
    except _SessionLost:
        return await _using_connection(source, owner_id, work)


async def _using_connection(source: Source, owner_id: str, work: Callable[["Client"], Awaitable[T]]) -> T:
    from mcp import MCPError, types

    for key in [key for key, each in _connections.items() if each.task.done()]:
        del _connections[key]
    connection = _connections.get((source, owner_id))
    if connection is None or not connection.usable:
        connection = _connections[source, owner_id] = _Connection(source)
    connection.users += 1
    try:
        client = await connection.client
        try:
            async with asyncio.timeout(source.timeout):
                return await work(client)
        except Exception as error:
            if source.url and isinstance(error, MCPError) and connection.session_is_lost:
                connection.usable = False
                raise _SessionLost(error.message) from None
            refusals = (types.INVALID_PARAMS, types.INVALID_REQUEST, types.METHOD_NOT_FOUND)
            if isinstance(error, MCPError) and error.code in refusals:
                raise HubError(error.message) from None
            connection.usable = False
            raise Interrupted(
                f"The MCP server {source.name} gave no answer ({type(error).__name__})."
            ) from None
    finally:
        connection.users -= 1
        connection.used_at = time.monotonic()


async def _list(client: "Client") -> list["types.Tool"]:
    found = []
    cursor = None
    for _ in range(MAX_PAGES):
        page = await client.list_tools(cursor=cursor, cache_mode="bypass")
        found += page.tools
        if not (cursor := page.next_cursor):
            break
    return found


def _part(part: "types.ContentBlock") -> str:
    text: str | None = getattr(getattr(part, "resource", part), "text", None)
    if text is not None:
        return text
    return getattr(part, "uri", None) or f"[{part.type} left out]"


def _repeats(text: str, structured: object) -> bool:
    """A server should send its structured result as text too. The SDKs wrap a plain value as {"result": value}."""
    values: list[object] = [text]
    with suppress(ValueError, RecursionError):
        values.append(json.loads(text))
    return any(structured in (value, {"result": value}) for value in values)


def _text(result: "types.CallToolResult") -> str:
    parts = list(map(_part, result.content))
    structured = result.structured_content
    is_repeated = structured == {"result": parts} or any(_repeats(part, structured) for part in parts)
    if structured is not None and not is_repeated:
        parts.append(as_text(structured))
    return "\n".join(parts) if parts else "Done."


def _tool(source: Source, listed: "types.Tool") -> Tool:
    def run(context: ToolContext, arguments: RootModel[dict[str, Any]]) -> object:
        call = _using(
            source, context.scope.owner.id, lambda client: client.call_tool(listed.name, arguments.root)
        )
        result = _wait_for(call)
        if result.is_error:
            raise HubError(_text(result))
        return _text(result)

    return Tool(
        source.full_name(listed.name),
        listed.description or "",
        arguments_for(listed.input_schema),
        run,
        read_only=source.only_reads(listed.name),
        outside=True,
        consent=ask_by_default,
    )


def tools(source: Source, owner_id: str) -> list[Tool]:
    until, found = _lists.get(source, (0.0, None))
    if time.monotonic() >= until:
        try:
            listed = _wait_for(_using(source, owner_id, _list))
            found = [_tool(source, each) for each in listed if source.offers(each.name)]
            life = LIST_SECONDS
        except HubError:
            life = RETRY_SECONDS  # An older list still serves; its calls say that the server is down.
        _lists[source] = time.monotonic() + life, found
    if found is None:
        raise Unavailable
    return found
