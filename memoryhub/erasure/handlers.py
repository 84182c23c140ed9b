from typing import Any

from django.utils import timezone

from memoryhub.core.errors import Conflict
from memoryhub.core.transactions import writing
from memoryhub.erasure import harness_places, requests, targets
from memoryhub.erasure.compacting import compact
from memoryhub.erasure.erasing import Erasure
from memoryhub.erasure.models import Receipt
from memoryhub.erasure.returning import put_back
from memoryhub.harness.contract import Erasing
from memoryhub.jobs.models import Job
from memoryhub.jobs.registry import RetryLater, job
from memoryhub.memory.forgetting.sieve import Sieve
from memoryhub.memory.model_loader import models_for_job
from memoryhub.memory.models import Fact, Session
from memoryhub.owners.models import Owner, Role
from memoryhub.owners.removal import remove_owner
from memoryhub.owners.scope import Actor, Scope, record


def _erasure(job: Job) -> Erasure:
    scope, given = job.scope, job.arguments
    session = scope.get(Session, given["session"]) if "session" in given else None
    if session is None:
        roots = [scope.get(Fact, given["fact"])]
    else:
        roots = targets.taught_only_by(scope, session.key) if given["with_facts"] else []
    choice = targets.Choice(given.get("spare", ()), given.get("ticked"))
    return Erasure(scope, roots, session, models_for_job() if roots else None, choice)


def _receipt(job: Job) -> Receipt:
    """The one that an earlier attempt began, or a new one."""
    subject = next(name for name in Receipt.Subject.values if name in job.arguments)
    fresh = Receipt(
        id=job.id,
        owner=job.owner,
        subject=subject,
        subject_id=job.arguments[subject],
        actor=job.actor,
        requested_at=job.created_at,
    )
    return Receipt.objects.filter(pk=job.id).first() or fresh


def _finish(job: Job, receipt: Receipt) -> dict[str, object]:
    compact(receipt)
    if receipt.finished_at is None:
        receipt.finished_at = timezone.now()
        with writing():
            receipt.save(update_fields=["finished_at"])
            record(Actor.parse(job.actor), f"erasure.{receipt.subject}", owner=job.owner, receipt=receipt.id)
    return receipt.as_result()


@job(requests.PREVIEW)
def preview(job: Job) -> dict[str, Any]:
    return _erasure(job).preview()


def _let_others_catch_up() -> None:
    """To the back of the queue, so that erasures that were asked for together share one compaction."""
    if Job.objects.filter(status=Job.Status.QUEUED, name__in=[requests.ERASE, requests.ERASE_OWNER]).exists():
        raise RetryLater


@job(requests.ERASE)
def erase(job: Job) -> dict[str, object]:
    receipt = _receipt(job)
    scrubbing = receipt.remaining is None
    try:
        if scrubbing:
            _erasure(job).run(receipt)
        put_back(job.scope, receipt)
    except Conflict:
        raise RetryLater(0.5) from None  # One of its facts or topics changed meanwhile.
    if scrubbing:
        _let_others_catch_up()
    return _finish(job, receipt)


@job(requests.ERASE_OWNER)
def erase_owner(job: Job) -> dict[str, object]:
    receipt = _receipt(job)
    if receipt.remaining is None:
        for owner in Owner.objects.filter(pk=receipt.subject_id):
            scope = Scope(Actor.parse(job.actor), owner, Role.REVIEWER)
            harness_places.tell_providers(Erasing(scope, Sieve(targets.nothing(scope)), everything=True))
        with writing():
            for owner in Owner.objects.filter(pk=receipt.subject_id):
                receipt.counts = remove_owner(owner)
            receipt.remaining = 0
            receipt.save()
        _let_others_catch_up()
    return _finish(job, receipt)
