"""Importing a folder, a zip or a file."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from django.utils import timezone

from memoryhub.core.errors import Forbidden, HubError
from memoryhub.core.text import printable
from memoryhub.core.transactions import writing
from memoryhub.exchange import files, formats, previewing
from memoryhub.exchange.items import Skipped, TranscriptMessage
from memoryhub.exchange.models import Import
from memoryhub.exchange.owner_writer import CHUNK, OwnerWriter
from memoryhub.exchange.previewing import Preview
from memoryhub.exchange.restoring import Restore
from memoryhub.exchange.scanning import Scan
from memoryhub.owners.models import Role
from memoryhub.owners.scope import Actor, Can, Scope

# How many items wait, over all owners, before they are written.
MAX_WAITING = 10 * CHUNK

INTERRUPTED = "It was interrupted. Import the same files again to finish it."

Progress = Callable[[float], None]


@contextmanager
def scanned(
    path: Path, *, owner: str | None = None, format: str = "", may_restore: bool = True
) -> Iterator[Scan | Restore]:
    """Read the source through. Nothing is written, and whatever makes the whole unusable is raised here."""
    with files.opened(path) as tree:
        export = formats.export_in(tree, format)
        if export and not may_restore:
            raise Forbidden(
                "This is a memoryhub export, and only an admin of the installation can restore one."
            )
        if export:
            yield Restore(export, owner=owner)
        else:
            yield Scan(formats.recognise(tree, format), name=name_of(path), owner=owner)


def preview_of(found: Scan | Restore, scopes: dict[str, Scope]) -> Preview:
    if isinstance(found, Restore):
        return found.preview()
    return previewing.preview(found, scopes)


def scopes_for(found: Scan | Restore, actor: Actor) -> dict[str, Scope]:
    """The scopes of a caller who may write to every owner."""
    return {key: Scope.of(key, actor=actor, role=Role.ADMIN) for key in found.owners}


def name_of(path: Path) -> str:
    return printable(path.resolve().name)


def import_path(
    path: Path, *, actor: Actor, owner: str | None = None, format: str = "", progress: Progress | None = None
) -> Import:
    """Import for a caller who may write to every owner. The report is the result and its `owner_imports`."""
    with scanned(path, owner=owner, format=format) as found:
        scopes = scopes_for(found, actor)
        with writing():
            record = Import.objects.create(name=name_of(path), actor=str(actor))
        try:
            run(record, found, scopes, progress=progress)
        except (HubError, KeyboardInterrupt) as error:
            update_record(record, status=Import.Status.FAILED, error=str(error) or INTERRUPTED)
            raise
    return record


def run(
    record: Import, found: Scan | Restore, scopes: dict[str, Scope], *, progress: Progress | None = None
) -> None:
    """Write what was scanned. Run again with the same record, it goes on where it stopped."""
    update_record(record, formats=found.formats)
    if isinstance(found, Restore):
        found.run(record)
    else:
        _write_items(record, found, scopes, progress)
    update_record(record, status=Import.Status.DONE, progress=1, owner_key="", error="")


def _write_items(record: Import, scan: Scan, scopes: dict[str, Scope], progress: Progress | None) -> None:
    for scope in scopes.values():
        scope.require(Can.REVIEW)
    writers = {key: OwnerWriter(scopes[key], record) for key in scan.owners}
    _start_report(record, scan, writers)

    size = sum(each.facts + each.messages + len(each.titles) for each in scan.owners.values())
    has_transcripts: OwnerWriter | None = None
    for count, (key, item) in enumerate(scan.items(), 1):
        writer = writers[key]
        # A store gives one owner's transcripts and then that owner's facts, so only one owner's are kept.
        if isinstance(item, TranscriptMessage) and has_transcripts is not writer:
            if has_transcripts is not None:
                has_transcripts.release_transcripts()
            has_transcripts = writer
        writer.add(item)
        if count % CHUNK == 0:
            if sum(each.waiting for each in writers.values()) > MAX_WAITING:
                for each in writers.values():
                    each.flush()
            update_record(record, progress=min(count / max(size, 1), 1))
            if progress:
                progress(record.progress)
    for writer in writers.values():
        writer.finish()


def _start_report(record: Import, scan: Scan, writers: dict[str, OwnerWriter]) -> None:
    by_owner: dict[str | None, list[Skipped]] = {key: [] for key in (None, *scan.owners)}
    for owner, item in scan.skipped:
        by_owner[owner].append(item)
    # What belongs to no owner is out of erasure's reach, so its words are not kept.
    update_record(record, skipped=[[item.place, item.cause] for item in by_owner[None]])
    for key, writer in writers.items():
        writer.start_report(len(scan.owners[key].titles), by_owner[key])


def update_record(record: Import, **fields: object) -> None:
    fields["updated_at"] = timezone.now()
    vars(record).update(fields)
    with writing():
        Import.objects.filter(pk=record.pk).update(**fields)
