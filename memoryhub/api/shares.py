"""Each owner's share of the request threads. A call past the share waits in the event loop, and holds none."""

import asyncio
import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from urllib.parse import parse_qs
from weakref import WeakValueDictionary

from starlette.types import Receive, Scope

from memoryhub.core.turns import caller_left

CALLS_AT_ONCE = 4
# Nearly every call has ended by then, and is spared the cost of being watched.
WATCHED_AFTER_SECONDS = 0.05

_shares: WeakValueDictionary[int, asyncio.Semaphore] = WeakValueDictionary()


@asynccontextmanager
async def turn_of(scope: Scope, receive: Receive) -> AsyncIterator[bool]:
    """Wait until the other calls for this owner leave room. The value is whether the caller is still there.

    The body must have been read, so that the next thing to be received is the caller's leaving.
    """
    has_left = threading.Event()
    watchers: list[asyncio.Task[None]] = []

    async def watch() -> None:
        await receive()
        has_left.set()

    loop = asyncio.get_running_loop()
    timer = loop.call_later(WATCHED_AFTER_SECONDS, lambda: watchers.append(loop.create_task(watch())))
    token = caller_left.set(has_left)
    try:
        async with _share_of(scope):
            yield not has_left.is_set()
    finally:
        caller_left.reset(token)
        timer.cancel()
        for watcher in watchers:
            watcher.cancel()


def _share_of(scope: Scope) -> asyncio.Semaphore:
    """A call that names no owner has a token that is bound to one."""
    owners = parse_qs(scope["query_string"].decode("latin-1")).get("owner")
    key = tuple(owners) if owners else dict(scope["headers"]).get(b"authorization")
    return _shares.setdefault(hash(key), asyncio.Semaphore(CALLS_AT_ONCE))
