"""After a forgetting, a job sifts the sessions of the runs that are under way.

Runs mostly wait, for the model or for a person. Their next steps then find the verdicts made. A step that comes
sooner does the same work itself, so nothing depends on this job.
"""

from django.db.models import QuerySet
from django.dispatch import receiver

from memoryhub.harness.models import LIVE, Run
from memoryhub.jobs.queue import enqueue
from memoryhub.memory.write.applying import tombstones_added
from memoryhub.owners.scope import Scope

JOB = "harness.sift"
MOST_RUNS = 20


def begun_runs(scope: Scope) -> QuerySet[Run]:
    """The latest runs that have taken their input in and have not ended."""
    begun = scope.rows(Run).filter(closed=False, status__in=LIVE, number__isnull=False)
    return begun.order_by("-id")[:MOST_RUNS]


@receiver(tombstones_added)
def queue_job(scope: Scope, **_: object) -> None:
    if begun_runs(scope).exists():
        enqueue(scope, JOB, key=f"sift:{scope.owner.id}")
