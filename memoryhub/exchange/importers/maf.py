"""Microsoft Agent Framework's topic memory, in the layout since 1.18 and in the one before."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from pathlib import PurePosixPath
from typing import Any

from memoryhub.core import limits
from memoryhub.core.errors import Invalid
from memoryhub.exchange import maf_names
from memoryhub.exchange.files import File, Tree
from memoryhub.exchange.importer import Folder, Importer
from memoryhub.exchange.items import (
    ConsolidationSchedule,
    Item,
    OwnedItem,
    Skipped,
    TranscriptMessage,
    iso_time,
    item_or_skipped,
    skipping_errors,
)
from memoryhub.exchange.parsing import json_input, maf_topic
from memoryhub.exchange.parsing.json_input import string
from memoryhub.memory import validation
from memoryhub.memory.transcripts import NewMessage

ROLES = {"developer": "system"}

Calls = list[dict[str, Any]]


@dataclass
class Store:
    """One owner's folder."""

    owner: str | None
    legacy: bool
    files: list[File]


def find_folders(tree: Tree, asked_for: bool) -> list[Folder]:
    by_folder: defaultdict[PurePosixPath, list[File]] = defaultdict(list)
    for file in tree.files:
        folder = file.path.parent
        if folder.name in ("topics", "transcripts"):
            folder = folder.parent
        by_folder[folder].append(file)
    return [
        Folder(files, partial(_read_store, _store(tree, folder, files)))
        for folder, files in by_folder.items()
        if any((asked_for and _kind(file)) or _is_mafs(file) for file in files)
    ]


def _is_topic(head: str) -> bool:
    return bool(maf_topic.MEMORIES.search(head) and re.search(r"(?m)^Updated: ", head))


def _kind(file: File) -> str:
    if (file.path.parent.name, file.suffix) in (("topics", ".md"), ("transcripts", ".jsonl")):
        return file.path.parent.name
    return "state" if file.path.name == "state.json" else ""


def _is_mafs(file: File) -> bool:
    if file.path.name == "MEMORY.md":
        return file.head(100).split() == ["#", "MEMORY", "-", "none", "yet"]
    if not _kind(file):
        return False
    # The NULs of UTF-16 are dropped, so that such a file is recognised and gets its own message.
    head = file.head().replace("\0", "")
    if _kind(file) == "transcripts":
        return '"contents"' in head
    if _kind(file) == "state":
        return "_consolidat" in head
    return bool(maf_topic.MEMORIES.search(head))


def _store(tree: Tree, folder: PurePosixPath, files: list[File]) -> Store:
    source, owner, _ = ("", "", "", *tree.above, *folder.parts)[-3:]
    legacy = maf_names.is_legacy(source, owner)
    # Folders that the user did not hand over name an owner only if they are plainly a store's.
    if len(folder.parts) > 1 or source in ("memory", "bWVtb3J5") or owner.startswith(maf_names.OWNER):
        return Store(maf_names.owner_of(owner, legacy=legacy) or None, legacy, files)
    return Store(None, legacy, files)


def _read_store(store: Store) -> Iterator[OwnedItem]:
    # Transcripts come first, so that facts can cite them.
    for file in sorted(store.files, key=lambda file: _kind(file) != "transcripts"):
        for item in skipping_errors(str(file), _items(file, store.legacy)):
            yield OwnedItem(store.owner, item)


def _items(file: File, legacy: bool) -> Iterator[Item]:
    match _kind(file):
        case "topics":
            yield from maf_topic.read(file)
        case "transcripts":
            yield from _transcript(file, maf_names.session_of(file.path.stem, legacy=legacy))
        case "state":
            yield _schedule(json_input.whole(file))
        # The index is made anew on every run, and holds nothing of its own.
        case _ if file.path.name != "MEMORY.md":
            raise Invalid("It is not a topic, a transcript or the state of this MAF store.")


def _schedule(state: object) -> ConsolidationSchedule:
    if not isinstance(state, dict):
        raise Invalid("It is not a JSON object.")
    since = state.get("sessions_since_consolidation")
    if not isinstance(since, list):
        since = []
    keys = [key for key in since if isinstance(key, str) and key.strip()]
    return ConsolidationSchedule(
        iso_time(state.get("last_consolidated_at")), [validation.valid_session(key) for key in keys]
    )


def _transcript(file: File, session: str) -> Iterator[Item]:
    validation.valid_session(session, required=True)
    names: dict[str, str] = {}

    def message(role: str, text: str, calls: Calls, at: datetime | None) -> TranscriptMessage:
        return TranscriptMessage(session, NewMessage(role=role, text=text, calls=calls, at=at), str(file))

    for found in json_input.objects_by_line(file):
        if isinstance(found, Skipped):
            yield found
            continue
        place, line = found
        role = line.get("role")
        role = string(role.get("value") if isinstance(role, dict) else role)
        messages = _messages(line.get("contents"), names)
        if not messages:
            yield Skipped(place, "The line holds no text, tool call or tool result.")
        # MAF writes no times, but an application or an export can add them.
        extra = line.get("additional_properties")
        at = iso_time(extra.get("created_at")) if isinstance(extra, dict) else None
        for text, calls in messages:
            yield item_or_skipped(place, message, ROLES.get(role, role), text, calls, at)


def _messages(contents: object, names: dict[str, str]) -> list[tuple[str, Calls]]:
    """A line's text with its calls, and each tool result alone. `names` remembers which tool a call was to."""
    texts, calls, results = [], [], []
    for part in contents if isinstance(contents, list) else ():
        kind = part.get("type") if isinstance(part, dict) else None
        if kind == "text":
            texts.append(string(part.get("text")))
        elif kind == "function_call":
            call_id, name = string(part.get("call_id")), string(part.get("name"))
            names[call_id] = name
            calls.append({"call_id": call_id, "name": name, "arguments": _arguments(part.get("arguments"))})
        elif kind == "function_result":
            call_id, result = string(part.get("call_id")), part.get("result", "")
            text = result if isinstance(result, str) else json.dumps(result, ensure_ascii=False)
            results.append((text, [{"call_id": call_id, "name": names.get(call_id, "")}]))
    if texts or calls:
        return [("\n".join(texts), calls), *results]
    return results


def _arguments(given: object) -> object:
    if not isinstance(given, str):
        return given or {}
    try:
        return limits.parse_json(given)
    except Invalid:
        return given


IMPORTER = Importer(
    name="maf",
    label="Microsoft Agent Framework store",
    order=10,
    read=maf_topic.read,
    recognises_text=_is_topic,
    find_folders=find_folders,
)
