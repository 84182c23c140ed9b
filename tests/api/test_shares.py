"""One caller can neither fill the memory nor take every thread."""

import asyncio
import json
import tracemalloc

import pytest

from memoryhub.api import shares
from memoryhub.core import limits
from tests.mcp.test_server import run


@pytest.mark.parametrize(
    ("path", "body", "limit"),
    [
        ("/messages", {"session": "s", "messages": [{}] * 200_000}, limits.BATCH),
        ("/messages", {"session": "s", "messages": [{}] * 2_000_000}, limits.JSON_VALUES),
        ("/facts/batch", {"facts": [{}] * 200_000}, limits.BATCH),
        ("/rules", {"action": "a", "effect": "ask", "conditions": [{}] * 200_000}, limits.BATCH),
        (
            "/tools/write_memory",
            {"arguments": {"topic": "A", "memory": "B", "replaces": [1] * 200_000}},
            limits.BATCH,
        ),
    ],
    ids=range(5),
)
def test_a_list_is_counted_before_its_items_are_validated(api, path, body, limit):
    raw = json.dumps(body).encode()
    tracemalloc.start()
    response = api.call("POST", path, raw)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert response.status_code == 413 and f"{limit:,}" in response.json()["detail"]
    assert peak < 100 * 2**20


def test_commas_within_a_text_are_no_values():
    limits.require_few_values(json.dumps({"text": 'a\\", ' * limits.JSON_VALUES}).encode())


def test_a_busy_owner_waits_alone_and_a_call_whose_caller_left_is_dropped():
    async def scenario():
        started, release = [], asyncio.Event()

        async def call(name, owner, *, leaves=False):
            async def receive():
                await (asyncio.sleep(0) if leaves else asyncio.Event().wait())

            scope = {"headers": [(b"authorization", b"Bearer x")], "query_string": b"owner=" + owner}
            async with shares.turn_of(scope, receive) as is_wanted:
                if is_wanted:
                    started.append(name)
                    await release.wait()

        calls = [call("busy", b"ann") for _ in range(shares.CALLS_AT_ONCE)]
        calls += [call("left", b"ann", leaves=True), call("late", b"ann"), call("quiet", b"ben")]
        running = asyncio.gather(*calls)
        await asyncio.sleep(shares.WATCHED_AFTER_SECONDS)
        for _ in range(10):
            await asyncio.sleep(0.01)
        before = list(started)
        release.set()
        await running
        return before, started[len(before) :]

    assert run(scenario()) == (["busy"] * shares.CALLS_AT_ONCE + ["quiet"], ["late"])
