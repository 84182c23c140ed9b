import hashlib
from datetime import timedelta

from django.conf import settings
from django.db.models import Q
from django.utils import timezone

from memoryhub.core.errors import Conflict
from memoryhub.core.transactions import drop, writing
from memoryhub.jobs.models import Job
from memoryhub.jobs.queue import enqueue
from memoryhub.jobs.registry import RUNS, RetryLater, every, job
from memoryhub.jobs.sweeper import is_due
from memoryhub.meaning.loader import DEFAULT_SIMILARITY
from memoryhub.meaning.models import VECTOR_FORMAT
from memoryhub.memory import judged, vectors
from memoryhub.memory.citations import linking
from memoryhub.memory.forgetting import copies, sweeping
from memoryhub.memory.model_loader import RECHECKER, ask_for_recheck, loader, local_embedder, local_models
from memoryhub.memory.models import Cause, ChangeKind, Fact, Message, Source, Status
from memoryhub.memory.revisions import invalidate_caches
from memoryhub.memory.traces import removing
from memoryhub.memory.write import Draft, commit
from memoryhub.owners.models import Owner, Role
from memoryhub.owners.scope import Actor, Scope

SOURCES_AT_ONCE = 200


# A sweep is short and someone waits for it, so it does not queue behind consolidations and imports.
@job("memory.sweep", queue=RUNS)
@job("memory.recheck")
def recheck(job: Job) -> dict[str, int]:
    """Finish the forgettings, and do what was put off while the models were missing."""
    models = local_models()
    embedder = models or loader.embedder
    scope = Scope(job.scope.actor, job.scope.owner, Role.REVIEWER)
    embedded = 0
    if embedder and job.arguments.get("embed"):
        embedded = vectors.embed_missing(scope, embedder)
        # The last attempt rebuilds the caches in any case, since an interrupted one may have made every vector.
        if embedded or models:
            invalidate_caches(scope)
    if models is None:
        raise RetryLater(2)
    facts = scope.rows(Fact)
    unswept = len(copies.unswept_versions(scope))
    draft = Draft(scope, ChangeKind.RECHECK)
    try:
        # The sweep comes first. It may find a tombstone contested, which then holds nothing.
        sweeping.finish(scope)
        idle = facts.filter(status=Status.FORGOTTEN, cause=Cause.CONTESTED).values("id")
        for fact in facts.filter(Q(unsure=True) | Q(held_by__in=idle), status=Status.HELD):
            draft.edit(fact, **copies.released_fields(fact))
        commit(draft)
    except Conflict:
        raise RetryLater(1) from None
    return {"embedded": embedded, "rechecked": len(draft.fact_edits) + unswept}


@every(60)
def notice_a_new_model() -> None:
    """This goes by the setting, so that a worker loads the models for it only once for each of them."""
    setting = f"{VECTOR_FORMAT} {settings.SIMILARITY_MODEL or DEFAULT_SIMILARITY}"
    name = "vectors." + hashlib.sha256(setting.encode()).hexdigest()
    if is_due(name, timedelta(days=3650).total_seconds()) and Fact.objects.exclude(vector=None).exists():
        enqueue(None, "memory.remake_vectors")


@job("memory.remake_vectors")
def remake_vectors(job: Job) -> dict[str, int]:
    """Have every owner's outdated vectors remade, without waiting for a search to miss them."""
    embedder = local_embedder()
    if embedder is None:
        raise RetryLater(10)
    outdated = vectors.lacking(Fact.objects.exclude(vector=None), embedder)
    owners = list(Owner.objects.filter(pk__in=outdated.values("owner")))
    for owner in owners:
        ask_for_recheck(Scope(RECHECKER, owner, Role.REVIEWER))
    return {"owners": len(owners)}


@job(linking.JOB)
def link_sources(job: Job) -> None:
    """Choose, with the models, the message behind each source that waits for that."""
    models = local_models()
    if models is None:
        raise RetryLater(30)
    if linking.complete(job.scope, job.scope.rows(Source), models, limit=SOURCES_AT_ONCE):
        raise RetryLater  # Other jobs get a turn before the next batch.


@every(5)
def queue_linking() -> None:
    """A write queues no job of its own, which would slow it."""
    waiting = Source.objects.filter(needs_link=True).values("owner_id")
    busy = Job.objects.filter(name=linking.JOB, status__in=[Job.Status.QUEUED, Job.Status.RUNNING])
    for owner in Owner.objects.filter(pk__in=waiting).exclude(pk__in=busy.values("owner_id")):
        linking.queue_job(Scope(Actor("job", "linking"), owner, Role.AGENT))


@every(3600)
def drop_old_traces() -> None:
    removing.drop_old()


@every(3600)
def drop_old_verdicts() -> None:
    judged.drop_old()


@every(3600)
def drop_old_messages() -> None:
    if settings.KEEP_TRANSCRIPTS_DAYS:
        # Whole sessions are dropped, so that no conversation loses its beginning.
        oldest = timezone.now() - timedelta(days=settings.KEEP_TRANSCRIPTS_DAYS)
        old = Message.objects.filter(session__updated_at__lt=oldest)
        drop(old.filter(erased=False))
        # An erased one keeps its digest, which stops an import from bringing it back.
        with writing():
            old.filter(erased=True).exclude(text="", calls=[]).update(text="", folded="", calls=[])
