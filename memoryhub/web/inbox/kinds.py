"""Everything that waits for a person. Each kind has a row template, `inbox/NAME.html`, which gets `item`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from django.db.models import Q, QuerySet

from memoryhub.memory.models import Change, Fact, Source, Status, TombstoneState
from memoryhub.web.inbox import approvals, proposals
from memoryhub.web.searching import contains


@dataclass(frozen=True)
class Kind:
    name: str
    label: str
    # The waiting rows of every owner. Give them a partial index on `id`, so that the count stays cheap.
    waiting: Callable[[], QuerySet[Any]]
    matching: Callable[[str], Q]
    # Fetches what a page of its rows shows, in a fixed number of queries. Proposals give their gists by id.
    prepare: Callable[[list[Any]], dict[str, proposals.Gist] | None] = lambda rows: None
    # Something is stopped until it is decided, so it comes first.
    blocking: bool = False


def _since(facts: list[Fact]) -> None:
    """An old fact may have been held or forgotten only now."""
    latest = Q(*(Q(owner_id=fact.owner_id, number=fact.number) for fact in facts), _connector=Q.OR)
    times = {
        (owner, number): at
        for owner, number, at in Change.objects.filter(latest).values_list("owner_id", "number", "at")
    }
    for fact in facts:
        vars(fact)["since"] = times.get((fact.owner_id, fact.number))


def _beside(facts: list[Fact]) -> None:
    _since(facts)
    others = Fact.objects.in_bulk(
        {other for fact in facts for other in (fact.held_by, *fact.replaces) if other}
    )
    quotes = {source.fact_id: source for source in Source.objects.filter(fact__in=facts).exclude(quote="")}
    for fact in facts:
        vars(fact).update(
            source=quotes.get(fact.id),
            stone=others.get(fact.held_by),
            olds=[others[key] for key in fact.replaces],
        )


def _text_or_title(words: str) -> Q:
    return contains("text", words) | contains("topic__title", words)


KINDS = (
    Kind("approval", "Tool calls", approvals.tool_calls, approvals.matching, approvals.count_behind, True),
    Kind("plan", "Plans", approvals.plans, approvals.matching, approvals.count_behind, True),
    Kind("question", "Questions", approvals.questions, approvals.matching, approvals.count_behind, True),
    Kind("proposal", "Proposals", proposals.waiting, proposals.matching, proposals.prepare),
    Kind(
        "held",
        "Held facts",
        lambda: Fact.objects.filter(status=Status.HELD).select_related("topic"),
        _text_or_title,
        _beside,
    ),
    Kind(
        "tombstone",
        "Forgotten by agents",
        lambda: Fact.objects.filter(tombstone=TombstoneState.PENDING).select_related("topic"),
        _text_or_title,
        _since,
    ),
)
