"""When the database is rewritten: at once if that is quick, and otherwise once a night for all erasures."""

from datetime import datetime, timedelta

from django.conf import settings
from django.db.models import Min, Q, QuerySet
from django.utils import timezone

from memoryhub.core.errors import Conflict
from memoryhub.core.transactions import writing
from memoryhub.erasure import compacting, receipts
from memoryhub.erasure.models import Receipt
from memoryhub.jobs.models import Job
from memoryhub.jobs.queue import enqueue
from memoryhub.jobs.registry import RetryLater

JOB = "erasure.rewrite"


def next_night(now: datetime) -> datetime:
    today = now.replace(hour=settings.REWRITE_HOUR, minute=0, second=0, microsecond=0)
    return today if today > now else today + timedelta(days=1)


def put_off(rows: QuerySet[Receipt]) -> None:
    now = timezone.now()
    with writing():
        rows.update(rewrite_at=next_night(now))
        enqueue(None, JOB, key=JOB, delay=(next_night(now) - now).total_seconds())


def ask_for_now() -> int:
    """Only an admin of the installation may ask. Returns how many erasures the rewrite will serve."""
    with writing():
        waiting = Receipt.put_off().update(rewrite_at=timezone.now())
        if not waiting:
            raise Conflict("No erasure waits for the database to be rewritten.")
        enqueue(None, JOB, key=JOB)
    return waiting


def run(job: Job) -> None:
    due = Receipt.put_off().filter(Q(rewritten=True) | Q(rewrite_at__lte=timezone.now())).order_by("id")
    while receipt := due.first():
        compacting.compact(receipt)
        receipt.finished_at = timezone.now()
        with writing():
            Receipt.objects.filter(pk=receipt.pk).update(finished_at=receipt.finished_at)
            Job.objects.filter(pk=receipt.pk).update(result=receipts.as_result(receipt))
    # An erasure that ended during the rewrite counts on this job too.
    if later := Receipt.put_off().aggregate(first=Min("rewrite_at"))["first"]:
        raise RetryLater(max((later - timezone.now()).total_seconds(), 0))
