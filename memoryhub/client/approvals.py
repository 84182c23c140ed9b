"""The calls about approvals, and the pace at which a client waits for a verdict."""

import math
import time
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from . import types
from .calls import Call, get, segment
from .transport import RETRIED, MemoryHubError

WAIT_SECONDS = 600
GRACE_SECONDS = 5


def request_approval(
    action: str,
    arguments: Mapping[str, Any],
    *,
    session: str,
    call_id: str | None = None,
    timeout: float | None = None,
) -> Call[types.Approval]:
    """Ask without waiting. Unless it is decided within `timeout` seconds, it is denied."""
    body = {
        "action": action,
        "arguments": dict(arguments),
        "session": session,
        "call_id": call_id or uuid.uuid4().hex,
        "expires_in": None if timeout is None else math.ceil(timeout),
    }
    # The call id already makes a repeat harmless.
    return Call("POST", "/approvals", types.Approval, body, writes=False)


def approval(approval_id: str) -> Call[types.Approval]:
    return get(f"/approvals/{segment(approval_id)}", types.Approval)


def pauses(timeout: float) -> Iterator[float]:
    """Yield the pause before each poll. The server denies at `timeout`, so after that it must be down."""
    deadline = time.monotonic() + timeout + GRACE_SECONDS
    pause = 0.05
    while time.monotonic() < deadline:
        yield pause
        pause = min(pause * 1.5, 1)
    raise MemoryHubError("memoryhub gave no verdict in time.")


@contextmanager
def ignoring_outages() -> Iterator[None]:
    """A request outlives a restart of the server, so an outage does not end the wait."""
    try:
        yield
    except MemoryHubError as error:
        if error.status is not None and error.status not in RETRIED:
            raise


def with_defaults(arguments: Mapping[str, Any], schema: Mapping[str, Any]) -> dict[str, Any]:
    """A rule must see the same call whether or not the model spells out a default."""
    properties = schema.get("properties", {})
    defaults = {
        name: about["default"]
        for name, about in properties.items()
        if isinstance(about, Mapping) and "default" in about
    }
    return defaults | dict(arguments)


def denial(answer: types.Approval) -> str:
    """What the model is told in place of the tool's result."""
    return f"This call was denied, and did not run. {answer.message}".strip()
