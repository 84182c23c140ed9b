from datetime import timedelta

from django.conf import settings
from django.db.models import CharField, Exists, F, OuterRef, QuerySet, Value
from django.db.models.functions import Concat
from django.utils import timezone

from memoryhub import llm
from memoryhub.core.errors import Conflict, Unavailable
from memoryhub.core.transactions import one_transaction, writing
from memoryhub.harness import agents, loop, registry, runs, sifting_ahead
from memoryhub.harness.history import History
from memoryhub.harness.models import HostedSession, Run
from memoryhub.harness.providers.compaction import window_of
from memoryhub.harness.steps import Stale, Step
from memoryhub.jobs.models import Job
from memoryhub.jobs.registry import RUNS, RetryLater, every, job, refuse_retry
from memoryhub.memory.forgetting.sieve import Sieve
from memoryhub.memory.model_loader import local_models
from memoryhub.owners.scope import owner_transaction

LOST = "Its job was lost, as in a restore from an export."


def _fail(job: Job, cause: str) -> None:
    with owner_transaction(job.owner_id):
        runs.end(job.arguments["run"], Run.Status.FAILED, error=cause)


def _reopen(job: Job) -> None:
    """The job alone would find its run failed, do nothing and count as done."""
    run = loop.load(job)
    if run is None:
        raise Conflict("This job's run no longer exists.")
    runs.reopen(run)


@job(runs.ADVANCE, queue=RUNS, on_failure=_fail, on_retry=_reopen)
def advance(job: Job) -> None:
    try:
        loop.advance(job)
    except llm.ModelError as error:
        raise Unavailable(str(error)) from None


def _let_next_begin(job: Job, cause: str = "") -> None:
    with owner_transaction(job.owner_id):
        if (run := loop.load(job)) and not run.live:
            Run.objects.filter(pk=run.pk).update(closed=True)
            runs.wake_next(run.hosted_id)


@job(
    runs.CLOSE,
    queue=RUNS,
    on_failure=_let_next_begin,
    on_retry=refuse_retry("Its session has gone on without it."),
)
def close(job: Job) -> None:
    """Tell the providers that a run has ended."""
    run = loop.load(job)
    if run is None or run.live or run.closed:
        return
    definition = agents.find(run.hosted.agent)
    if definition is None:
        _let_next_begin(job)
        return
    step = Step(run, definition)
    try:
        with one_transaction():
            if run.number:
                # The built-in hooks come last. They write, and no lock should be held while others run.
                for provider in reversed(registry.of(step.turn.definition)):
                    provider.after_run(step.turn)
            with owner_transaction(run.owner_id):
                step.save_states()
                _let_next_begin(job)
    except Stale:
        raise RetryLater from None


@job(sifting_ahead.JOB)
def sift_ahead(job: Job) -> None:
    if local_models() is None:
        return
    for run in sifting_ahead.begun_runs(job.scope):
        sieve, after = Sieve.of(job.scope), window_of(run.hosted).after
        History(job.scope, run, sieve, after=after, tombstones_changed=sieve.tombstones.number).catch_up()


@every(60)
def end_orphaned_runs() -> None:
    """An export carries no jobs. A restored run may have gone on elsewhere, so it is left for a person to retry."""
    jobs = Job.objects.filter(status__in=(Job.Status.QUEUED, Job.Status.RUNNING))
    prefixes = (runs.job_key(""), runs.close_key(""))
    keys = [Concat(Value(prefix), OuterRef("id"), output_field=CharField()) for prefix in prefixes]
    jobless = Run.objects.filter(closed=False).exclude(Exists(jobs.filter(key__in=keys)))
    jobless = jobless.exclude(approval__decision="pending")
    orphans = jobless.exclude(status=Run.Status.WAITING, approval=None)
    for run in orphans.select_related("hosted__root"):
        if runs.head(run.hosted_id) != run:
            continue
        with owner_transaction(run.owner_id):
            if orphans.filter(pk=run.pk).exists():
                _fail_family(run.hosted.top, jobless)


def _fail_family(top: HostedSession, jobless: QuerySet[Run]) -> None:
    """The runs that wait for an orphan fail too. Parents go first, since a sub-agent's end would wake them."""
    for hosted in runs.family(top):
        for lost in jobless.filter(hosted=hosted):
            if not runs.end(lost.id, Run.Status.FAILED, error=LOST):
                Run.objects.filter(pk=lost.pk).update(closed=True)


@every(60)
def end_long_waits() -> None:
    """A run that has waited too long for its sub-agents is told so, and decides what to do."""
    for run in runs.idle_too_long().filter(status=Run.Status.WAITING, approval=None):
        with owner_transaction(run.owner_id):
            runs.wake_current(run.hosted_id)


@every(3600)
def drop_old_runs() -> None:
    """Inputs, outputs and summaries are copies of the transcript, so they go when it does."""
    if settings.KEEP_TRANSCRIPTS_DAYS:
        limit = timezone.now() - timedelta(days=settings.KEEP_TRANSCRIPTS_DAYS)
        old = HostedSession.objects.filter(session__updated_at__lt=limit).exclude(runs__closed=False)
        with writing():
            old.exclude(states={}).update(states={}, revision=F("revision") + 1)
            Run.objects.filter(hosted__in=old).exclude(input="").update(input="", output="", reason="")
