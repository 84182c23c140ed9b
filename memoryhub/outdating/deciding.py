"""Settling a pair: by a person, or by a rule once the hosted model has confirmed it."""

from contextlib import suppress

from django.db.models import F, Q, QuerySet
from django.utils import timezone

from memoryhub.approvals import requests, verdicts
from memoryhub.approvals.matching.rules import REPLACE, Call
from memoryhub.core.errors import Conflict
from memoryhub.core.transactions import one_transaction, writing
from memoryhub.memory.models import (
    LABELLED,
    RECALLED,
    Cause,
    Change,
    ChangeKind,
    Fact,
    Pair,
    Status,
    as_judged,
)
from memoryhub.memory.write import Draft, commit, replacing
from memoryhub.owners.models import Owner, Role
from memoryhub.owners.scope import Actor, Can, Scope

SHOWN = 20
STALE = "These facts have changed, or have been decided on, since this page was loaded. Nothing was saved."


def waiting() -> QuerySet[Pair]:
    """The labelled pairs of every owner whose facts are both in use."""
    in_use = Q(status__in=RECALLED, replaced_by="") & ~Q(valid_to__lte=timezone.now())
    rows = Pair.objects.filter(as_judged(in_use), Q(verdict=LABELLED[0]) | Q(verdict=LABELLED[1]))
    return rows.select_related("first__topic", "second__topic")


def next_number(scope: Scope) -> int:
    """The number for the pairs that this transaction changes. It makes every index read them."""
    scope.lock_owner()
    owner = Owner.objects.filter(pk=scope.owner.id)
    owner.update(pairs_changed=F("pairs_changed") + 1)
    return owner.values_list("pairs_changed", flat=True).get()


def _as_shown(scope: Scope, pair_id: str, version: str) -> Pair:
    scope.require(Can.REVIEW)
    pair = scope.get(Pair.objects.select_related("first", "second"), pair_id)
    if pair.version != version:
        raise Conflict(STALE)
    return pair


def settle(scope: Scope, pair_id: str, *, version: str, keep_earlier: bool = False) -> Change | None:
    """Let the later fact replace the earlier one. With `keep_earlier`, the later one is retired as a mistake."""
    return _settle(scope, _as_shown(scope, pair_id, version), keep_earlier=keep_earlier)


def _settle(scope: Scope, pair: Pair, *, keep_earlier: bool = False, reason: str = "") -> Change | None:
    if not waiting().filter(pk=pair.pk).exists():
        raise Conflict(STALE)
    earlier, later = pair.earlier, pair.later
    draft = Draft(scope, ChangeKind.RETIRE if keep_earlier else ChangeKind.REPLACE, reason=reason)
    if keep_earlier:
        draft.edit(earlier)
        draft.edit(later, status=Status.SUPERSEDED, cause=Cause.RETIRED)
    else:
        at = replacing.turning_point(later.observed_at, later.valid_from)
        draft.edit(earlier, **replacing.replaced_fields(earlier, later.id, at))
        # A rule changes no verified fact, not even by giving it a start.
        if scope.speaks_for_person or not later.verified:
            draft.edit(later, **replacing.successor_fields([earlier], at, later.valid_to))
    with one_transaction():
        change = commit(draft).change
        with writing():
            if not Pair.objects.filter(pk=pair.pk, number=pair.number).update(was_settled=True):
                raise Conflict(STALE)
    return change


def keep_both(scope: Scope, pair_id: str, *, version: str) -> None:
    """Remember that both facts are true, for as long as they keep their wordings."""
    _set_verdict(scope, _as_shown(scope, pair_id, version), Pair.Verdict.BOTH_TRUE)
    scope.record("pair.both_true", pair=pair_id)


def reopen(scope: Scope, pair_id: str) -> None:
    scope.require(Can.REVIEW)
    pair = scope.get(Pair, pair_id)
    if pair.verdict != Pair.Verdict.BOTH_TRUE:
        raise Conflict("These two facts are not marked as both true.")
    _set_verdict(scope, pair, Pair.Verdict.LIKELY)
    scope.record("pair.reopened", pair=pair_id)


def _set_verdict(scope: Scope, pair: Pair, verdict: str) -> None:
    with writing():
        number = next_number(scope)
        if not Pair.objects.filter(pk=pair.pk, number=pair.number).update(verdict=verdict, number=number):
            raise Conflict(STALE)


def for_rules(stamp: str) -> QuerySet[Pair]:
    """The pairs that a rule may settle, and that the rulebook with this stamp has not seen."""
    return waiting().filter(verdict=Pair.Verdict.CONFIRMED, was_settled=False, rules_stamp__lt=stamp)


def apply_rules(scope: Scope, stamp: str) -> int:
    """Returns how many pairs a rule settled. The others stay with a person."""
    settled = 0
    for pair_id in list(
        for_rules(stamp).filter(owner=scope.owner).order_by("id").values_list("id", flat=True)
    ):
        # Settling one pair may close another, so each is read afresh.
        pair = for_rules(stamp).filter(pk=pair_id).first()
        if pair is None:
            continue
        with suppress(Conflict):
            settled += _settle_by_rule(scope, pair)
        with writing():
            Pair.objects.filter(pk=pair_id).update(rules_stamp=stamp)
    return settled


def _settle_by_rule(scope: Scope, pair: Pair) -> bool:
    call = Call(REPLACE, {"topic": pair.earlier.topic.title})
    verdict = verdicts.consult(scope, call, needs_person=pair.earlier.verified)
    if not verdict.allowed:
        return False
    rule = Scope(Actor("rule", verdict.rule_id or ""), scope.owner, Role.REVIEWER)
    with one_transaction():
        _settle(rule, pair, reason=f"Allowed by rule {verdict.rule_id} ({REPLACE})")
        if requests.verdict(scope, call) != verdict:
            raise Conflict
    return True


def about(scope: Scope, fact: Fact) -> list[Pair]:
    """The fact's pairs that wait for a person, and those that a person found both true."""
    scope.require(Can.READ)
    its = Q(first=fact) | Q(second=fact)
    both_true = Pair.objects.filter(as_judged(), its, verdict=Pair.Verdict.BOTH_TRUE).select_related(
        "first", "second"
    )
    return scope.checked([*waiting().filter(its)[:SHOWN], *both_true[:SHOWN]])
