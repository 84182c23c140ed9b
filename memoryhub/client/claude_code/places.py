"""Where Claude Code keeps a project's settings and memory."""

import json
import os
import re
import subprocess
from contextlib import suppress
from ctypes import c_int32
from pathlib import Path
from string import ascii_lowercase, digits

# Claude Code cuts a longer folder name, and adds a hash of the whole path.
LONGEST_NAME = 200


def settings_file(project: Path) -> Path:
    """The personal settings, since the hooks name programs and folders of this machine."""
    return project / ".claude/settings.local.json"


def _config_folder() -> Path:
    return Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude")


def git(project: Path, *arguments: str) -> str:
    """What git answers, or nothing if it is missing or the folder is in no repository."""
    try:
        done = subprocess.run(["git", "-C", project, *arguments], capture_output=True, text=True, timeout=10)
    except (OSError, subprocess.TimeoutExpired):
        return ""
    return done.stdout.strip() if done.returncode == 0 else ""


def repository_of(project: Path) -> Path:
    """All the folders and worktrees of one repository share a memory."""
    common = Path(git(project, "rev-parse", "--path-format=absolute", "--git-common-dir"))
    if common.name == ".git":
        return common.parent
    return Path(git(project, "rev-parse", "--show-toplevel") or project)


def memory_folder(project: Path) -> Path:
    for path in (
        settings_file(project),
        project / ".claude/settings.json",
        _config_folder() / "settings.json",
    ):
        with suppress(OSError, ValueError, KeyError, TypeError):
            chosen = Path(json.loads(path.read_bytes())["autoMemoryDirectory"]).expanduser()
            if chosen.is_absolute():
                return chosen
    return _config_folder() / "projects" / _folder_name(str(repository_of(project))) / "memory"


def _folder_name(path: str) -> str:
    """Claude Code is written in JavaScript, so it counts in UTF-16 units."""
    units = memoryview(path.encode("utf-16", "surrogatepass")).cast("H")[1:]
    name = re.sub("[^a-zA-Z0-9]", "-", "".join(map(chr, units)))
    if len(name) <= LONGEST_NAME:
        return name
    hashed = 0
    for unit in units:
        hashed = c_int32(31 * hashed + unit).value
    hashed, suffix = abs(hashed), ""
    while hashed:
        hashed, digit = divmod(hashed, 36)
        suffix = (digits + ascii_lowercase)[digit] + suffix
    return f"{name[:LONGEST_NAME]}-{suffix}"
