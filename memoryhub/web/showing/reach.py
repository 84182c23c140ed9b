"""What one tombstone has reached."""

from dataclasses import dataclass

from django.db.models import Q

from memoryhub.consolidation import reading
from memoryhub.consolidation.models import Proposal
from memoryhub.meaning.words import words
from memoryhub.memory import history
from memoryhub.memory.forgetting.sieve import Sieve
from memoryhub.memory.forgetting.tombstones import Tombstone, Tombstones, quotes_of
from memoryhub.memory.model_loader import local_models
from memoryhub.memory.models import Fact, Message, Status, Topic
from memoryhub.owners.scope import Scope
from memoryhub.web import searching
from memoryhub.web.showing.withheld import Judged, judge

MESSAGES = 300


@dataclass
class Reach:
    held: list[Fact]
    summaries: list[Topic]
    proposals: list[Proposal]
    messages: Judged
    # Older messages were not looked at.
    cut: bool


def of(scope: Scope, fact: Fact) -> Reach:
    holding = scope.rows(Fact).filter(held_by__gt="", held_by=fact.id, status=Status.HELD)
    held = list(holding.select_related("topic")[:50])
    proposals = _outdated(scope, {fact.id, *(other.id for other in held)})
    return Reach(held, _reset(scope, fact), proposals, *_messages(scope, fact))


def _reset(scope: Scope, fact: Fact) -> list[Topic]:
    return [
        after.topic
        for version in fact.versions.filter(status=Status.FORGOTTEN).order_by("-version")[:3]
        for before, after in history.topic_steps(scope, version.number)
        if before and before.summary and not after.summary
    ]


def _outdated(scope: Scope, gone: set[str]) -> list[Proposal]:
    return [
        proposal
        for proposal in reading.proposals(scope).filter(status=Proposal.Status.OPEN)[:200]
        if any(side["id"] in gone for hunk in reading.waiting(proposal) for side in hunk.old)
    ]


def _messages(scope: Scope, fact: Fact) -> tuple[Judged, bool]:
    tombstone = Tombstone.of(fact)
    quotes = quotes_of(Fact.objects.filter(pk=fact.pk))
    sieve = Sieve(Tombstones(scope.owner.secret, [tombstone], local_models(), quotes))
    stems = (word[:6] for word in words(fact.text)[:20] if word != "user")
    alike = Q(*(Q(folded__contains=stem) for stem in stems), _connector=Q.OR) | ~Q(calls=[])
    floor = searching.floor(scope.rows(Message))
    rows = scope.rows(Message).filter(alike, id__gte=floor).select_related("session").defer("folded")
    recent = list(rows.order_by("-id")[:MESSAGES])
    return judge(sieve, recent), bool(floor) or len(recent) == MESSAGES
