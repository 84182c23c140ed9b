from datetime import timedelta

from django.contrib.auth.models import User
from django.utils import timezone

from memoryhub.core.transactions import writing
from memoryhub.exchange import importing, samples, undoing, uploads
from memoryhub.exchange.models import Import
from memoryhub.jobs.models import Job
from memoryhub.jobs.registry import every, job, refuse_retry

Status = Import.Status
UPLOAD_LIFE = timedelta(hours=1)
# A command notes its progress every few hundred facts.
SILENCE = timedelta(minutes=10)


def _records(job: Job, *statuses: str) -> list[Import]:
    """The job's import, unless it has been discarded or an earlier attempt finished this step."""
    return list(Import.objects.filter(pk=job.arguments["import"], status__in=statuses))


def _failed(job: Job, cause: str) -> None:
    for record in _records(job, *uploads.OPEN, Status.UNDOING):
        importing.update_record(record, status=Status.FAILED, error=cause, owner_key="")
    uploads.delete_upload(job.arguments["import"])


_no_retry = refuse_retry("Start again from the Import page.")


@job("exchange.preview", on_failure=_failed, on_retry=_no_retry)
def preview(job: Job) -> None:
    for record in _records(job, Status.READING):
        uploads.make_preview(record)


@job("exchange.import", on_failure=_failed, on_retry=_no_retry)
def run(job: Job) -> None:
    for record in _records(job, Status.RUNNING):
        uploads.run(record)
    uploads.delete_upload(job.arguments["import"])


@job("exchange.undo", on_failure=_failed, on_retry=_no_retry)
def undo(job: Job) -> None:
    user = User.objects.filter(pk=job.arguments["user"]).first()
    for record in _records(job, Status.UNDOING):
        for owner_import in record.owner_imports.filter(undone_at=None).select_related("owner"):
            undoing.undo(uploads.scope_for(user, owner_import.owner.key), owner_import)
        importing.update_record(record, status=Status.UNDONE, error="")


@job("exchange.sample")
def sample(job: Job) -> None:
    samples.fill(job.scope)


@every(300)
def tidy() -> None:
    """Delete uploads that nobody confirmed, and reports whose owners are gone; notice a killed command."""
    now = timezone.now()
    stale = Import.objects.filter(updated_at__lt=now - UPLOAD_LIFE)
    with writing():
        left = stale.filter(owner_imports=None).exclude(status=Status.RUNNING)
        for import_id in left.values_list("id", flat=True):
            uploads.delete_upload(import_id)
        left.delete()
        Import.objects.filter(status=Status.RUNNING, uploaded=False, updated_at__lt=now - SILENCE).update(
            status=Status.FAILED, error=importing.INTERRUPTED
        )
    for folder in uploads.root().glob("*"):
        record = Import.objects.filter(pk=folder.name).first()
        if record:
            is_abandoned = record.status not in uploads.OPEN
        else:
            # A folder is made just before its row, so a new one without a row is left alone.
            is_abandoned = now.timestamp() - folder.stat().st_mtime > SILENCE.seconds
        if is_abandoned:
            uploads.delete_upload(folder.name)
