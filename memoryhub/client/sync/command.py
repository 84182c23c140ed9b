"""`memoryhub-sync`: keeps a folder of Markdown notes in step with memoryhub."""

import argparse
import os
import sqlite3
import sys
import time
from contextlib import suppress
from pathlib import Path

import httpx

from ..state import state_file
from ..transport import MemoryHubError, Sender
from .engine import FileResult, Refused, Sync
from .folder import Folder, Untouchable
from .records import Busy, Records

# Between two syncs of `--watch`. A file that is younger than this may be half written.
PAUSE = 1.0
BAD_TOKEN = "The token in MEMORYHUB_TOKEN is unknown or revoked. Make one on the Connect page."
FAILURES = (Refused, Busy, Untouchable, MemoryHubError, OSError, ValueError, sqlite3.Error, httpx.InvalidURL)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="memoryhub-sync",
        description="Syncs a folder of Markdown notes, or one file, both ways. The token is in MEMORYHUB_TOKEN.",
    )
    parser.add_argument("folder", type=Path, metavar="FOLDER")
    parser.add_argument("--project", metavar="NAME", help='the folder\'s project so far, or else "default"')
    parser.add_argument("--url", help="the server's address, in place of MEMORYHUB_URL")
    parser.add_argument("--owner", default=os.environ.get("MEMORYHUB_OWNER") or None)
    parser.add_argument(
        "--wait", type=float, default=60, help="seconds to wait for the server or another sync"
    )
    parser.add_argument(
        "--start-over", action="store_true", help="take the folder as one that was never synced"
    )
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--dry-run", action="store_true", help="say what would happen, and change nothing")
    mode.add_argument("--watch", action="store_true", help="keep syncing until interrupted")
    return parser


def records_of(folder: Folder, *, wait: float, read_only: bool = False) -> Records:
    location = state_file("sync", str(folder))
    if read_only and not location.exists():
        return Records()
    return Records(location, wait=wait, read_only=read_only)


def lines_about(results: list[FileResult], *, only_news: bool = False) -> list[str]:
    lines = []
    for result in results:
        for sentence in result.news() if only_news and not result.news() else result.sentences():
            line = f"{result.path}: {sentence}"
            # A path or a message comes from outside, and must not steer the terminal.
            lines.append("".join(char if char.isprintable() else ascii(char)[1:-1] for char in line))
    return lines


def _sync_once(client: Sender, folder: Folder, options: argparse.Namespace) -> tuple[list[str], str]:
    """What there is to tell, and the error that ended the sync or left a file out, if there was one."""
    results: list[FileResult] = []
    try:
        with records_of(folder, wait=options.wait, read_only=options.dry_run) as records:
            if options.start_over:
                records.clear(binding=True)
                options.start_over = False
            sync = Sync(client, folder, records, project=options.project, dry_run=options.dry_run)
            results = sync.results
            sync.run()
    except FAILURES as error:
        is_bad_token = isinstance(error, MemoryHubError) and error.status == 401
        return lines_about(results), BAD_TOKEN if is_bad_token else str(error)
    lines = lines_about(results, only_news=options.watch)
    if not options.watch and not results:
        lines.append(
            f"Neither {folder} nor the project {sync.project!r} has any notes. Are both names right?"
        )
    elif not options.watch:
        changed = sum(bool(result.news()) and not result.skipped for result in results)
        lines.append(f"Project {sync.project!r}: {changed:,} of {len(results):,} files changed.")
    if options.dry_run:
        lines.append("This was a dry run: nothing was written.")
    return lines, "Some files could not be synced." if any(result.failed for result in results) else ""


def _watch(client: Sender, folder: Folder, options: argparse.Namespace) -> None:
    print(f"Watching {folder}. Press Ctrl-C to stop.", flush=True)
    said: list[str] = []
    while True:
        if not _is_being_written(folder):
            lines, error = _sync_once(client, folder, options)
            lines += filter(None, [error])
            # A file that is skipped, or a server that is down, is told of once and not every second.
            for line in lines:
                if line not in said:
                    print(time.strftime("%X"), line, flush=True)
            said = lines
        time.sleep(PAUSE)


def _is_being_written(folder: Folder) -> bool:
    with suppress(OSError):
        ages = (time.time() - (folder.root / path).lstat().st_mtime for path in folder.paths())
        return any(0 <= age < PAUSE / 2 for age in ages)
    return False


def main(arguments: list[str] | None = None) -> int:
    options = _parser().parse_args(arguments)
    try:
        folder = Folder.at(options.folder)
        # With no time at all, even a server that is up could not answer.
        with Sender(options.url, owner=options.owner, timeout=max(options.wait, 1), retries=1) as client:
            if options.watch:
                _watch(client, folder, options)
            lines, error = _sync_once(client, folder, options)
    except FAILURES as failure:
        lines, error = [], str(failure)
    except KeyboardInterrupt:
        return 0 if options.watch else 130
    for line in lines:
        print(line)
    if error:
        print(f"memoryhub-sync: {error}", file=sys.stderr)
    return 1 if error else 0
