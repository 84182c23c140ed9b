"""What happens at the start and the end of a Claude Code session, and before each prompt."""

import argparse
import json
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any

from .. import calls, notes
from ..calls import NewMessage
from ..state import state_file
from ..sync.command import lines_about, records_of
from ..sync.engine import FileResult, Sync
from ..sync.folder import Folder
from ..transport import Sender
from . import places

Event = dict[str, Any]

INSTRUCTIONS = "CLAUDE.md"
TIMEOUT = 15
LINES_SHOWN = 10
LONGEST_QUERY = 10_000
LONGEST_MESSAGE = 100_000
MESSAGES_AT_ONCE = 25
# Claude Code writes its own commands and their output into the transcript as if the user had said them.
_NOT_SAID = ("<command-", "<local-command-", "<system-reminder>", "<task-notification>", "<bash-")


def _client(options: argparse.Namespace) -> Sender:
    return Sender(options.url, owner=options.owner, timeout=TIMEOUT, retries=0)


def sync(options: argparse.Namespace, event: Event) -> dict[str, object]:
    # Edits that are found at the start were made before this session, and must not be undone with it.
    session = event["session_id"] if event["hook_event_name"] == "SessionEnd" else ""
    folders = {options.project: Folder.at(places.memory_folder(options.folder))}
    if options.instructions:
        # The file has a project of its own, or it would come down into the memory folder.
        folders[f"{options.project}/instructions"] = Folder.at(options.folder / INSTRUCTIONS)
    results: list[FileResult] = []
    with _client(options) as client:
        for project, folder in folders.items():
            with records_of(folder, wait=TIMEOUT) as records:
                results += Sync(client, folder, records, project=project, session=session).run()
        if options.transcript:
            _upload_transcript(client, session, Path(event["transcript_path"]))
    lines = lines_about(results)
    if len(lines) > LINES_SHOWN:
        lines[LINES_SHOWN:] = [f"and {len(lines) - LINES_SHOWN:,} more"]
    return {"systemMessage": "\n".join(["memoryhub:", *lines])} if lines else {}


def recall(options: argparse.Namespace, event: Event) -> dict[str, object]:
    query = event["prompt"][:LONGEST_QUERY].replace("\0", "").strip()
    if not query:
        return {}
    with _client(options) as client:
        context = client.send(notes.project_context(options.project, query, session=event.get("session_id")))
    if not context.text:
        return {}
    return {"hookSpecificOutput": {"hookEventName": "UserPromptSubmit", "additionalContext": context.text}}


def _upload_transcript(client: Sender, session: str, transcript: Path) -> None:
    """A session can be resumed and end again, so the messages that have been sent are counted."""
    if not transcript.exists():
        return
    counter = state_file("transcripts", f"{client.url} {client.owner} {session}")
    sent = int(counter.read_text() or 0) if counter.exists() else 0
    messages = list(_messages(transcript))
    for start in range(sent, len(messages), MESSAGES_AT_ONCE):
        batch = messages[start : start + MESSAGES_AT_ONCE]
        client.send(calls.add_messages(session, batch))
        counter.write_text(str(start + len(batch)))


def _messages(transcript: Path) -> Iterator[NewMessage]:
    """What the user and the assistant said. Tool calls and their results stay on this machine."""
    with transcript.open("rb") as lines:
        for line in lines:
            try:
                entry = json.loads(line)
                role, content = entry["type"], entry["message"]["content"]
            except (ValueError, KeyError, TypeError):
                continue
            is_claude_codes_own = any(
                entry.get(flag) for flag in ("isMeta", "isSidechain", "isCompactSummary")
            )
            if role in ("user", "assistant") and not is_claude_codes_own and (text := _text_of(content)):
                message = NewMessage(role=role, text=text)
                # The time tells which answer each of the session's recalls was for.
                with suppress(KeyError, TypeError, ValueError):
                    message["at"] = datetime.fromisoformat(entry["timestamp"])
                yield message


def _text_of(content: str | list[dict[str, Any]]) -> str:
    texts = (
        [content]
        if isinstance(content, str)
        else [part["text"] for part in content if part.get("type") == "text"]
    )
    text = "\n".join(text for text in texts if not text.startswith(_NOT_SAID)).strip()
    if len(text) > LONGEST_MESSAGE:
        text = f"{text[:LONGEST_MESSAGE]}\n[cut to fit]"
    return text.replace("\0", "").encode(errors="replace").decode()
