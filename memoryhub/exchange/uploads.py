"""An upload is stored, read for a preview, confirmed, imported and deleted."""

import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from django.conf import settings
from django.contrib.auth.models import User
from django.db.models import QuerySet
from pydantic import TypeAdapter, ValidationError

from memoryhub.core import ids
from memoryhub.core.errors import Conflict, Forbidden, Invalid, NotFound, Throttled
from memoryhub.core.text import printable
from memoryhub.core.transactions import writing
from memoryhub.exchange import formats, importing
from memoryhub.exchange.models import Import
from memoryhub.exchange.previewing import Preview
from memoryhub.exchange.restoring import Restore
from memoryhub.exchange.scanning import NoOwner, Scan
from memoryhub.jobs.queue import enqueue
from memoryhub.owners import people
from memoryhub.owners.models import Role
from memoryhub.owners.scope import Can, Scope, valid_key

Status = Import.Status
WAITING = (Status.ASKING, Status.PREVIEWED)
OPEN = (Status.READING, *WAITING, Status.RUNNING)
MAX_OPEN = 10

_PREVIEW = TypeAdapter(Preview)


def root() -> Path:
    return settings.DATA_DIR / "uploads"


def visible(user: User) -> QuerySet[Import]:
    return Import.objects.all() if user.is_superuser else Import.objects.filter(user=user)


def get(user: User, import_id: str) -> Import:
    if ids.PATTERN.fullmatch(import_id) and (record := visible(user).filter(pk=import_id).first()):
        return record
    raise NotFound("No such import.")


def may_upload(user: User) -> bool:
    return user.is_superuser or people.owners_of(user, Can.REVIEW).exists()


def scope_for(user: User | None, key: str) -> Scope:
    """An owner that is out of reach answers the same whether it exists or not."""
    if user and user.is_active:
        if user.is_superuser:
            return Scope.of(key, actor=people.actor_of(user), role=Role.ADMIN)
        for owner in people.owners_of(user, Can.REVIEW).filter(key=valid_key(key)):
            return people.scope_for(user, owner.id)
    raise Forbidden(f"You are not a reviewer of the owner {key!r}, so nothing was changed.")


def receive(user: User, *, name: str, chunks: Iterable[bytes], owner: str = "", format: str = "") -> Import:
    if not may_upload(user):
        raise Forbidden("Importing needs the role reviewer.")
    if format and format not in formats.known():
        raise Invalid(f"The format is one of {', '.join(formats.known())}.")
    if owner:
        scope_for(user, owner)
    if Import.objects.filter(user=user, status__in=OPEN).count() >= MAX_OPEN:
        raise Throttled(f"You have {MAX_OPEN} uploads open. Import or discard one first.")
    # The end of a name tells the format, so a name that is too long for a file system loses its start.
    name = printable(Path(name).name).encode()[-200:].decode(errors="ignore").lstrip(".") or "upload"
    record = Import(
        name=name,
        user=user,
        actor=str(people.actor_of(user)),
        status=Status.READING,
        uploaded=True,
        owner_key=owner,
        format=format,
    )
    path_of(record).parent.mkdir(parents=True)
    try:
        with path_of(record).open("wb") as stream:
            stream.writelines(chunks)
        with writing():
            record.save()
            _queue(record, "exchange.preview")
    except BaseException:
        delete_upload(record.id)
        raise
    return record


def choose_owner(user: User, record: Import, owner: str) -> None:
    scope_for(user, owner)
    _step(record, WAITING, "exchange.preview", status=Status.READING, owner_key=owner)


def confirm(record: Import) -> None:
    _step(record, [Status.PREVIEWED], "exchange.import", status=Status.RUNNING)


def discard(record: Import) -> None:
    with writing():
        if not Import.objects.filter(pk=record.pk, status__in=[Status.READING, *WAITING]).delete()[0]:
            raise Conflict("This import has begun. Undo it when it has ended.")
    delete_upload(record.id)


def ask_to_undo(user: User, record: Import) -> None:
    if record.is_restore:
        raise Conflict("A restore is not undone. Erase its owners instead.")
    for owner_import in record.owner_imports.select_related("owner"):
        scope_for(user, owner_import.owner.key)
    ended = [Status.DONE, Status.FAILED]
    _step(record, ended, "exchange.undo", {"user": user.pk}, status=Status.UNDOING)


def _step(
    record: Import, before: Iterable[str], job: str, arguments: dict[str, int] | None = None, **fields: str
) -> None:
    """Move an import on from one of the statuses `before`, and queue the job that does the next step."""
    with writing():
        if not Import.objects.select_for_update().filter(pk=record.pk, status__in=before).first():
            raise Conflict("This import has moved on since the page was loaded. Load it again.")
        importing.update_record(record, **fields)
        _queue(record, job, arguments)


def _queue(record: Import, job: str, arguments: dict[str, int] | None = None) -> None:
    enqueue(None, job, {"import": record.id, **(arguments or {})}, key=f"import:{record.id}")


def path_of(record: Import) -> Path:
    return root() / record.id / "file" / record.name


def _preview_file(record: Import) -> Path:
    return root() / record.id / "preview.json"


def delete_upload(import_id: str) -> None:
    shutil.rmtree(root() / import_id, ignore_errors=True)


@contextmanager
def _scanned(record: Import) -> Iterator[tuple[Scan | Restore, dict[str, Scope]]]:
    """What the upload holds, with the uploader's scope for each owner as it is now."""
    if not path_of(record).exists():
        raise NotFound(
            "The upload is not in this worker's data folder. Web and worker processes must share one."
        )
    user = record.user
    with importing.scanned(
        path_of(record),
        owner=record.owner_key or None,
        format=record.format,
        may_restore=bool(user and user.is_active and user.is_superuser),
    ) as found:
        scopes = {}
        if isinstance(found, Scan):
            scopes = {key: scope_for(user, key) for key in found.owners}
        yield found, scopes


def make_preview(record: Import) -> None:
    """The preview quotes facts, so it lies beside the upload and goes with it."""
    try:
        with _scanned(record) as (found, scopes):
            _preview_file(record).write_bytes(_PREVIEW.dump_json(importing.preview_of(found, scopes)))
    except NoOwner:
        importing.update_record(record, status=Status.ASKING)
    else:
        importing.update_record(record, status=Status.PREVIEWED)


def preview(record: Import) -> Preview:
    try:
        return _PREVIEW.validate_json(_preview_file(record).read_bytes())
    except (FileNotFoundError, ValidationError):
        raise NotFound("This upload has been deleted. Upload it again.") from None


def run(record: Import) -> None:
    with _scanned(record) as (found, scopes):
        importing.run(record, found, scopes)
