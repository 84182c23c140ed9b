"""Parking a run while the model server is unavailable, so that it holds no worker slot."""

import random

from django.utils import timezone

from memoryhub import llm
from memoryhub.harness.models import Run
from memoryhub.harness.steps import Step
from memoryhub.jobs.registry import RetryLater

# A run waits this many seconds for an overloaded server or a rate limit.
PATIENCE_WHEN_BUSY = 900
# Any other outage, such as a wrong address, seldom passes by itself.
PATIENCE = 10
FIRST_PAUSE = 1.0
MAX_PAUSE = 60.0
# A run has these values while the server answers.
NO_OUTAGE = {"outages": 0, "outage_since": None, "waiting_for": ""}


def park_if_passing(step: Step, error: llm.ModelError) -> None:
    """Raise `RetryLater`, unless the error is no outage or has lasted too long."""
    if error.cause != llm.Cause.OUTAGE:
        return
    run, now = step.run, timezone.now()
    since = run.outage_since or now
    patience = PATIENCE_WHEN_BUSY if error.is_busy else PATIENCE
    if (now - since).total_seconds() + error.retry_after >= patience:
        return
    # The pauses vary, so that runs which were refused together do not come back together.
    backoff = min(FIRST_PAUSE * 2 ** min(run.outages, 10), MAX_PAUSE) * random.uniform(0.75, 1)
    step.save(status=Run.Status.QUEUED, outages=run.outages + 1, outage_since=since, waiting_for=str(error))
    raise RetryLater(max(error.retry_after, backoff), str(error))
