"""The hooks that Claude Code runs. Only the one for approvals can stop anything.

That one runs before every tool call, so this module loads the HTTP client only where it is needed.
"""

import argparse
import json
import os
import sys
import threading
from pathlib import Path

from .. import hook
from ..state import state_file

# How long each hook may take. A sync that is cut off goes on at the next one.
SECONDS = {"sync": 40, "context": 5}


def token_file(project_folder: Path) -> Path:
    return state_file("tokens", str(project_folder))


def run(options: argparse.Namespace) -> int:
    saved = token_file(options.folder)
    if saved.exists():
        os.environ["MEMORYHUB_TOKEN"] = saved.read_text()
    if options.name == "approve":
        return hook.main([f"--url={options.url}", f"--owner={options.owner or ''}"])
    outputs: list[dict[str, object]] = []
    working = threading.Thread(target=lambda: outputs.append(_output(options)), daemon=True)
    working.start()
    working.join(SECONDS[options.name])
    output = outputs[0] if outputs else _warning("the server gave no answer in time")
    if output:
        print(json.dumps(output))
    return 0


def _output(options: argparse.Namespace) -> dict[str, object]:
    try:
        from . import sessions

        event = json.loads(sys.stdin.buffer.read())
        if options.name == "context":
            return sessions.recall(options, event)
        return sessions.sync(options, event)
    except Exception as error:
        return _warning(str(error))


def _warning(cause: str) -> dict[str, object]:
    """The user sees this, and the model does not."""
    return {"systemMessage": f"memoryhub was left out, and the session goes on without it: {cause}"}
