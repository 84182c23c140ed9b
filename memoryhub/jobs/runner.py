"""Running one job: claim it, fence its writes, record how it ended."""

import logging
import time
from datetime import timedelta
from typing import Any

from django.db import IntegrityError, InterfaceError, OperationalError
from django.db.models import F, QuerySet
from django.utils import timezone

from memoryhub.core.errors import HubError
from memoryhub.core.logs import request_id
from memoryhub.core.transactions import fenced, writing
from memoryhub.jobs import registry
from memoryhub.jobs.models import Job
from memoryhub.jobs.queue import LEASE, wake
from memoryhub.owners.scope import lock_owner_row

log = logging.getLogger(__name__)

# This process's running jobs with their attempt numbers; the sweeper renews their leases.
running: dict[str, int] = {}


class LeaseLost(BaseException):
    """Another attempt has taken over. Not an Exception, so that no handler swallows it."""


def this_attempt(job: Job) -> QuerySet[Job]:
    return Job.objects.filter(pk=job.pk, attempt=job.attempt, status=Job.Status.RUNNING)


def claim(job_id: str) -> Job | None:
    now = timezone.now()
    waiting = Job.objects.filter(pk=job_id, status=Job.Status.QUEUED)
    try:
        with writing():
            if waiting.update(
                status=Job.Status.RUNNING, attempt=F("attempt") + 1, lease_until=now + LEASE, started_at=now
            ):
                return Job.objects.select_related("owner").get(pk=job_id)
    except IntegrityError:  # A job with the same key is running.
        with writing():
            waiting.update(lease_until=None)
    return None


def run(job_id: str) -> None:
    token = request_id.set(job_id)
    try:
        if job := claim(job_id):
            _attempt(job)
    except (OperationalError, InterfaceError):
        log.exception("The database failed. The job runs again when its lease ends.")
    finally:
        request_id.reset(token)


def _attempt(job: Job) -> None:
    def fence() -> None:
        lock_owner_row(job.owner_id)
        if not this_attempt(job).update(lease_until=timezone.now() + LEASE):
            raise LeaseLost

    running[job.id] = job.attempt
    started = time.perf_counter()
    try:
        with fenced(fence):
            result = registry.named(job.name).run(job)
        _release(job, status=Job.Status.DONE, result=result, finished_at=timezone.now())
    except registry.RetryLater as later:
        run_after = timezone.now() + timedelta(seconds=later.seconds)
        # This attempt ended by itself, so the job is not what killed its earlier workers.
        _release(
            job, status=Job.Status.QUEUED, run_after=run_after, waiting_for=later.reason, interruptions=0
        )
    except LeaseLost:
        log.warning("The job was taken over by another attempt.")
    except HubError as error:
        fail(job, str(error))
    except (OperationalError, InterfaceError):
        raise
    except Exception as error:
        log.exception("The job %s crashed.", job.name)
        fail(job, f"An internal error stopped this job ({type(error).__name__}). The log has the traceback.")
    finally:
        if running.get(job.id) == job.attempt:
            del running[job.id]
        wake.set()
        ms = round((time.perf_counter() - started) * 1000, 1)
        log.info("job", extra={"fields": {"name": job.name, "attempt": job.attempt, "ms": ms}})


def fail(job: Job, cause: str) -> None:
    with writing():
        lock_owner_row(job.owner_id)
        if _release(job, status=Job.Status.FAILED, error=cause, finished_at=timezone.now()):
            registry.named(job.name).on_failure(job, cause)


def _release(job: Job, *, waiting_for: str = "", **fields: Any) -> bool:
    with writing():
        return bool(this_attempt(job).update(lease_until=None, waiting_for=waiting_for, **fields))
