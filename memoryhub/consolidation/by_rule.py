"""Letting rules decide the hunks that carry no risk."""

from collections.abc import Mapping
from contextlib import suppress

from django.db.models import Q

from memoryhub.approvals import requests, verdicts
from memoryhub.approvals.matching.rules import Call
from memoryhub.approvals.models import Effect
from memoryhub.consolidation import checking, deciding, reading, staging
from memoryhub.consolidation.models import Hunk, Proposal
from memoryhub.core.errors import Conflict
from memoryhub.core.transactions import one_transaction
from memoryhub.memory.models import ChangeKind, Fact, Topic
from memoryhub.memory.write import Draft, Outcome, commit
from memoryhub.owners.models import Role
from memoryhub.owners.scope import Actor, Scope


def apply_rules(scope: Scope, proposal_id: str) -> None:
    """Merges ask `memory.merge`, other hunks `memory.rewrite`. What no rule decides waits for a person."""
    for action in ("memory.merge", "memory.rewrite"):
        # Whatever changed meanwhile, the hunks are then left to a person.
        with suppress(Conflict):
            _apply(scope, scope.get(reading.with_hunks(scope.rows(Proposal)), proposal_id), action)


def allows_rewrites(scope: Scope, topic: Topic, author: str) -> bool:
    return verdicts.consult(scope, _call("memory.rewrite", topic, author)).allowed


def _call(action: str, topic: Topic, author: str) -> Call:
    return Call(action, {"topic": topic.title, "author": author})


def _apply(scope: Scope, proposal: Proposal, action: str) -> None:
    call = _call(action, proposal.topic, proposal.author)
    verdict = verdicts.consult(scope, call)
    if verdict.effect == Effect.ASK or proposal.status != Proposal.Status.OPEN:
        return
    current = reading.mark_stale([proposal], scope)
    checking.refresh_flags(scope, proposal)
    waiting = reading.waiting(proposal)
    hunks = [hunk for hunk in waiting if (hunk.kind == Hunk.Kind.MERGE) == (action == "memory.merge")]
    if verdict.allowed:
        hunks = _safe(scope, proposal, hunks, current)
    if not hunks:
        return
    rule = Scope(Actor("rule", verdict.rule_id or ""), scope.owner, Role.REVIEWER)
    if verdict.allowed:
        reason = f"Allowed by rule {verdict.rule_id} ({action})"
        accepted, rejected = hunks, []
    else:
        reason = f"Denied by rule {verdict.rule_id}"
        accepted, rejected = [], hunks
    draft = Draft(rule, ChangeKind.CONSOLIDATE, reason=reason)
    # The facts that vouch for these hunks must stay as they were checked.
    draft.topic_versions[proposal.topic_id] = proposal.topic.version
    staging.stage(draft, proposal, accepted, current)
    with one_transaction():
        committed = commit(draft)
        held = any(result.outcome == Outcome.HELD for result in committed.added)
        if held or requests.verdict(scope, call) != verdict:
            raise Conflict
        deciding.settle(
            draft, committed.change, proposal, accepted, rejected, last=len(hunks) == len(waiting)
        )


def _safe(scope: Scope, proposal: Proposal, hunks: list[Hunk], current: Mapping[str, Fact]) -> list[Hunk]:
    # A person has undone these, or the same hunks in an earlier proposal.
    once_accepted = Q(decision=Hunk.Decision.ACCEPTED) | Q(undone_decision=Hunk.Decision.ACCEPTED)
    earlier = scope.rows(Hunk).filter(once_accepted, key__in=[hunk.key for hunk in hunks])
    undone = set(earlier.values_list("key", flat=True))

    def alike(hunk: Hunk) -> bool:
        facts = [current[side["id"]] for side in hunk.old]
        return len({(fact.status, fact.valid_from, fact.valid_to) for fact in facts}) <= 1

    safe = set(reading.unflagged(reading.waiting(proposal), current))
    return [hunk for hunk in hunks if hunk in safe and hunk.key not in undone and alike(hunk)]
