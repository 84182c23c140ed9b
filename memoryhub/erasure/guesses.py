"""What the models suspect of restating an erased fact. A guess is never erased unless a person says so."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from django.db.models import F, Model, QuerySet

from memoryhub.erasure import targets
from memoryhub.erasure.harness_places import RUNS
from memoryhub.erasure.linked import is_distinctive
from memoryhub.erasure.order import Order
from memoryhub.erasure.places import CHAINED, FACT_VERSIONS, MESSAGES, PLACES, QUOTES
from memoryhub.erasure.scrubbing import Place
from memoryhub.meaning.models import Models
from memoryhub.meaning.tombstones import candidates
from memoryhub.memory import digests
from memoryhub.memory.forgetting.in_force import let_in_parts
from memoryhub.memory.forgetting.lineage import carried_lines
from memoryhub.memory.forgetting.sieve import Sieve
from memoryhub.memory.forgetting.strings import is_prose, strings
from memoryhub.memory.forgetting.tombstones import Tombstones
from memoryhub.memory.model_loader import vectors_of
from memoryhub.memory.models import Fact, FactVersion, Message, Source, Status

# Besides their present wordings, this many earlier ones of the erased facts are compared by meaning.
EARLIER_WORDINGS = 100


@dataclass(frozen=True)
class Whereabouts:
    """One row that has a suspected text."""

    place: str
    row_id: str


@dataclass
class Guesses:
    facts: set[str] = field(default_factory=set)
    # By the id of each message, its text's fingerprint.
    messages: dict[str, str] = field(default_factory=dict)
    # Any other text, by its fingerprint.
    texts: dict[str, Whereabouts] = field(default_factory=dict)


@dataclass(frozen=True)
class Going:
    """What the erasure takes in any case, and so needs no guess."""

    targets: targets.Targets
    sieve: Sieve
    # The ids of the rows that are blanked whatever they say.
    row_ids: set[str]


def find(order: Order, going: Going, linked: Iterable[Message], models: Models | None) -> Guesses:
    """What the models match with the facts that go. `linked` are messages that they may have come from."""
    erased_ids, secret = going.targets.followed, order.scope.owner.secret
    wordings = targets.tombstones_for(order, erased_ids)[: len(erased_ids) + EARLIER_WORDINGS]
    with_text = [tombstone for tombstone in wordings if tombstone.text]
    if not with_text or models is None:
        return Guesses()
    carried = carried_lines(order.scope, Source.objects.filter(fact_id__in=erased_ids))
    sieve = Sieve(Tombstones(secret, with_text, models, let_in=let_in_parts(erased_ids), suspects=carried))
    facts = _facts(order, sieve.tombstones, erased_ids) - {*going.targets.going, *going.targets.trimmed}
    guesses = Guesses(facts=facts - order.spare)
    messages = _messages(order, sieve, going, linked)
    for message in messages:
        guesses.messages[message.id] = message.text and digests.fingerprint(secret, message.text)
    # A fact that stays is decided on as a whole, with its versions and its quotes.
    staying = facts | order.spare
    versions = FactVersion.objects.filter(fact_id__in=staying).values_list("text", flat=True)
    decided_elsewhere = {digests.fingerprint(secret, text) for text in versions}
    decided_elsewhere |= {guesses.messages[each.id] for each in messages if is_distinctive(each)}
    for place in (*PLACES, *CHAINED):
        if place is not MESSAGES:
            rows = place.rows(order.scope)
            if place.model in (Source, FactVersion):
                rows = rows.exclude(fact_id__in={*staying, *going.targets.going})
            # What has been judged as a fact or as a message is not judged again.
            if place is QUOTES:
                rows = rows.exclude(message_id__in=MESSAGES.rows(order.scope).values("id"), ref="")
            if place is FACT_VERSIONS:
                rows = rows.exclude(text=F("fact__text"))
            for line, row_id in _lines(place, rows, sieve, going):
                fingerprint = digests.fingerprint(secret, line)
                goes_with_message = place in (QUOTES, RUNS) and fingerprint in guesses.messages.values()
                if fingerprint not in decided_elsewhere and not goes_with_message:
                    guesses.texts.setdefault(fingerprint, Whereabouts(place.label, row_id))
    return guesses


def _messages(order: Order, sieve: Sieve, going: Going, linked: Iterable[Message]) -> list[Message]:
    suspected = list(linked)
    for_users = Sieve(sieve.tombstones, said=True)
    for batch in MESSAGES.batches(MESSAGES.rows(order.scope)):
        suspected += MESSAGES.stating([each for each in batch if each.role == Message.Role.USER], for_users)
        suspected += MESSAGES.stating([each for each in batch if each.role != Message.Role.USER], sieve)
    blanked = going.row_ids | {message.id for message in MESSAGES.stating(suspected, going.sieve)}
    return [message for message in suspected if message.id not in blanked]


def _facts(order: Order, tombstones: Tombstones, erased_ids: set[str]) -> set[str]:
    held = Fact.objects.filter(held_by__gt="", held_by__in=erased_ids, unsure=False)
    found = set(held.filter(status__in=[Status.HELD, Status.FORGOTTEN]).values_list("id", flat=True))
    # A recalled fact that names one of these tombstones has been let in by a person.
    let_in = held.exclude(pk__in=found).values("id")
    facts = order.scope.rows(Fact).exclude(text="").exclude(pk__in=let_in).order_by("id")
    last_id = ""
    while batch := list(
        facts.filter(id__gt=last_id).values_list("id", "text", "vector")[: targets.FACTS_AT_ONCE]
    ):
        ids, texts, blobs = zip(*batch, strict=True)
        vectors = vectors_of(tombstones.models, texts, blobs)
        assert vectors is not None
        near = candidates(tombstones.forgotten, texts, vectors)
        verdicts = tombstones.judge([texts[at] for at in near], vectors[near])
        found |= {ids[at] for at, verdict in zip(near, verdicts, strict=True) if verdict}
        last_id = ids[-1]
    return found


def _lines(place: Place, rows: QuerySet[Any], sieve: Sieve, going: Going) -> Iterator[tuple[str, str]]:
    """The suspected lines of these rows, each with the id of a row that has it."""
    for batch in place.batches(rows):
        row_of = {
            line: row.pk for row in batch if row.pk not in going.row_ids for line in lines_of(place, row)
        }
        suspected = sieve.caught_among(set(row_of))
        for line in sorted(suspected - going.sieve.caught_among(suspected)):
            yield line, row_of[line]


def lines_of(place: Place, row: Model) -> list[str]:
    """The lines of text in a row, each of which is suspected or not by itself."""
    return [
        line
        for text in strings(place.said(row))
        if is_prose(text)
        for line in text.splitlines()
        if line.strip()
    ]
