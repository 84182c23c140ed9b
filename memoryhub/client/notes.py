"""The calls and answers for notes, which the server and `memoryhub-sync` share."""

import re

from .calls import Call, segment
from .types import Answer, Context

_DRIVE = re.compile(r"[A-Za-z]:")


class ListedNote(Answer):
    id: str
    path: str
    stamp: str


class NoteList(Answer):
    owner: str
    items: list[ListedNote]


class Report(Answer):
    """What became of a file's edits. The counts are of facts."""

    added: int = 0
    corrected: int = 0
    proposed: int = 0
    forgotten: int = 0
    """How many left the file because they state, or may state, something forgotten."""
    notices: list[str] = []
    """What happened to single lines in this sync."""
    waiting: list[str] = []
    """Where the file still differs from the note, and why."""


class Synced(Answer):
    id: str
    path: str
    content: str | None
    """What the file is to hold. Null means that it is not to exist."""
    base: str | None
    """To be sent with the file's next version."""
    stamp: str = ""
    report: Report = Report()


def path_fault(path: str) -> str:
    """Why a note cannot have this path, if it cannot. A path must stay inside its folder on any system."""
    parts = path.split("/")
    if path.startswith("/") or _DRIVE.match(path) or "\\" in path or ".." in parts:
        return "leads outside the folder"
    if any(not part.strip(". ") for part in parts) or re.search(r"[\x00-\x1f\x7f]", path):
        return "has an empty step or a control character"
    return ""


def notes(project: str = "default") -> Call[NoteList]:
    return Call("GET", "/notes", NoteList, query={"project": project}, writes=False)


def sync_note(
    project: str,
    path: str,
    content: str | None,
    *,
    base: str | None = None,
    id: str = "",
    moved: bool = False,
    session: str = "",
    dry_run: bool = False,
) -> Call[Synced]:
    """Sending this twice repeats nothing, so it needs no Idempotency-Key."""
    file = {"project": project, "path": path, "content": content, "base": base, "id": id}
    return Call(
        "POST",
        "/notes/sync",
        Synced,
        file | {"moved": moved, "session": session, "dry_run": dry_run},
        writes=False,
    )


def read_note(topic_id: str) -> Call[Synced]:
    """A topic as Markdown."""
    return Call("GET", f"/topics/{segment(topic_id)}/note", Synced, writes=False)


def write_note(topic_id: str, content: str, *, base: str) -> Call[Synced]:
    """Write a topic's Markdown back, with the base that came with it."""
    return Call(
        "PUT", f"/topics/{segment(topic_id)}/note", Synced, {"content": content, "base": base}, writes=False
    )


def project_context(project: str, query: str, *, session: str | None = None) -> Call[Context]:
    return Call(
        "POST",
        "/notes/context",
        Context,
        {"project": project, "query": query, "session": session},
        writes=False,
    )
