"""What a call that waits for approval would do to a shared file."""

from dataclasses import dataclass, field
from difflib import SequenceMatcher

from django.db.models import Q
from django.db.models.functions import Left
from pydantic import ValidationError

from memoryhub.approvals.models import Approval
from memoryhub.core.errors import HubError
from memoryhub.harness import runs
from memoryhub.harness.files import text, tools
from memoryhub.harness.files.store import MAX_LENGTH
from memoryhub.harness.models import File
from memoryhub.harness.providers.file_access import Writing
from memoryhub.web.presenters.changes import DiffLine
from memoryhub.web.verbatim import exact

VERBS = {
    "file_access_write": "Overwrites",
    "file_access_replace": "Changes",
    "file_access_replace_lines": "Changes",
    "file_access_delete": "Deletes",
}
CONTEXT_LINES = 2


@dataclass(frozen=True)
class Room:
    """How long a file may be to be compared, and how many lines of the comparison are shown."""

    characters: int
    lines: int


IN_A_ROW = Room(characters=2_000, lines=14)
ON_A_PAGE = Room(characters=200_000, lines=1_000)


@dataclass
class FileChange:
    file: File
    verb: str
    lines: list[DiffLine] = field(default_factory=list)
    # Whether the lines show all that would change.
    is_whole: bool = True
    # Why the call would fail as the file now stands.
    problem: str = ""


def file_changes(approvals: list[Approval], room: Room) -> dict[str, FileChange]:
    """The changes to files that exist, by approval id. An outside agent's tools of the same names reach none."""
    calls = [
        approval
        for approval in approvals
        if approval.action in VERBS and approval.then and approval.then["name"] == runs.ADVANCE
    ]
    if not calls:
        return {}
    places = {call.id: (call.owner_id, str(call.arguments.get("file_name"))) for call in calls}
    named = Q(*(Q(owner_id=owner_id, path=path) for owner_id, path in places.values()), _connector=Q.OR)
    rows = File.objects.filter(named, session=None).exclude(current=None)
    files = {
        (file.owner_id, file.path): file
        for file in rows.annotate(start=Left("current__content", room.characters + 1))
    }
    return {
        call.id: _change(call, file, file.start, room)
        for call in calls
        if (file := files.get(places[call.id]))
    }


def _change(call: Approval, file: File, content: str, room: Room) -> FileChange:
    verb = VERBS[call.action]
    if call.action == "file_access_write" and not call.arguments.get("overwrite"):
        return FileChange(
            file, "Leaves", problem="The file exists, and the call does not ask to overwrite it."
        )
    if len(content) > room.characters:
        return FileChange(file, verb, is_whole=False)
    try:
        result = _result(call, content)
    except (HubError, ValidationError):
        return FileChange(file, "Leaves", problem="The edit does not fit the file as it now stands.")
    if len(result) > 2 * room.characters:
        return FileChange(file, verb, is_whole=False)
    lines = _compared(content, result)
    return FileChange(file, verb, lines[: room.lines], is_whole=len(lines) <= room.lines)


def _result(call: Approval, content: str) -> str:
    if call.action == "file_access_write":
        return Writing.model_validate(call.arguments).content
    if call.action == "file_access_replace":
        edit = tools.Replacing.model_validate(call.arguments)
        old, new = edit.old_string, edit.new_string
        return text.replaced(content, old, new, everywhere=edit.replace_all, max_length=MAX_LENGTH)
    if call.action == "file_access_replace_lines":
        return text.with_lines(content, tools.LineEdits.model_validate(call.arguments).edits)
    return ""


def _compared(before: str, after: str) -> list[DiffLine]:
    old, new = ([line for line in text.lines_of(content) if line] for content in (before, after))
    lines = []
    for group in SequenceMatcher(None, old, new).get_grouped_opcodes(CONTEXT_LINES):
        if first := group[0][1]:
            lines.append(DiffLine("same", "", [f"from line {first + 1:,}"]))
        for kind, old_start, old_end, new_start, new_end in group:
            side = "same" if kind == "equal" else "old"
            lines += [DiffLine(side, exact(text.bare(line))) for line in old[old_start:old_end]]
            if kind != "equal":
                lines += [DiffLine("new", exact(text.bare(line))) for line in new[new_start:new_end]]
    return lines
