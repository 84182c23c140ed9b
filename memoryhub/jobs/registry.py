"""What a job's name means. Each app declares its handlers in `handlers.py`."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

from django.utils.module_loading import autodiscover_modules

from memoryhub.core.errors import Conflict, Unavailable
from memoryhub.jobs.models import Job

UPKEEP, RUNS = QUEUES = ("upkeep", "runs")

Handler = Callable[[Job], Any]


@dataclass(frozen=True)
class JobType:
    run: Handler
    queue: str
    on_failure: Callable[[Job, str], None]
    on_retry: Callable[[Job], None]


class RetryLater(Exception):
    """Raised by a handler to give up its slot and run again after a pause. People see the reason meanwhile."""

    def __init__(self, seconds: float = 0, reason: str = "") -> None:
        self.seconds = seconds
        self.reason = reason


_job_types: dict[str, JobType] = {}
_chores: dict[Callable[[], None], int] = {}


def _nothing(job: Job, cause: str = "") -> None:
    pass


def refuse_retry(advice: str) -> Callable[[Job], None]:
    """Make the `on_retry` of a job whose failure is final. Run again, it would do nothing and count as done."""

    def refuse(job: Job) -> None:
        raise Conflict(f"This job cannot be retried. {advice}")

    return refuse


def _unknown(job: Job) -> None:
    raise Unavailable(f"This worker knows no job named {job.name}. Run one version everywhere, then retry.")


def job(
    name: str,
    *,
    queue: str = UPKEEP,
    on_failure: Callable[[Job, str], None] = _nothing,
    on_retry: Callable[[Job], None] = _nothing,
) -> Callable[[Handler], Handler]:
    """Declare a handler. It may be interrupted and run again; what it returns is the job's result.

    When a failed job is retried, `on_retry` takes back what `on_failure` did, or raises to refuse the retry.
    """

    def declare(run: Handler) -> Handler:
        _job_types[name] = JobType(run, queue, on_failure, on_retry)
        return run

    return declare


def every(seconds: int) -> Callable[[Callable[[], None]], Callable[[], None]]:
    """Declare a quick chore that one sweeper runs at this interval. Long work belongs in a job."""

    def declare(chore: Callable[[], None]) -> Callable[[], None]:
        _chores[chore] = seconds
        return chore

    return declare


@cache
def _discover() -> None:
    autodiscover_modules("handlers")


def named(name: str) -> JobType:
    _discover()
    return _job_types.get(name) or JobType(_unknown, UPKEEP, _nothing, _nothing)


def chores() -> dict[Callable[[], None], int]:
    _discover()
    return _chores
