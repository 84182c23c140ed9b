"""After messages arrive: ask the model for durable facts, and hold those that the user's words do not support."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from datetime import timedelta
from itertools import takewhile

from django.conf import settings
from django.db.models import QuerySet
from django.utils import timezone

from memoryhub import hosted_model, llm
from memoryhub.core.errors import Conflict, Invalid, NotFound, TooLarge, Unavailable
from memoryhub.core.transactions import one_transaction, writing
from memoryhub.extraction import reading, reconciling
from memoryhub.extraction.findings import (
    INSTRUCTIONS,
    MOST_FINDINGS,
    Findings,
    Found,
    most_stated,
    nearest_facts,
    prompt,
)
from memoryhub.extraction.instructions import with_additions
from memoryhub.extraction.reading import UserTurn
from memoryhub.extraction.reconciling import Shown
from memoryhub.jobs import queue
from memoryhub.jobs.models import Job
from memoryhub.jobs.registry import RetryLater, every, job
from memoryhub.meaning.models import Models
from memoryhub.meaning.tombstones import Forgotten, restatements
from memoryhub.memory import queries
from memoryhub.memory.forgetting.sieve import Sieve
from memoryhub.memory.model_loader import loader, local_models, models_for_job
from memoryhub.memory.models import ChangeKind, Message, Session
from memoryhub.memory.write import Draft, NewFact, Result, commit
from memoryhub.owners.models import Role
from memoryhub.owners.scope import Actor, Scope

NAME = "extraction.extract"
BATCH = 20
TITLES = 60
LONGEST_PAUSE = timedelta(hours=6)

# The causes, by the numbers of the messages that the model failed on.
Failed = dict[int, str]


@job(NAME)
def extract(job: Job) -> dict[str, int]:
    # As an agent, whoever posted the messages: the owner's policy for agents' facts applies.
    scope = Scope(Actor("job", "extraction"), job.scope.owner, Role.AGENT)
    session = scope.get(Session, job.arguments["session"])
    if job.result:  # Run again, so the messages that it set aside get another try.
        with writing():
            session.messages.filter(number__in=job.result["failed"], erased=False).update(unextracted=True)
            Job.objects.filter(pk=job.pk).update(result=None)
    waiting = session.messages.filter(unextracted=True).order_by("number")
    outcomes: Counter[str] = Counter()
    failed: Failed = {}
    while batch := _next_batch(waiting):
        models = _models(scope)
        turns = reading.turns(scope, session, batch)
        titles = _titles(scope.within(batch[0].metadata))
        found: list[NewFact] = []
        for piece in reading.pieces(turns):
            for finding, shown in _findings(job, models, titles, piece, failed):
                with suppress(Invalid, TooLarge):  # A blank or oversized finding is no fact.
                    if fact := reconciling.fact_from(scope, models, finding, shown, session.key):
                        found.append(fact)
        wanted = reconciling.still_replaceable(scope, _wanted(found, turns))
        draft = Draft(scope, ChangeKind.EXTRACT, session=session.key, new_facts=wanted)
        outcomes.update(result.outcome.value for result in _store(job, draft, batch, failed))
        hosted_model.reset_patience(job)
    if failed:
        causes = hosted_model.causes(failed.values())
        raise Unavailable(f"{len(failed)} of the messages could not be read. {causes}")
    return dict(outcomes)


def _next_batch(waiting: QuerySet[Message]) -> list[Message]:
    """A batch has one metadata, so that the model is shown only facts that its findings could replace."""
    messages = list(waiting[:BATCH])
    return list(takewhile(lambda message: message.metadata == messages[0].metadata, messages))


@every(300)
def resume_extraction() -> None:
    """Retry a session's last job while its messages wait. Each pause is as long as the trouble has lasted."""
    waiting = set(Message.objects.filter(unextracted=True).values_list("session_id", flat=True).distinct())
    if not waiting or not settings.LLM:
        return
    unfinished = Job.objects.filter(name=NAME).exclude(status=Job.Status.DONE).order_by("id")
    last_by_session = {each.arguments["session"]: each for each in unfinished}
    for session_id, last in last_by_session.items():
        if session_id not in waiting or last.finished_at is None:
            continue
        pause = min(last.finished_at - last.created_at, LONGEST_PAUSE)
        if timezone.now() - last.finished_at > pause:
            with suppress(Conflict):
                queue.retry(last)


def _models(scope: Scope) -> Models | None:
    """If the models cannot be had, facts go in unchecked. Not so beside tombstones, which would hide every message."""
    if local_models() is None and loader.status.state == "failed" and not Sieve.of(scope):
        return None
    return models_for_job()


def _titles(scope: Scope) -> list[str]:
    recent = queries.visible_topics(scope).order_by("-number").values_list("title", flat=True)[:TITLES]
    return list(filter(None, Sieve.of(scope).texts(list(recent), "")))


def _findings(
    job: Job, models: Models | None, titles: list[str], piece: list[UserTurn], failed: Failed
) -> Iterator[tuple[Found, Shown]]:
    """Each finding with what its call showed. If a call fails on several turns, each is tried alone."""
    shown = Shown(piece, nearest_facts(job.scope, models, piece))
    sieve = Sieve.of(job.scope)  # Afresh, since each call takes a while.
    asked = prompt(sieve, titles, shown.stored, piece)
    try:
        findings = hosted_model.ask(
            job,
            instructions=with_additions(job.scope, INSTRUCTIONS),
            prompt=asked,
            schema=Findings,
            max_items=min(most_stated(piece), MOST_FINDINGS),
        ).facts
    except llm.ModelError as error:
        hosted_model.wait_if_busy(job, error)
        if error.cause in hosted_model.SERVER_CAUSES:
            raise Unavailable(str(error)) from None
        if len(piece) == 1:
            failed[piece[0].message.number] = str(error)
        else:
            for turn in piece:
                yield from _findings(job, models, titles, [turn], failed)
        return
    is_full = len({finding.text for finding in findings}) == MOST_FINDINGS
    if is_full and most_stated(piece) > MOST_FINDINGS:
        # The limit may have ended the list early, so the text is read again in smaller pieces.
        for smaller in reading.smaller_pieces(piece):
            yield from _findings(job, models, titles, smaller, failed)
    else:
        yield from ((finding, shown) for finding in findings)


def _store(job: Job, draft: Draft, batch: list[Message], failed: Failed) -> list[Result]:
    """A message that failed is set aside for this job's retry, or each later job would pay for it again."""
    with one_transaction():
        try:
            committed = commit(draft)
        except NotFound:
            raise RetryLater(1) from None  # A fact that it replaces has gone just now.
        with writing():
            mine = Message.objects.filter(pk__in=[message.pk for message in batch], unextracted=True)
            if mine.update(unextracted=False) != len(batch):
                raise RetryLater  # One was erased meanwhile. This rolls the facts back.
            if failed:
                Job.objects.filter(pk=job.pk).update(result={"failed": list(failed)})
    return committed.added


def _wanted(found: list[NewFact], turns: list[UserTurn]) -> list[NewFact]:
    """Without what the user asked, in these same messages, to have forgotten."""
    unwanted = [claim for turn in turns for claim in turn.unwanted]
    if not unwanted or not found:
        return found
    models = models_for_job()
    forgotten = Forgotten(unwanted, models.embed(unwanted))
    said = restatements(
        models,
        forgotten,
        [text for fact in found for text in (fact.text, fact.sources[0].quote or fact.text)],
    )
    return [fact for at, fact in enumerate(found) if not any(said[2 * at : 2 * at + 2])]
