"""The job that looks for what new facts outdate. A write only marks its fact, so that it stays quick."""

import time
from collections.abc import Sequence
from contextlib import suppress
from datetime import timedelta

from django.conf import settings
from django.db.models import Exists, Max, OuterRef, Q, QuerySet
from django.utils import timezone

from memoryhub.approvals import rulebook
from memoryhub.approvals.matching.rules import REPLACE
from memoryhub.approvals.models import Effect, Rule, Rulebook
from memoryhub.core.errors import NotFound
from memoryhub.core.transactions import writing
from memoryhub.jobs.models import Job
from memoryhub.jobs.queue import enqueue
from memoryhub.jobs.registry import RetryLater, every, job
from memoryhub.memory.model_loader import local_models
from memoryhub.memory.models import RECALLED, Fact, Pair
from memoryhub.outdating import deciding, finding, hosted
from memoryhub.outdating.finding import Candidate
from memoryhub.owners.models import Owner, Role
from memoryhub.owners.scope import Actor, Scope

NAME = "outdating.compare"
FACTS_AT_ONCE = 40
# While more facts than this wait, as after a large import, the job rests this many times as long as it works.
BACKLOG, REST = 2000, 4
PAUSE_IN_WRITING = timedelta(seconds=1)
PAUSE_AFTER_FAILURE = timedelta(minutes=10)


@job(NAME)
def compare(job: Job) -> dict[str, int]:
    """One batch at a time, the most recently written first, so that other jobs get their turns."""
    scope, models, started = job.scope, local_models(), time.monotonic()
    if models is None:
        raise RetryLater(30, "Waits for the local models.")
    waiting = scope.rows(Fact).filter(uncompared=True).order_by("-number")
    batch = scope.checked(waiting[:FACTS_AT_ONCE])
    found = finding.candidates(scope, models, [fact for fact in batch if fact.status in RECALLED])
    if settings.LLM:
        hosted.ask_about(job, found)
    _store(scope, batch, found)
    settled = 0
    if _allowing_rules().exists():
        settled = deciding.apply_rules(scope, _latest_stamp())
    left = waiting.values("id")[: BACKLOG + 1].count()
    if left > BACKLOG:
        raise RetryLater(REST * (time.monotonic() - started), "Works through many facts at a low pace.")
    if left:
        raise RetryLater
    return {"waiting": deciding.waiting().filter(owner=scope.owner).count(), "settled": settled}


def _store(scope: Scope, batch: Sequence[Fact], found: Sequence[Candidate]) -> None:
    with writing():
        scope.lock_owner()
        # Indexes drop a reworded fact's pairs. They must read them again if it has returned to its wording.
        stored = finding.stored_pairs(scope, [fact.id for fact in batch])
        if found or stored:
            number = deciding.next_number(scope)
            Pair.objects.filter(pk__in=[pair.id for pair in stored]).update(number=number)
            for candidate in found:
                _save(scope, candidate, number)
        for version in {fact.version for fact in batch}:
            # A fact that has changed meanwhile keeps waiting.
            as_read = [fact.id for fact in batch if fact.version == version]
            Fact.objects.filter(pk__in=as_read, version=version).update(uncompared=False)


def _save(scope: Scope, candidate: Candidate, number: int) -> None:
    first, second = sorted((candidate.earlier, candidate.later), key=lambda fact: fact.id)
    fields = {
        "first_digest": first.digest,
        "second_digest": second.digest,
        "verdict": candidate.verdict,
        "odds": candidate.odds,
        "found_at": timezone.now(),
        "number": number,
        "rules_stamp": "",
    }
    Pair.objects.update_or_create(first=first, second=second, defaults=fields | {"owner": scope.owner})


def _allowing_rules() -> QuerySet[Rule]:
    return rulebook.in_force().filter(action=REPLACE, effect=Effect.ALLOW)


def _latest_stamp() -> str:
    """Stamps are ids, so a later change to any rules has a greater one."""
    return Rulebook.objects.aggregate(latest=Max("stamp"))["latest"] or ""


def _owners_to_compare() -> QuerySet[Owner]:
    return Owner.objects.filter(pk__in=Fact.objects.filter(uncompared=True).values("owner_id"))


@every(1)
def queue_comparing_after_a_pause() -> None:
    """The models would slow a burst of writes, so they wait until it is over."""
    just_written = Fact.objects.filter(
        owner=OuterRef("pk"), number=OuterRef("number"), recorded_at__gt=timezone.now() - PAUSE_IN_WRITING
    )
    _queue_for(_owners_to_compare().exclude(Exists(just_written)))


@every(60)
def queue_comparing() -> None:
    """An owner who never pauses is served too."""
    _queue_for(_owners_to_compare())


@every(15)
def queue_settling() -> None:
    """A new rule also settles the pairs that wait already."""
    if _allowing_rules().exists():
        _queue_for(Owner.objects.filter(pk__in=deciding.for_rules(_latest_stamp()).values("owner_id")))


def _queue_for(owners: QuerySet[Owner]) -> None:
    lately = Q(status__in=[Job.Status.QUEUED, Job.Status.RUNNING]) | Q(
        status=Job.Status.FAILED, finished_at__gt=timezone.now() - PAUSE_AFTER_FAILURE
    )
    busy = Job.objects.filter(lately, name=NAME, owner__isnull=False).values("owner_id")
    for owner in owners.exclude(pk__in=busy):
        with suppress(NotFound):  # The owner has been erased just now.
            enqueue(Scope(Actor("job", "outdating"), owner, Role.AGENT), NAME, key=f"outdating:{owner.id}")
