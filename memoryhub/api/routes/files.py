from typing import Any

from ninja import Query, Router
from pydantic import Field

from memoryhub.api.common import Body, Paging
from memoryhub.api.middleware import Request
from memoryhub.client import types
from memoryhub.core import limits
from memoryhub.core.errors import Invalid
from memoryhub.harness.files import store
from memoryhub.harness.files.store import Folder
from memoryhub.harness.files.view import View
from memoryhub.harness.models import File
from memoryhub.memory import transcripts
from memoryhub.owners.scope import Can

router = Router()
MAX_VERSION = 2**31 - 1


class NewFile(Body):
    path: str
    content: str
    overwrite: bool = False
    description: str | None = None
    session: str | None = None


class Restoring(Body):
    version: int | None = Field(None, ge=1, le=MAX_VERSION)


LATEST = Restoring(version=None)


def _folder(request: Request, session: str | None) -> Folder:
    scope = request.scope
    return Folder(scope, None if session is None else transcripts.session_named(scope, session))


def shown(file: File) -> dict[str, Any]:
    return vars(file) | {"size": file.current.size if file.current else 0, "deleted": not file.current}


@router.get("/files", response=types.Page[types.File])
def list_files(
    request: Request, paging: Query[Paging], session: str | None = None, deleted: bool = False
) -> object:
    """The shared files by path, or a session's working files. `deleted` needs a reviewer."""
    folder = _folder(request, session)
    request.scope.require(Can.READ if deleted else Can.RECALL)
    rows = folder.rows().filter(current=None) if deleted else folder.files()
    page = request.scope.page(rows, order="path", **dict(paging))
    if not request.scope.can(Can.READ):
        page.items = View(folder).shown(page.items)
    return {"items": list(map(shown, page.items)), "next": page.next}


@router.post("/files", response=types.File)
def write_file(request: Request, body: NewFile) -> object:
    """Store a file's next version. Without `overwrite`, an existing file is a 409."""
    folder = _folder(request, body.session)
    file = folder.write(body.path, body.content, overwrite=body.overwrite, description=body.description)
    return shown(file) | {"description": body.description or ""}


@router.post(
    "/files/upload",
    response=types.File,
    openapi_extra={"requestBody": {"content": {"application/octet-stream": {"schema": {"type": "string"}}}}},
)
def upload_file(request: Request, path: str, overwrite: bool = False, encoding: str = "") -> object:
    """A shared file from its bytes: UTF-8, UTF-16 or Windows-1252, or else the `encoding` named."""
    if request.content_type != "application/octet-stream":
        raise Invalid("Send the file as application/octet-stream.")
    file = Folder(request.scope).upload(path, request.body, overwrite=overwrite, encoding=encoding)
    return shown(file) | {"description": ""}


@router.get("/files/children", response=types.Page[types.FileEntry])
def list_children(
    request: Request,
    directory: str = "",
    session: str | None = None,
    cursor: str | None = None,
    limit: int = Query(limits.PAGE, ge=1, le=limits.PAGE),
) -> object:
    """One level of a folder, as a model may see it."""
    return View(_folder(request, session)).children(directory, cursor=cursor, limit=limit)


@router.get("/files/content", response=types.FileContent)
def read_file(request: Request, path: str, session: str | None = None) -> object:
    """A file as a model may see it: lines that state a forgotten fact are withheld."""
    view = View(_folder(request, session))
    file = view.folder.get(path)
    return {"version": file.version, "content": view.sieve.lines(store.content_of(file))}


@router.delete("/files", response={204: None})
def delete_file(request: Request, path: str, session: str | None = None) -> None:
    """Its versions stay, and a reviewer can restore it."""
    _folder(request, session).delete(path)


@router.get("/files/{file_id}", response=types.FileContent)
def read_file_version(
    request: Request, file_id: str, version: int | None = Query(None, ge=1, le=MAX_VERSION)
) -> object:
    """Any version as it is stored. This needs a reviewer."""
    found = store.version_of(request.scope, file_id, version)
    return {"version": found.number, "content": found.content}


@router.post("/files/{file_id}/restore", response=types.File)
def restore_file(request: Request, file_id: str, body: Restoring = LATEST) -> object:
    """Make an earlier version the current one; by default, the last before it was deleted."""
    return shown(store.restore(request.scope, file_id, body.version))
