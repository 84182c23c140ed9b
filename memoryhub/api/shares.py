"""Each caller's share of the request threads. A call past the share waits in the event loop, and holds none."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from urllib.parse import parse_qs
from weakref import WeakValueDictionary

from starlette.types import Receive, Scope

CALLS_AT_ONCE = 4

_shares: WeakValueDictionary[int, asyncio.Semaphore] = WeakValueDictionary()


@asynccontextmanager
async def turn_of(scope: Scope, receive: Receive) -> AsyncIterator[bool]:
    """Wait until this token's calls for this owner leave room. The value is whether the caller is still there.

    The body must have been read, so that the next thing to be received is the caller's leaving.
    """
    token = dict(scope["headers"]).get(b"authorization")
    owners = parse_qs(scope["query_string"].decode("latin-1")).get("owner", [])
    share = _shares.setdefault(hash((token, *owners)), asyncio.Semaphore(CALLS_AT_ONCE))
    if not share.locked():
        async with share:
            yield True
        return
    leaving = asyncio.ensure_future(receive())
    try:
        async with share:
            leaving.cancel()
            yield not leaving.done()
    finally:
        leaving.cancel()
