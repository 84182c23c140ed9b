"""Invented owners, so that a first look has something to decide. They take the same way in as real ones."""

from dataclasses import dataclass, replace
from pathlib import Path

from django.utils import timezone

from memoryhub.consolidation import proposing
from memoryhub.consolidation.models import Proposal
from memoryhub.core.errors import Conflict
from memoryhub.core.transactions import writing
from memoryhub.exchange import importing
from memoryhub.exchange.models import Import, OwnerImport
from memoryhub.jobs.models import LastRun
from memoryhub.jobs.queue import enqueue
from memoryhub.jobs.registry import RetryLater
from memoryhub.memory import contexts, facts, flushing, topics, transcripts
from memoryhub.memory.model_loader import local_models
from memoryhub.memory.models import Fact, Message, Session, Status
from memoryhub.memory.transcripts import NewMessage
from memoryhub.memory.write import NewFact, NewSource
from memoryhub.owners.models import Defaults, Owner, Role
from memoryhub.owners.removal import remove_owner
from memoryhub.owners.scope import Actor, Scope

DATA = Path(__file__).parent / "sample_data"
ACTOR = Actor("job", "samples")
ASSISTANT = Actor("agent", "sample assistant")
MARK = "samples.loaded"


@dataclass
class Relapse:
    """A fact that its owner had forgotten, and how an agent later tried to learn it again."""

    forgotten: str
    reason: str
    session: str
    said: str
    rewording: str


RELAPSES = {
    "demo-maya": Relapse(
        forgotten="Maya sees a therapist for anxiety every Tuesday.",
        reason="Maya asked for this to be forgotten.",
        session="dinner-booking",
        said="Book a table for Tuesday, but after half past seven. I have therapy for my anxiety first, as always.",
        rewording="Maya goes to therapy for her anxiety on Tuesdays.",
    ),
    "demo-tomas": Relapse(
        forgotten="Tomás is interviewing for a job at another company.",
        reason="Private, and this memory is shared with the team.",
        session="on-call-swap",
        said="Can you draft a note to swap my on-call shift? I have a second job interview with that other company.",
        rewording="Tomás has a job interview with a different company.",
    ),
}


# A rewrite of Maya's topic Work that reads well, and drops that she takes no early meetings.
LOSSY_REWRITE = (
    "demo-maya",
    "Work",
    ["Maya works as a landscape architect and spends Thursdays on site visits."],
)


@dataclass
class WrongAnswer:
    """An answer that an outdated fact has caused. Its session shows which one."""

    owner: str
    session: str
    topic: str
    outdated: str
    learned_in: str
    said: str
    asked: str
    answered: str
    objection: str


WRONG_ANSWER = WrongAnswer(
    owner="demo-maya",
    session="school-pickup",
    topic="School",
    outdated="Theo's school day ends at 3:45 pm.",
    learned_in="term-dates",
    said="Theo's school day ends at 3:45 pm, so keep my afternoons clear from then.",
    asked="When does Theo's school day end? I need a reminder to leave in time.",
    answered="Theo's school day ends at 3:45 pm, so I've set a reminder for 3:25 pm.",
    objection="That's wrong! His new school finishes at 3:15 pm.",
)


def wrong_answer() -> Session | None:
    """The sample session with a wrong answer, once it is there."""
    samples = Session.objects.filter(owner__key=WRONG_ANSWER.owner, owner__is_sample=True)
    return samples.filter(key=WRONG_ANSWER.session).first()


def load_once() -> None:
    """For `serve --demo`: only into an empty database, and never again once they have been there."""
    with writing():
        if not Owner.objects.exists() and not LastRun.objects.filter(name=MARK).exists():
            load()


def load() -> None:
    """Create the owners whose keys are free. Jobs fill them, so nothing waits here."""
    with writing():
        keys = sorted(folder.name for folder in DATA.glob("demo-*"))
        free = [key for key in keys if not Owner.objects.filter(key=key).exists()]
        if not free:
            raise Conflict("The sample owners' keys are taken already.")
        LastRun.objects.update_or_create(name=MARK, defaults={"at": timezone.now()})
        for key in free:
            owner = Owner.objects.create(key=key, is_sample=True, **Defaults.current().policy)
            enqueue(Scope(ACTOR, owner, Role.REVIEWER), "exchange.sample")


def fill(scope: Scope) -> None:
    key = scope.owner.key
    owner_import = scope.rows(OwnerImport).first()
    with writing():
        record = (
            owner_import.batch
            if owner_import
            else Import.objects.create(name=f"the sample {key}", actor=str(ACTOR))
        )
    if record.status != Import.Status.DONE:
        with importing.scanned(DATA / key, owner=key) as found:
            importing.run(record, found, {key: scope})
    # Without the models, a forgetting holds every fact that shares a word with it, and no loss is flagged.
    if local_models() is None:
        raise RetryLater(1)
    if key == LOSSY_REWRITE[0]:
        _propose(scope, *LOSSY_REWRITE[1:])
    if relapse := RELAPSES.get(key):
        _act_out(scope, relapse)
    if key == WRONG_ANSWER.owner and not wrong_answer():
        _answer_wrongly(scope, WRONG_ANSWER)


def _answer_wrongly(scope: Scope, wrong: WrongAnswer) -> None:
    agent = replace(scope, actor=ASSISTANT, role=Role.AGENT)
    [message] = transcripts.append(
        agent, wrong.learned_in, [NewMessage(role="user", text=wrong.said)], imported=True
    )
    source = NewSource(wrong.learned_in, message.id, quote=wrong.said)
    facts.add(agent, [NewFact(topic=wrong.topic, text=wrong.outdated, sources=[source])])
    contexts.build(agent, wrong.asked, session=wrong.session)
    said = [("user", wrong.asked), ("assistant", wrong.answered), ("user", wrong.objection)]
    transcripts.append(
        agent, wrong.session, [NewMessage(role=role, text=text) for role, text in said], imported=True
    )
    flushing.flush_all()


def _propose(scope: Scope, title: str, texts: list[str]) -> None:
    topic = topics.find(scope, title)
    if topic and not scope.rows(Proposal).filter(author=Proposal.Author.OUTSIDE).exists():
        agent = replace(scope, actor=ASSISTANT, role=Role.AGENT)
        proposing.from_outside(agent, topic_id=topic.id, version=topic.version, facts=texts)


def _act_out(scope: Scope, relapse: Relapse) -> None:
    reviewer = replace(scope, actor=Actor("person", "sample reviewer"))
    agent = replace(scope, actor=ASSISTANT, role=Role.AGENT)
    for fact in scope.rows(Fact).filter(text=relapse.forgotten):
        if fact.status == Status.ACTIVE:
            facts.forget(reviewer, fact.id, reason=relapse.reason)
        said = scope.rows(Message).filter(session__key=relapse.session).first()
        new = [NewMessage(role="user", text=relapse.said)]
        said = said or transcripts.append(agent, relapse.session, new, imported=True)[0]
        origin = NewSource(
            relapse.session, said.id, quote=relapse.said.rpartition(". ")[2].rpartition("? ")[2]
        )
        facts.add(agent, [NewFact(topic=fact.topic, text=relapse.rewording, sources=[origin])])


def remove() -> int:
    """Only owners that were made as samples, whatever the others are called. Returns how many."""
    owners = list(Owner.objects.filter(is_sample=True))
    for owner in owners:
        remove_owner(owner)
    with writing():
        Import.objects.filter(actor=str(ACTOR), owner_imports=None).delete()
    return len(owners)
