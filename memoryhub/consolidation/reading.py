"""Proposals as a reviewer reads them."""

from collections import Counter
from collections.abc import Mapping, Sequence

from django.db.models import QuerySet

from memoryhub.consolidation.models import Hunk, Proposal
from memoryhub.consolidation.snapshot import state_of
from memoryhub.core.text import counted
from memoryhub.memory.forgetting.sieve import Sieve
from memoryhub.memory.models import Fact
from memoryhub.owners.scope import Can, Scope


def proposals(scope: Scope) -> QuerySet[Proposal]:
    scope.require(Can.READ)
    return with_hunks(scope.rows(Proposal))


def with_hunks(rows: QuerySet[Proposal]) -> QuerySet[Proposal]:
    return rows.select_related("topic", "owner").prefetch_related("hunks")


def get(scope: Scope, proposal_id: str) -> Proposal:
    proposal = scope.get(proposals(scope), proposal_id)
    mark_stale([proposal], scope)
    return proposal


def waiting(proposal: Proposal) -> list[Hunk]:
    return [hunk for hunk in proposal.hunks.all() if hunk.decision is None]


def mark_stale(rows: Sequence[Proposal], scope: Scope | None = None) -> dict[str, Fact]:
    """Set `stale` on the undecided hunks, and return their facts as they are now.

    With the owner's scope, a summary that states something forgotten is stale too.
    """
    hunks = [(proposal, hunk) for proposal in rows for hunk in waiting(proposal)]
    facts = Fact.objects.in_bulk({side["id"] for _, hunk in hunks for side in hunk.old})
    for proposal, hunk in hunks:
        topic = proposal.topic
        changed = any(
            state_of(proposal.owner.secret, facts[side["id"]]) != side["state"] for side in hunk.old
        )
        if hunk.kind == Hunk.Kind.SUMMARY:
            changed = topic.summary != "".join(side["text"] for side in hunk.before)
            changed = changed or (scope is not None and Sieve.of(scope).catches([hunk.texts])[0])
        # An empty text has been erased.
        hunk.stale = changed or bool(topic.gone) or "" in hunk.texts
    return facts


def unflagged(hunks: Sequence[Hunk], facts: Mapping[str, Fact]) -> list[Hunk]:
    """Those that are safe to accept without a closer look."""
    # A summary describes the whole result, so it waits while any part of that is in doubt.
    doubt = any(hunk.risky for hunk in hunks)
    return [
        hunk
        for hunk in hunks
        if not (hunk.risky or hunk.stale or (doubt and hunk.kind == Hunk.Kind.SUMMARY))
        and not any(facts[side["id"]].verified for side in hunk.old)
    ]


def headline(proposal: Proposal) -> str:
    """What accepting every hunk would do, such as "12 facts to 7, 1 lost, 38% shorter"."""
    hunks = proposal.hunks.all()
    old = [side["text"] for hunk in hunks for side in hunk.old]
    new = [text for hunk in hunks if hunk.kind != Hunk.Kind.SUMMARY for text in hunk.texts]
    parts = [f"{counted(proposal.facts, 'fact')} to {proposal.facts - len(old) + len(new):,}"]
    # In a conflict a person chooses which fact stands, so that is no loss to warn of.
    conflicts = [hunk for hunk in hunks if hunk.kind == Hunk.Kind.SUPERSEDE]
    flags = Counter(flag for hunk in hunks if hunk not in conflicts for flag in hunk.flags)
    warnings = [f"{flags[flag]} {flag}" for flag in ("lost", "invented", "doubtful", "unsure") if flags[flag]]
    if conflicts:
        warnings.append(counted(len(conflicts), "possible conflict"))
    parts += warnings or ["none lost"]
    saved = len("".join(old)) - len("".join(new))
    percent = round(100 * saved / proposal.characters) if proposal.characters else 0
    if percent > 0:
        parts.append(f"{percent}% shorter")
    elif percent < 0:
        parts.append(f"{-percent}% longer")
    return ", ".join(parts)
