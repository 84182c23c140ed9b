"""Microsoft Agent Framework's topic memory, in the layout since 1.18 and in the one before."""

import json
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any

from memoryhub.core import limits
from memoryhub.core.errors import Invalid
from memoryhub.exchange import maf_names
from memoryhub.exchange.files import File, Tree
from memoryhub.exchange.items import Found, Item, Said, Schedule, Skipped, guarded, iso_time, made
from memoryhub.exchange.readers import json_input, maf_topic
from memoryhub.exchange.readers.json_input import string
from memoryhub.memory import validation
from memoryhub.memory.transcripts import NewMessage

ROLES = {"developer": "system"}


@dataclass
class Store:
    """One owner's folder."""

    owner: str | None
    legacy: bool
    files: list[File]


def stores(tree: Tree, *, surely: bool = False) -> list[Store]:
    folders: defaultdict[PurePosixPath, list[File]] = defaultdict(list)
    for file in tree.files:
        inner = file.path.parent.name in ("topics", "transcripts")
        folders[file.path.parent.parent if inner else file.path.parent].append(file)
    return [
        _store(tree, folder, files)
        for folder, files in folders.items()
        if any((surely and _kind(file)) or _is_mafs(file) for file in files)
    ]


def _kind(file: File) -> str:
    if (file.path.parent.name, file.suffix) in (("topics", ".md"), ("transcripts", ".jsonl")):
        return file.path.parent.name
    return "state" if file.path.name == "state.json" else ""


def _is_mafs(file: File) -> bool:
    if file.path.name == "MEMORY.md":
        return file.head(100).split() == ["#", "MEMORY", "-", "none", "yet"]
    if not _kind(file):
        return False
    # Without the NULs of UTF-16, so that such a file gets its own message.
    head = file.head().replace("\0", "")
    signs = {"transcripts": '"contents"', "state": "_consolidat"}
    return signs[_kind(file)] in head if _kind(file) in signs else bool(maf_topic.MEMORIES.search(head))


def _store(tree: Tree, folder: PurePosixPath, files: list[File]) -> Store:
    source, owner, _ = ("", "", "", *tree.above, *folder.parts)[-3:]
    legacy = maf_names.is_legacy(source, owner)
    # Folders that the user did not hand over name an owner only if they are plainly a store's.
    named = len(folder.parts) > 1 or source in ("memory", "bWVtb3J5") or owner.startswith(maf_names.OWNER)
    return Store(maf_names.owner_of(owner, legacy=legacy) or None if named else None, legacy, files)


def read(store: Store) -> Iterator[Found]:
    # Transcripts first, so that facts can cite them.
    for file in sorted(store.files, key=lambda file: _kind(file) != "transcripts"):
        yield from ((store.owner, item) for item in guarded(str(file), _items(file, store.legacy)))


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


def _schedule(state: Any) -> Schedule:
    if not isinstance(state, dict):
        raise Invalid("It is not a JSON object.")
    since = state.get("sessions_since_consolidation")
    keys = [key for key in since if isinstance(key, str) and key.strip()] if isinstance(since, list) else []
    return Schedule(
        iso_time(state.get("last_consolidated_at")), [validation.valid_session(key) for key in keys]
    )


def _transcript(file: File, session: str) -> Iterator[Item]:
    validation.valid_session(session, required=True)
    names: dict[str, str] = {}

    def said(**fields: Any) -> Said:
        return Said(session, NewMessage(**fields), str(file))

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
            yield made(place, said, role=ROLES.get(role, role), text=text, calls=calls, at=at)


def _messages(contents: Any, names: dict[str, str]) -> list[tuple[str, list[dict[str, Any]]]]:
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
    return ([("\n".join(texts), calls)] if texts or calls else []) + results


def _arguments(given: Any) -> Any:
    try:
        return limits.parse_json(given) if isinstance(given, str) else given or {}
    except Invalid:
        return given
