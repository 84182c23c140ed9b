"""Queueing jobs and reporting on them. This only writes rows; a sweeper sends them to Celery."""

import threading
from collections import Counter
from datetime import timedelta
from typing import Any

from django.db import transaction
from django.db.models import F, QuerySet
from django.utils import timezone

from memoryhub.core.errors import Conflict
from memoryhub.core.transactions import writing
from memoryhub.jobs import registry
from memoryhub.jobs.models import Job, Spending, Worker
from memoryhub.owners.models import Role
from memoryhub.owners.scope import Actor, Scope, owner_transaction

LEASE = timedelta(seconds=12)

# Spares the sweeper its polling delay when the job was queued in the worker's own process.
wake = threading.Event()


def enqueue(
    scope: Scope | None,
    name: str,
    arguments: dict[str, Any] | None = None,
    *,
    key: str = "",
    delay: float = 0,
    actor: Actor | None = None,
    reuse: bool = True,
) -> Job:
    """Queue a job, in the caller's transaction if there is one. Arguments hold ids, not memory text.

    Jobs with the same `key` run one at a time. With `reuse`, an identical job that still waits is returned in
    place of a new one. Without a scope the job belongs to the installation.
    """
    job = Job(
        name=name,
        arguments=arguments or {},
        queue=registry.named(name).queue,
        key=key,
        actor=str(actor or Actor("job", name)),
        role=Role.ADMIN,
        run_after=timezone.now() + timedelta(seconds=delay),
    )
    with writing():
        if scope:
            scope.lock_owner()
            job.owner = scope.owner
            job.actor = str(actor or scope.actor)
            job.role = scope.role
        transaction.on_commit(wake.set)
        if key and reuse and (waiting := _identical_waiting(job)):
            Job.objects.filter(pk=waiting.pk, run_after__gt=job.run_after).update(run_after=job.run_after)
            return waiting
        job.save()
    return job


def _identical_waiting(job: Job) -> Job | None:
    # The rows are locked, so that the waiting job cannot start before the caller's own writes are visible.
    for other in Job.objects.select_for_update().filter(key=job.key, status=Job.Status.QUEUED, name=job.name):
        if other.arguments == job.arguments and other.role == job.role:
            return other
    return None


def retry(job: Job) -> None:
    with owner_transaction(job.owner_id):
        failed = Job.objects.filter(pk=job.pk, status=Job.Status.FAILED)
        if not failed.update(status=Job.Status.QUEUED, error="", interruptions=0, finished_at=None):
            raise Conflict("Only a failed job can be retried.")
        registry.named(job.name).on_retry(job)


def report(job: Job, *, progress: float | None = None, input_tokens: int = 0, output_tokens: int = 0) -> None:
    """Record how far a job is (0 to 1), and add to the model tokens that it has used."""
    spent = {
        "input_tokens": F("input_tokens") + input_tokens,
        "output_tokens": F("output_tokens") + output_tokens,
    }
    with writing():
        Job.objects.filter(pk=job.pk).update(
            progress=F("progress") if progress is None else progress, **spent
        )
        if input_tokens or output_tokens:
            Spending.objects.get_or_create(name=job.name)
            Spending.objects.filter(name=job.name).update(**spent)


def live_workers() -> QuerySet[Worker]:
    return Worker.objects.filter(seen_at__gt=timezone.now() - LEASE)


def capacity() -> Counter[str]:
    """How many jobs of each queue can run at once."""
    return sum((Counter(worker.slots) for worker in live_workers()), Counter())
