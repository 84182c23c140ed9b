"""A pass over an owner's changed topics, and when one is due."""

from datetime import timedelta
from typing import Any

from django.conf import settings
from django.db.models import Count, F, Q
from django.utils import timezone

from memoryhub import hosted_model, llm
from memoryhub.consolidation import by_rule, hosted, local, proposing, reading
from memoryhub.consolidation.models import Hunk, Proposal
from memoryhub.consolidation.snapshot import Snapshot
from memoryhub.core.errors import Conflict, HubError, Unavailable
from memoryhub.core.text import counted
from memoryhub.core.transactions import writing
from memoryhub.jobs.models import Job
from memoryhub.jobs.queue import enqueue, report
from memoryhub.jobs.registry import RetryLater
from memoryhub.meaning.models import Models
from memoryhub.memory import queries, topics
from memoryhub.memory.model_loader import models_for_job
from memoryhub.memory.models import Session, Status, Topic
from memoryhub.owners.models import Owner, Role
from memoryhub.owners.scope import Actor, Can, Scope

NAME = "consolidation.pass"
# How long a schedule waits after a pass that failed.
PAUSE = timedelta(hours=1)


def key(owner_id: str) -> str:
    return f"consolidate:{owner_id}"


def request(scope: Scope, *, topic_id: str | None = None) -> Job:
    """Queue a pass over one topic or all of them, changed or not."""
    scope.require(Can.WRITE)
    chosen = topics.live(scope)
    if topic_id is not None:
        chosen = chosen.filter(pk=scope.get(queries.visible_topics(scope), topic_id).pk)
    with writing():
        scope.lock_owner()
        chosen.exclude(consolidated_version=0).update(consolidated_version=0)
        return enqueue(scope, NAME, {"topic": topic_id} if topic_id else {}, key=key(scope.owner.id))


def queue_due() -> None:
    now = timezone.now()
    counts = Session.objects.filter(unconsolidated=True).values("owner_id").annotate(count=Count("id"))
    with_enough_sessions = counts.filter(count__gte=F("owner__consolidate_after_sessions")).values("owner_id")
    for owner in Owner.objects.filter(
        Q(new_facts__gte=F("consolidate_after_facts")) | Q(pk__in=with_enough_sessions)
    ):
        if not owner.new_facts and owner.totals.get(Status.HELD):
            continue  # All that its sessions taught is held. They still count once some of it is let in.
        if owner.consolidated_at and now - owner.consolidated_at < timedelta(
            hours=owner.consolidate_after_hours
        ):
            continue
        lately = Q(status__in=[Job.Status.QUEUED, Job.Status.RUNNING]) | Q(
            status=Job.Status.FAILED, finished_at__gt=now - PAUSE
        )
        if not Job.objects.filter(lately, key=key(owner.id)).exists():
            enqueue(Scope(Actor("job", "schedule"), owner, Role.AGENT), NAME, key=key(owner.id))


def run(job: Job) -> dict[str, Any]:
    """Each topic is marked as it is done, so a pass that is interrupted or retried does only the rest."""
    scope, models, started = job.scope, models_for_job(), timezone.now()
    due = topics.live(scope).filter(version__gt=F("consolidated_version"))
    if only := job.arguments.get("topic"):
        due = due.filter(pk=only)
    topic_ids = list(due.order_by("id").values_list("id", flat=True))
    made, failures, last_outage = [], [], None
    for done, topic_id in enumerate(topic_ids):
        if done and (settings.LLM or not done % 20):
            report(job, progress=done / len(topic_ids))
        try:
            topic = due.filter(pk=topic_id).first()
            if topic and (proposal := _consolidate(job, topic, models)):
                made.append(proposal.id)
            hosted_model.reset_patience(job)
        except Conflict:
            raise RetryLater from None  # The topic stays due, and is read again.
        except (llm.ModelError, HubError) as error:
            if isinstance(error, llm.ModelError):
                hosted_model.wait_if_busy(job, error)
            failures.append(str(error))
            cause = getattr(error, "cause", None)
            if cause in hosted_model.PERMANENT_CAUSES:
                break
            if cause == llm.Cause.OUTAGE:
                if last_outage == done - 1 and hosted_model.is_down():
                    break
                last_outage = done
    if failures:
        causes = hosted_model.causes(failures)
        # A pass that stops early leaves more topics undone than have failed.
        finished = done + 1 - len(failures)
        outcome = f"{finished} of {counted(len(topic_ids), 'topic')} done; the rest stay due."
        raise Unavailable(f"{outcome} {causes}")
    if not only:
        with writing():
            # Facts and sessions that arrived meanwhile count towards the next pass.
            Owner.objects.filter(pk=scope.owner.id).update(
                consolidated_at=started, new_facts=F("new_facts") - scope.owner.new_facts
            )
            scope.rows(Session).filter(unconsolidated=True, updated_at__lte=started).update(
                unconsolidated=False
            )
    return {"topics": len(topic_ids), "proposals": made}


def _consolidate(job: Job, topic: Topic, models: Models) -> Proposal | None:
    scope = job.scope
    beside = _still_open(scope, topic)
    topic.refresh_from_db()
    snapshot = Snapshot.of(scope, topic, models)
    rewrites = hosted.rewrites(job, snapshot) if settings.LLM else local.rewrites(snapshot)
    hunks = proposing.checked(snapshot, rewrites, beside=beside)
    author = Proposal.Author.MODEL if settings.LLM else Proposal.Author.LOCAL
    if not any(map(_is_worth_a_review, hunks)) and not by_rule.allows_rewrites(scope, topic, author):
        hunks = []
    with writing():
        proposal = proposing.store(snapshot, hunks, author=author) if hunks else None
        Topic.objects.filter(pk=topic.pk).update(consolidated_version=topic.version)
    if proposal:
        by_rule.apply_rules(scope, proposal.id)
    return proposal


def _is_worth_a_review(hunk: Hunk) -> bool:
    """A model rewords every summary and many facts. That is not worth a person's time, unless more comes with it."""
    is_paraphrase = hunk.kind == Hunk.Kind.EDIT and len(hunk.after) == 1 and not hunk.flags
    return not (hunk.kind == Hunk.Kind.SUMMARY or is_paraphrase)


def _still_open(scope: Scope, topic: Topic) -> list[Hunk]:
    """The hunks that wait for a person. They stay as they are, since someone may be reading them."""
    rows = scope.rows(Proposal).filter(topic=topic, status=Proposal.Status.OPEN)
    for proposal_id in rows.values_list("id", flat=True):
        by_rule.apply_rules(scope, proposal_id)
    found = list(reading.with_hunks(rows))
    reading.mark_stale(found, scope)
    fresh = [hunk for proposal in found for hunk in reading.waiting(proposal) if not hunk.stale]
    if outdated := {proposal.id for proposal in found} - {hunk.proposal_id for hunk in fresh}:
        with writing():
            rows.filter(pk__in=outdated).update(status=Proposal.Status.REPLACED, decided_at=timezone.now())
    return fresh
