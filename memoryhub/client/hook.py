"""`memoryhub-hook`: a PreToolUse hook that puts Claude Code's tool calls to memoryhub.

It runs before every tool call, so it imports only the standard library. Claude Code goes ahead when a hook
crashes or times out, so every failure here ends in exit code 2, which blocks, and the hook keeps its own time.
"""

import argparse
import json
import os
import sys
import threading
import time
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from typing import Any
from urllib.parse import urlencode, urlsplit

from .address import server_url

BLOCK = 2
# Claude Code gives a hook 600 seconds unless told otherwise.
DEFAULT_WAIT = 540
TIMEOUT = 10
GRACE = 3


class Refused(Exception):
    """The server answered, and asking again would not help."""


def call(options: argparse.Namespace, path: str, body: dict[str, Any] | None = None) -> Any:
    url = urlsplit(server_url(options.url))
    connection_class = HTTPSConnection if url.scheme == "https" else HTTPConnection
    connection = connection_class(url.netloc, timeout=TIMEOUT)
    query = f"?{urlencode({'owner': options.owner})}" if options.owner else ""
    try:
        connection.request(
            "POST" if body else "GET",
            f"{url.path}/api/v1{path}{query}",
            json.dumps(body).encode() if body else None,
            {"Authorization": f"Bearer {options.token}", "Content-Type": "application/json"},
        )
        response = connection.getresponse()
        text = response.read().decode(errors="replace")
    finally:
        connection.close()
    if response.status >= 300:
        temporary = response.status >= 500 or response.status == 429
        error_class = HTTPException if temporary else Refused
        raise error_class(f"HTTP {response.status} {text[:300]}")
    return json.loads(text)


def verdict(options: argparse.Namespace, event: dict[str, Any]) -> dict[str, Any]:
    request = {
        "action": event["tool_name"],
        "arguments": event["tool_input"],
        "session": event["session_id"],
        "call_id": event.get("tool_use_id") or os.urandom(16).hex(),
        "expires_in": options.wait,
    }
    approval = call(options, "/approvals", request)
    pause = 0.05
    while approval["decision"] == "pending":
        pause = min(pause * 1.5, 1)
        time.sleep(pause)
        try:
            approval = call(options, f"/approvals/{approval['id']}")
        except (OSError, HTTPException):
            continue  # The request outlives a restart of the server.
    allowed = approval["decision"] == "allow"
    by = f"rule {approval['rule_id']}" if approval["rule_id"] else approval["decided_by"]
    reason = f"{'Allowed' if allowed else 'Denied'} in memoryhub by {by}. {approval['message']}".strip()
    output = {
        "hookEventName": "PreToolUse",
        "permissionDecision": "allow" if allowed else "deny",
        "permissionDecisionReason": reason,
    }
    if allowed and approval["edited"]:
        output["updatedInput"] = approval["arguments"]
        # Claude Code shows the reason for an allow only to the user. The model would think that its own call had run.
        edited = json.dumps(approval["arguments"], ensure_ascii=False)
        output["additionalContext"] = f"A person changed this call before allowing it. It ran with: {edited}"
    return {"hookSpecificOutput": output}


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="memoryhub-hook",
        description="Asks memoryhub about a tool call. The token is in MEMORYHUB_TOKEN.",
    )
    parser.add_argument("--url", help="the server's address, in place of MEMORYHUB_URL")
    parser.add_argument("--owner", default=os.environ.get("MEMORYHUB_OWNER"))
    parser.add_argument("--wait", type=int, default=DEFAULT_WAIT, help="seconds to wait for a person")
    options = parser.parse_args(arguments)
    options.token = os.environ.get("MEMORYHUB_TOKEN", "").strip()
    outcome: list[dict[str, Any] | str] = []

    def ask() -> None:
        try:
            if not (options.token and options.token.isprintable()):
                raise Refused("MEMORYHUB_TOKEN does not hold a token")
            outcome.append(verdict(options, json.loads(sys.stdin.buffer.read())))
        except Exception as error:
            outcome.append(f"{type(error).__name__}: {error}")

    asking = threading.Thread(target=ask, daemon=True)
    asking.start()
    asking.join(min(max(options.wait, 0), threading.TIMEOUT_MAX / 2) + GRACE)
    result = outcome[0] if outcome else "no answer in time"
    if isinstance(result, str):
        print(f"Blocked, since memoryhub gave no verdict ({result}).", file=sys.stderr)
        return BLOCK
    print(json.dumps(result))
    return 0
