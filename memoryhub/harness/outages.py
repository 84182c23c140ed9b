"""Parking a run while the model server is unavailable, so that it holds no worker slot."""

from django.utils import timezone

from memoryhub import hosted_model, llm
from memoryhub.harness.models import Run
from memoryhub.harness.steps import Step
from memoryhub.jobs.registry import RetryLater

# A run has these values while the server answers.
NO_OUTAGE = {"outages": 0, "outage_since": None, "waiting_for": ""}


def park_if_passing(step: Step, error: llm.ModelError) -> None:
    """Raise `RetryLater`, unless the error is no outage or has lasted too long."""
    run = step.run
    since = run.outage_since or timezone.now()
    pause = hosted_model.pause_after(error, since=since, outages=run.outages)
    if pause is None:
        return
    step.save(status=Run.Status.QUEUED, outages=run.outages + 1, outage_since=since, waiting_for=str(error))
    raise RetryLater(pause, str(error))
