"""Importing a folder, a zip or a file."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from django.utils import timezone

from memoryhub.core.errors import Forbidden, HubError
from memoryhub.core.transactions import writing
from memoryhub.exchange import files, formats
from memoryhub.exchange.intake import CHUNK, Intake
from memoryhub.exchange.items import Said
from memoryhub.exchange.models import Import
from memoryhub.exchange.restoring import Restore
from memoryhub.exchange.survey import Survey
from memoryhub.owners.models import Role
from memoryhub.owners.scope import Actor, Can, Scope

# How many items wait, over all owners, before they are written.
MOST_WAITING = 10 * CHUNK

INTERRUPTED = "It was interrupted. Import the same files again to finish it."

Progress = Callable[[float], None]


@contextmanager
def surveyed(
    path: Path, *, owner: str | None = None, format: str = "", may_restore: bool = True
) -> Iterator[Survey | Restore]:
    """Read it through. Nothing is written, and whatever makes the whole unusable is raised here."""
    with files.opened(path) as tree:
        export = formats.export_in(tree, format)
        if export and not may_restore:
            raise Forbidden(
                "This is a memoryhub export, and only an admin of the installation can restore one."
            )
        if export:
            yield Restore(export, owner=owner)
        else:
            yield Survey(formats.recognise(tree, format), name=name_of(path), owner=owner)


def name_of(path: Path) -> str:
    return files.printable(path.resolve().name)


def import_path(
    path: Path, *, actor: Actor, owner: str | None = None, format: str = "", progress: Progress | None = None
) -> Import:
    """For a caller who may write to every owner. The report is the result and its `shares`."""
    with surveyed(path, owner=owner, format=format) as found:
        scopes = {key: Scope.of(key, actor=actor, role=Role.ADMIN) for key in found.owners}
        with writing():
            record = Import.objects.create(name=name_of(path), actor=str(actor))
        try:
            run(record, found, scopes, progress=progress)
        except (HubError, KeyboardInterrupt) as error:
            note(record, status=Import.Status.FAILED, error=str(error) or INTERRUPTED)
            raise
    return record


def run(
    record: Import, found: Survey | Restore, scopes: dict[str, Scope], *, progress: Progress | None = None
) -> None:
    """Write what was surveyed. Run again with the same record, it goes on where it stopped."""
    note(record, formats=found.preview().formats)
    if isinstance(found, Restore):
        found.run(record)
    else:
        _take_in(record, found, scopes, progress)
    note(record, status=Import.Status.DONE, progress=1, owner_key="", error="")


def _take_in(record: Import, survey: Survey, scopes: dict[str, Scope], progress: Progress | None) -> None:
    for scope in scopes.values():
        scope.require(Can.REVIEW)
    skipped: dict[str | None, list[list[str]]] = {key: [] for key in (None, *survey.owners)}
    for owner, item in survey.skipped:
        skipped.get(owner, skipped[None]).append([item.place, item.cause])
    note(record, skipped=skipped[None])
    intakes = {key: Intake(scopes[key], record) for key in survey.owners}
    for key, intake in intakes.items():
        intake.share.topics, intake.share.skipped = len(survey.owners[key].titles), skipped[key]
        with writing():
            intake.share.save()

    size = sum(each.facts + each.messages + len(each.titles) for each in survey.owners.values())
    speaking: Intake | None = None
    for count, (key, found) in enumerate(survey.items(), 1):
        # A store gives one owner's transcripts and then that owner's facts.
        if isinstance(found, Said) and speaking is not intakes[key]:
            if speaking is not None:
                speaking.let_go()
            speaking = intakes[key]
        intakes[key].take(found)
        if count % CHUNK == 0:
            if sum(map(len, intakes.values())) > MOST_WAITING:
                for intake in intakes.values():
                    intake.flush()
            note(record, progress=min(count / max(size, 1), 1))
            if progress:
                progress(record.progress)
    for intake in intakes.values():
        intake.finish()


def note(record: Import, **fields: object) -> None:
    fields["updated_at"] = timezone.now()
    vars(record).update(fields)
    with writing():
        Import.objects.filter(pk=record.pk).update(**fields)
