"""Merging the hooks into a project's settings, and taking them out again. All else in the file stays as it is."""

import argparse
import difflib
import hashlib
import json
import os
import re
import shlex
import sys
from copy import deepcopy
from pathlib import Path
from typing import Any

from .. import hook, notes
from ..address import server_url
from ..sync.engine import Refused
from ..sync.folder import ChangedMeanwhile, Folder
from ..transport import MemoryHubError, Sender
from . import places
from .hooks import SECONDS, token_file

Settings = dict[str, Any]

# A hook's command that has this is one of ours, from either distribution.
_OURS = re.compile(r" -m memoryhub[._]client\.claude_code hook ")
# Each hook keeps its own time. Claude Code is told to wait this much longer.
SPARE_SECONDS = 15


def default_project(folder: Path) -> str:
    """A repository's address is the same on every machine. A folder's name alone could be another project's too."""
    remote = places.git(folder, "remote", "get-url", "origin")
    if match := re.search(r"[:/]([\w.-]+/[\w.-]+?)(?:\.git)?/?$", remote):
        return match[1][-100:]
    root = places.repository_of(folder)
    return f"{root.name[:80].strip()}-{hashlib.sha256(os.fsencode(root)).hexdigest()[:6]}"


def install(options: argparse.Namespace) -> None:
    folder = _project_folder(options)
    project = options.project or default_project(folder)
    try:
        with Sender(options.url, owner=options.owner, timeout=10, retries=0) as client:
            client.send(notes.notes(project))
    except MemoryHubError as error:
        if error.status is not None and error.status < 500:
            raise
        print(f"The server could not be checked: {error}")
    print(f"The memory in {places.memory_folder(folder)} will sync with the project {project!r}.")
    if _edit_settings(folder, _hooks_for(options, folder, project), options):
        # The token stays out of the settings, which get shown and shared.
        with os.fdopen(
            os.open(token_file(folder), os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "w"
        ) as stream:
            stream.write(os.environ["MEMORYHUB_TOKEN"].strip())
        print(f"The token is kept in {token_file(folder)}. The next session of Claude Code syncs.")


def remove(options: argparse.Namespace) -> None:
    folder = _project_folder(options)
    if _edit_settings(folder, {}, options):
        token_file(folder).unlink(missing_ok=True)
        print("The hooks and their token are gone. The memory stays, on disk and in memoryhub.")


def _project_folder(options: argparse.Namespace) -> Path:
    folder: Path = options.folder.resolve()
    if not folder.is_dir():
        raise Refused(f"There is no folder {folder}.")
    return folder


def _hooks_for(options: argparse.Namespace, folder: Path, project: str) -> Settings:
    shared = [f"--folder={folder}", f"--project={project}", f"--url={server_url(options.url)}"]
    if options.owner:
        shared.append(f"--owner={options.owner}")

    def entry(name: str, *more: str, seconds: int, on_failure: str = "true") -> list[Settings]:
        # With -P, a folder in the project that has this package's name is not run in its place.
        command = shlex.join([sys.executable, "-P", "-m", __package__ or "", "hook", name, *shared, *more])
        action = {
            "type": "command",
            "command": f"{command} || {on_failure}",
            "timeout": seconds + SPARE_SECONDS,
        }
        return [{"hooks": [action]}]

    instructions = ["--instructions"] if options.instructions else []
    transcript = ["--transcript"] if options.transcript else []
    found = {
        "SessionStart": entry("sync", *instructions, seconds=SECONDS["sync"]),
        "SessionEnd": entry("sync", *instructions, *transcript, seconds=SECONDS["sync"]),
    }
    if options.context:
        found["UserPromptSubmit"] = entry("context", seconds=SECONDS["context"])
    if options.approvals:
        # Only exit code 2 blocks a call, so a program that is missing must end with that too.
        found["PreToolUse"] = entry("approve", seconds=hook.DEFAULT_WAIT, on_failure=f"exit {hook.BLOCK}")
        # memoryhub puts the calls of its own tools to the rules itself, so they would be asked about twice.
        found["PreToolUse"][0]["matcher"] = "^(?!mcp__memoryhub__)"
    return found


def _edit_settings(folder: Path, hooks: Settings, options: argparse.Namespace) -> bool:
    """Make these our only hooks. Returns whether the settings now have them."""
    path = places.settings_file(folder).resolve()
    files = Folder(path.parent, only=path.name)
    old = files.read(path.name)
    before = _parsed(old, path)
    after = _merged(before, hooks)
    if after == before:
        print(f"{path} needs no change.")
        return not options.dry_run
    new = json.dumps(after, indent=2, ensure_ascii=False) + "\n" if after else ""
    old_lines = old.decode().splitlines() if old else []
    print(*difflib.unified_diff(old_lines, new.splitlines(), str(path), str(path), lineterm=""), sep="\n")
    if options.dry_run or not (options.yes or _is_confirmed()):
        print("Nothing was written.")
        return False
    if new:
        files.write_draft(path.name, new.encode())
    try:
        files.swap(path.name, old=old, delete=not new)
    except ChangedMeanwhile:
        files.draft_of(path.name).unlink(missing_ok=True)
        raise Refused(f"{path} changed meanwhile. Nothing was written; run this again.") from None
    return True


def _is_confirmed() -> bool:
    """A script that runs this command has nobody to ask."""
    return not sys.stdin.isatty() or input("Write this? [y/N] ").strip().lower() in ("y", "yes")


def _parsed(content: bytes | None, path: Path) -> Settings:
    try:
        settings = json.loads(content) if content and content.strip() else {}
    except ValueError as error:
        raise Refused(f"{path} is not valid JSON ({error}). Nothing was written.") from None
    match settings:
        case {"hooks": dict(events)} if all(isinstance(groups, list) for groups in events.values()):
            return dict(settings)
        case dict() if "hooks" not in settings:
            return settings
    raise Refused(f"{path} does not have the shape of Claude Code's settings. Nothing was written.")


def _merged(settings: Settings, hooks: Settings) -> Settings:
    merged = deepcopy(settings)
    events = merged.setdefault("hooks", {})
    for event, groups in list(events.items()):
        kept = [group for group in groups if _keeps_a_hook(group)]
        if kept or not groups or event in hooks:
            events[event] = kept
        else:
            del events[event]
    for event, groups in hooks.items():
        events.setdefault(event, []).extend(groups)
    if not events and settings.get("hooks") != {}:
        del merged["hooks"]
    return merged


def _keeps_a_hook(group: object) -> bool:
    """Take our hooks out of a group, and say whether the group is still wanted."""
    if not isinstance(group, dict) or not isinstance(group.get("hooks"), list) or not group["hooks"]:
        return True
    group["hooks"] = [action for action in group["hooks"] if not _OURS.search(str(action))]
    return bool(group["hooks"])
