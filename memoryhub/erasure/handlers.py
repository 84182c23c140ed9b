from datetime import timedelta

from django.db.models import Q
from django.utils import timezone

from memoryhub.core.errors import Conflict
from memoryhub.core.transactions import drop, writing
from memoryhub.erasure import compacting, harness_places, readers, receipts, requests, rewriting, uploads
from memoryhub.erasure.erasing import Erasure
from memoryhub.erasure.models import ExtraWord, Receipt
from memoryhub.erasure.order import Order
from memoryhub.erasure.previewing import describe
from memoryhub.erasure.returning import put_back
from memoryhub.harness.contract import Erasing
from memoryhub.jobs.models import Job
from memoryhub.jobs.registry import RetryLater, every, job
from memoryhub.meaning.models import Models
from memoryhub.memory.forgetting import sweeping
from memoryhub.memory.forgetting.sieve import Sieve
from memoryhub.memory.forgetting.tombstones import Tombstones
from memoryhub.memory.model_loader import local_models
from memoryhub.owners.models import Owner, Role
from memoryhub.owners.removal import remove_owner
from memoryhub.owners.scope import Actor, Scope, record

NO_MODELS = (
    "The local models are needed to find rewordings. The erasure goes on by itself once they are loaded."
)
PREVIEW_LIFE = timedelta(hours=1)


def _erasure(job: Job) -> Erasure:
    # A sweep needs the forgotten text, so it cannot come later.
    sweeping.finish(job.scope)
    order = Order.of(job)
    models: Models | None = None
    if any(fact.text for fact in order.facts):
        models = local_models()
        if models is None:
            raise RetryLater(5, NO_MODELS)
    return Erasure(order, models)


def _receipt(job: Job) -> Receipt:
    """The receipt that an earlier attempt began, or a new one."""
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


def _end_first_stage(job: Job, receipt: Receipt) -> None:
    """Show the receipt so far, and let erasures that were asked for together share one rewrite."""
    with writing():
        Job.objects.filter(pk=job.pk).update(result=receipts.as_result(receipt))
    if Job.objects.filter(status=Job.Status.QUEUED, name__in=[requests.ERASE, requests.ERASE_OWNER]).exists():
        raise RetryLater


def _finish(job: Job, receipt: Receipt) -> dict[str, object]:
    """Rewrite the database, or leave that for the night."""
    receipt.refresh_from_db()
    if receipt.finished_at is None and receipt.rewrite_at is None:
        is_put_off = not receipt.rewritten and not compacting.is_quick()
        if is_put_off:
            compacting.empty_log()
        else:
            compacting.compact(receipt)
        # The jobs of an erased owner's earlier erasures have gone with it, so its own job ends those too.
        orphans = Q(owner_digest=receipt.owner_digest, owner_digest__gt="", finished_at=None)
        ended = Receipt.objects.filter(Q(pk=receipt.pk) | orphans)
        with writing():
            if is_put_off:
                rewriting.put_off(ended)
            else:
                ended.update(finished_at=timezone.now())
            record(Actor.parse(job.actor), f"erasure.{receipt.subject}", owner=job.owner, receipt=receipt.id)
        receipt.refresh_from_db()
    return receipts.as_result(receipt)


@job(requests.PREVIEW)
def preview(job: Job) -> dict[str, object]:
    return describe(_erasure(job))


@job(requests.ERASE)
def erase(job: Job) -> dict[str, object]:
    receipt = _receipt(job)
    is_first_stage = receipt.stage == Receipt.Stage.WAITING
    try:
        if is_first_stage:
            _erasure(job).run(receipt)
        put_back(job.scope, receipt)
    except Conflict:
        raise RetryLater(0.5) from None  # One of its facts or topics changed meanwhile.
    if is_first_stage:
        _end_first_stage(job, receipt)
    return _finish(job, receipt)


@job(requests.ERASE_OWNER)
def erase_owner(job: Job) -> dict[str, object]:
    receipt = _receipt(job)
    if receipt.stage == Receipt.Stage.WAITING:
        for owner in Owner.objects.filter(pk=receipt.subject_id):
            scope = Scope(Actor.parse(job.actor), owner, Role.REVIEWER)
            nothing = Sieve(Tombstones(owner.secret, [], None))
            harness_places.tell_providers(Erasing(scope, nothing, everything=True))
        with writing():
            for owner in Owner.objects.filter(pk=receipt.subject_id):
                _remove(owner, receipt)
            receipt.remaining = receipt.uploads
            receipt.removed_at = timezone.now()
            receipt.save()
        _end_first_stage(job, receipt)
    return _finish(job, receipt)


def _remove(owner: Owner, receipt: Receipt) -> None:
    """Delete the owner, but for its receipts."""
    receipt.owner_digest = receipts.owner_digest(owner.key)
    earlier = Receipt.objects.filter(owner=owner)
    earlier.filter(remaining=None).update(remaining=0, removed_at=timezone.now())
    earlier.update(owner=None, owner_digest=receipt.owner_digest, returning=[])
    receipt.uploads = uploads.waiting_for(owner.key, named=True).count()
    copies = readers.scrub_everything_of(owner)
    receipt.counts = remove_owner(owner) | ({readers.LABEL: copies} if copies else {})
    receipt.checked = ["every table", "uploads"]


job(rewriting.JOB)(rewriting.run)


@every(600)
def drop_words_of_old_previews() -> None:
    """An erasure deletes its own words, and those of the previews before it."""
    current = Job.objects.filter(
        Q(name=requests.ERASE, result=None)
        | Q(name=requests.PREVIEW, created_at__gt=timezone.now() - PREVIEW_LIFE)
    )
    drop(ExtraWord.objects.exclude(job_id__in=current.values("id")))
