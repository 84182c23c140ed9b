from typing import Any

from ninja import Router

from memoryhub.api.common import Body
from memoryhub.api.middleware import Request, answer
from memoryhub.client import types
from memoryhub.client.notes import NoteList, Synced
from memoryhub.core.errors import Invalid
from memoryhub.memory import contexts
from memoryhub.notes import listing, recalling, syncing
from memoryhub.notes.names import DEFAULT_PROJECT

router = Router()


class FileIn(Body):
    project: str = DEFAULT_PROJECT
    path: str
    content: str | None
    base: str | None = None
    id: str = ""
    moved: bool = False
    session: str = ""
    dry_run: bool = False


class NoteIn(Body):
    content: str
    base: str
    session: str = ""
    dry_run: bool = False


class ProjectTurn(Body):
    project: str = DEFAULT_PROJECT
    query: str
    budget: int = contexts.BUDGET
    session: str | None = None


def _refuse_a_key(request: Request) -> None:
    """A stored reply would keep the whole note, and its transaction would stay open while models run."""
    if "Idempotency-Key" in request.headers:
        raise Invalid("This call takes no Idempotency-Key. Sending it again repeats nothing.")


@router.get("/notes", response=NoteList)
def list_notes(request: Request, project: str = DEFAULT_PROJECT) -> Any:
    """Every note of a project. A note's `stamp` changes whenever its content may have."""
    return {"owner": request.scope.owner.key, "items": listing.notes_of(request.scope, project)}


@router.post("/notes/sync", response=Synced)
def sync_note(request: Request, body: FileIn) -> Synced:
    """Merge one file's edits since `base`, and answer with what it is to hold. A null `content` is a missing file."""
    _refuse_a_key(request)
    upload = syncing.Upload(content=body.content, base=body.base, session=body.session, dry_run=body.dry_run)
    return syncing.sync_file(
        request.scope, body.project, body.path, upload, note_id=body.id, moved=body.moved
    )


@router.post("/notes/context", response=types.Context)
def project_context(request: Request, body: ProjectTurn) -> Any:
    """A block for a prompt, without the notes of other projects."""
    session = body.session or ""
    return answer(
        200, recalling.context(request.scope, body.project, body.query, budget=body.budget, session=session)
    )


@router.get("/topics/{topic_id}/note", response=Synced)
def read_note(request: Request, topic_id: str) -> Synced:
    """The topic as Markdown, with the `base` for writing it back."""
    return syncing.read_topic(request.scope, topic_id)


@router.put("/topics/{topic_id}/note", response=Synced)
def write_note(request: Request, topic_id: str, body: NoteIn) -> Synced:
    """Write the Markdown back. Additions and one correction are stored; anything larger becomes a proposal."""
    _refuse_a_key(request)
    return syncing.write_topic(request.scope, topic_id, syncing.Upload(**dict(body)))
