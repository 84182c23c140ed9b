"""The hosted model that the settings name, as jobs use it."""

import random
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from typing import TypeVar

from django.conf import settings
from django.db.models import QuerySet
from django.utils import timezone
from pydantic import BaseModel

from memoryhub import llm
from memoryhub.core.errors import Unavailable
from memoryhub.core.transactions import writing
from memoryhub.jobs.models import Job, LastRun
from memoryhub.jobs.queue import report
from memoryhub.jobs.registry import RetryLater

Schema = TypeVar("Schema", bound=BaseModel)

TROUBLE = "hosted_model.failed."
NO_MODEL = "No model is set. Set MEMORYHUB_LLM, and start memoryhub again."
# Every further call would fail in these ways too.
PERMANENT_CAUSES = (llm.Cause.BAD_KEY, llm.Cause.QUOTA, llm.Cause.MISCONFIGURED)
# With these, a smaller prompt would fare no better.
SERVER_CAUSES = (*PERMANENT_CAUSES, llm.Cause.OUTAGE)
# Work waits this many seconds for an overloaded server or a rate limit.
PATIENCE_WHEN_BUSY = 900
# Any other outage, such as a wrong address, seldom passes by itself.
PATIENCE = 10
FIRST_PAUSE = 1.0
MAX_PAUSE = 60.0


def config(name: str = "") -> llm.Config:
    """Return the configuration for the model of the settings, or for another one at the same server."""
    if not (name or settings.LLM):
        raise Unavailable(NO_MODEL)
    return llm.Config(
        name or settings.LLM,
        base_url=settings.LLM_BASE_URL,
        api_key=settings.LLM_API_KEY,
        timeout=settings.LLM_TIMEOUT,
        provider=settings.LLM_PROVIDER,
        settings=settings.LLM_SETTINGS,
        context_tokens=settings.LLM_CONTEXT_TOKENS,
    )


@dataclass(frozen=True)
class Trouble:
    sentence: str
    at: datetime


def _trouble_marks() -> QuerySet[LastRun]:
    return LastRun.objects.filter(name__in=[TROUBLE + cause for cause in SERVER_CAUSES])


@contextmanager
def watched() -> Iterator[None]:
    """Wrap a call to the model in this, so that every page can say when the model is not answering."""
    try:
        yield
    except llm.ModelError as error:
        note_outcome(error)
        raise
    note_outcome(None)


def note_outcome(error: llm.ModelError | None) -> None:
    if error is None:
        if _trouble_marks().exists():
            with writing():
                _trouble_marks().delete()
    elif error.cause in SERVER_CAUSES:
        with writing():
            LastRun.objects.update_or_create(name=TROUBLE + error.cause, defaults={"at": timezone.now()})


def trouble() -> Trouble | None:
    """Why the latest call failed, if the cause lay with the server or its settings."""
    mark = _trouble_marks().order_by("-at").first() if settings.LLM else None
    if mark is None:
        return None
    return Trouble(str(llm.ModelError(llm.Cause(mark.name.removeprefix(TROUBLE)))), mark.at)


def ask(job: Job, *, instructions: str, prompt: str, schema: type[Schema], max_items: int = 0) -> Schema:
    """Ask the model, and count the tokens against the job, also those of a failed call."""
    usage = llm.Usage()
    try:
        with watched():
            answer = llm.ask(
                config(), instructions=instructions, prompt=prompt, schema=schema, max_items=max_items
            )
        usage = answer.usage
        return answer.value
    except llm.ModelError as error:
        usage = error.usage
        raise
    finally:
        report(job, input_tokens=usage.input_tokens, output_tokens=usage.output_tokens)


def pause_after(error: llm.ModelError, *, since: datetime, outages: int) -> float | None:
    """Return the seconds until the next try, or None if the error is no outage or has lasted too long."""
    if error.cause != llm.Cause.OUTAGE:
        return None
    patience = PATIENCE_WHEN_BUSY if error.is_busy else PATIENCE
    if (timezone.now() - since).total_seconds() + error.retry_after >= patience:
        return None
    # The pauses vary, so that calls which were refused together do not come back together.
    backoff = min(FIRST_PAUSE * 2.0 ** min(outages, 10), MAX_PAUSE) * random.uniform(0.75, 1)
    return max(error.retry_after, backoff)


def wait_if_busy(job: Job, error: llm.ModelError) -> None:
    """While the server is busy, raise `RetryLater`, so that the job holds no slot. In the end, fail the job."""
    if not error.is_busy:
        return
    since = job.outage_since or timezone.now()
    pause = pause_after(error, since=since, outages=job.outages)
    if pause is None:
        reset_patience(job)
        raise Unavailable(str(error)) from None
    with writing():
        Job.objects.filter(pk=job.pk).update(outages=job.outages + 1, outage_since=since)
    raise RetryLater(pause, str(error)) from None


def reset_patience(job: Job) -> None:
    """Call this when a job has stored some work. A mere answer is no progress, since waiting loses it."""
    if job.outages:
        job.outages = 0
        job.outage_since = None
        with writing():
            Job.objects.filter(pk=job.pk).update(outages=0, outage_since=None)


def causes(failures: Iterable[str]) -> str:
    """Join the first few different failures, for a job's error."""
    return " ".join(list(dict.fromkeys(failures))[:3])


def is_down() -> bool:
    """Whether the server fails a trivial call too. Some prompts alone can make it time out."""
    try:
        llm.check(config())
    except llm.ModelError as error:
        return error.cause == llm.Cause.OUTAGE
    return False
