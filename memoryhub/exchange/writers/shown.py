"""An owner's memory as the markdown and maf exports show it: what an agent may see, and so nothing forgotten."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice

from django.utils import timezone

from memoryhub.memory import queries
from memoryhub.memory.citations import linking
from memoryhub.memory.forgetting import copies, sweeping
from memoryhub.memory.forgetting.messages import MessageSieve, sources_of_forgotten
from memoryhub.memory.forgetting.sieve import Sieve
from memoryhub.memory.model_loader import local_models
from memoryhub.memory.models import RECALLED, Fact, Message, Session, Status
from memoryhub.owners.models import Role
from memoryhub.owners.scope import Scope

STEP = 200


@dataclass
class ShownTopic(queries.TopicView):
    # Whether someone wrote the summary. Otherwise it only repeats the first facts.
    summary_is_set: bool


def unfinished_work(scope: Scope) -> set[object]:
    """What forgettings have left to be written. Reading would finish it, so `finish` must come first."""
    sweeps = copies.unswept_versions(scope).items()
    waiting = sources_of_forgotten(scope).filter(needs_link=True).values_list("id", flat=True)
    return {*sweeps, *(waiting if waiting and local_models() else ())}


def finish(scope: Scope) -> set[object]:
    """Do that work. Returns the sweeps that it has tried, since they stay due while the models are missing."""
    tried = copies.unswept_versions(scope).items()
    sweeping.finish(scope)
    if models := local_models():
        linking.complete(scope, sources_of_forgotten(scope), models)
    return {*tried}


def topics(scope: Scope) -> list[ShownTopic]:
    """The topics, oldest first."""
    agent = replace(scope, role=Role.AGENT)
    found = []
    rows = queries.with_first_facts(queries.visible_topics(agent)).order_by("id").iterator(STEP)
    while batch := list(islice(rows, STEP)):
        for row, view in zip(batch, queries.describe(agent, batch), strict=True):
            found.append(ShownTopic(**vars(view), summary_is_set=view.summary == row.summary != ""))
    return found


def facts(scope: Scope, topic_id: str, *, by_section: bool = False) -> Iterator[Fact]:
    """The oldest first. `by_section` keeps each section together, after the facts that have none."""
    rows = Fact.objects.filter(topic_id=topic_id, status__in=RECALLED).defer("vector").order_by("id")
    groups = [rows]
    if by_section:
        oldest_first = rows.exclude(section_digest="").values_list("section_digest", flat=True)
        groups = [rows.filter(section_digest=digest) for digest in dict.fromkeys(["", *oldest_first])]
    for group in groups:
        for fact in group.iterator(STEP):
            yield from scope.checked([fact])


def caveats(fact: Fact) -> list[str]:
    """Why a fact should not be read as plainly true now."""
    now = timezone.now()
    notes = ["disputed"] if fact.status == Status.DISPUTED else []
    if fact.valid_from and fact.valid_from > now:
        notes.append(f"from {fact.valid_from.date()}")
    if fact.valid_to and fact.valid_to <= now:
        notes.append(f"until {fact.valid_to.date()}")
    return notes


def sessions(scope: Scope) -> list[Session]:
    return scope.checked(scope.rows(Session).filter(length__gt=0).order_by("id"))


def messages(scope: Scope, session: Session) -> Iterator[Message]:
    rows = Message.objects.filter(session=session).order_by("number").iterator(STEP)
    sieve = Sieve.of(scope)
    while batch := scope.checked(islice(rows, STEP)):
        sieves = MessageSieve(scope, sieve, batch)
        for message, text in zip(batch, sieves.texts(batch), strict=True):
            message.text = text
            for call in message.calls:
                call["arguments"] = sieves.arguments(message, call.get("arguments", {}))
            yield message
