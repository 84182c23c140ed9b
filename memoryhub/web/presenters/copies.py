"""Where a forgotten fact was found again, and what was done about each copy."""

from dataclasses import dataclass

from django.db.models import Q

from memoryhub.consolidation import reading
from memoryhub.consolidation.models import Proposal
from memoryhub.core.paging import oldest_scanned
from memoryhub.meaning.words import words
from memoryhub.memory import history
from memoryhub.memory.forgetting import sweeping
from memoryhub.memory.forgetting.copies import summaries_swept_for
from memoryhub.memory.forgetting.in_force import quotes_of
from memoryhub.memory.forgetting.sieve import Sieve
from memoryhub.memory.forgetting.tombstones import Tombstone, Tombstones
from memoryhub.memory.model_loader import local_models
from memoryhub.memory.models import Fact, Message, Status, Topic
from memoryhub.owners.scope import Scope
from memoryhub.web.presenters.withheld import SiftedMessages, sift

MESSAGES = 300


@dataclass
class Copies:
    held: list[Fact]
    summaries: list[Topic]
    proposals: list[Proposal]
    messages: SiftedMessages
    # Whether older messages were left unchecked.
    only_recent: bool


def find_copies(scope: Scope, fact: Fact) -> Copies:
    sweeping.finish(scope)
    holding = scope.rows(Fact).filter(held_by__gt="", held_by=fact.id, status=Status.HELD)
    held = list(holding.select_related("topic")[:50])
    proposals = _stale_proposals(scope, {fact.id, *(other.id for other in held)})
    return Copies(held, _reset_summaries(scope, fact), proposals, *_messages(scope, fact))


def _reset_summaries(scope: Scope, fact: Fact) -> list[Topic]:
    reset = summaries_swept_for(scope, [fact])
    for version in fact.versions.filter(status=Status.FORGOTTEN).order_by("-version")[:3]:
        reset += history.before_summaries_were_reset(scope, version.number)
    return [before.topic for before in reset]


def _stale_proposals(scope: Scope, gone: set[str]) -> list[Proposal]:
    return [
        proposal
        for proposal in reading.proposals(scope).filter(status=Proposal.Status.OPEN)[:200]
        if any(side["id"] in gone for hunk in reading.waiting(proposal) for side in hunk.old)
    ]


def _messages(scope: Scope, fact: Fact) -> tuple[SiftedMessages, bool]:
    tombstone = Tombstone.of(fact)
    sources = fact.sources.all()
    sieve = Sieve(Tombstones(scope.owner.secret, [tombstone], local_models(), quotes=quotes_of(sources)))
    stems = (word[:6] for word in words(fact.text)[:20] if word != "user")
    alike = Q(*(Q(folded__contains=stem) for stem in stems), _connector=Q.OR) | ~Q(calls=[])
    alike |= Q(session__key__in=sources.values("session"))
    oldest = oldest_scanned(scope.rows(Message))
    rows = scope.rows(Message).filter(alike, id__gte=oldest).select_related("session").defer("folded")
    recent = list(rows.order_by("-id")[:MESSAGES])
    return sift(scope, sieve, recent, sources), bool(oldest) or len(recent) == MESSAGES
