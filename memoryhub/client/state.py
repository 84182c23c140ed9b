"""Where the client's commands keep what they must remember between runs."""

import hashlib
import os
from pathlib import Path


def state_file(kind: str, name: str) -> Path:
    """A private file of this user's for something that has a name, such as a folder's path."""
    home = os.environ.get("XDG_STATE_HOME") or os.environ.get("LOCALAPPDATA") or Path.home() / ".local/state"
    folder = Path(home) / "memoryhub" / kind
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder / hashlib.sha256(os.fsencode(name)).hexdigest()[:32]
