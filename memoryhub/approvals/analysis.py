"""Help with writing rules: what one would have done, why a call gets its verdict, and what to automate."""

from collections import Counter
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any, NamedTuple

from django.db.models import QuerySet, Sum
from django.utils import timezone

from memoryhub.approvals import deciding, rulebook, rules, verdicts
from memoryhub.approvals.matching.rules import ASK, Call, ConditionTerms, matches
from memoryhub.approvals.matching.values import Truth, canonical
from memoryhub.approvals.models import Approval, Decision, Rule, Tally
from memoryhub.owners.scope import Can, Scope

LOOK_BACK = 500
MIN_REPEATS = 3
MAX_SUGGESTIONS = 5
MAX_SHOWN = 20
TALLY_DAYS = 30


def rows_of(place: rules.Place, model: type[Any]) -> QuerySet[Any]:
    if isinstance(place, rules.Installation):
        return model.objects.all()
    place.require(Can.READ)
    return place.rows(model)


def calls(place: rules.Place) -> QuerySet[Approval]:
    return rows_of(place, Approval)


def recent_actions(place: rules.Place) -> set[str]:
    return set(calls(place).order_by("-id").values_list("action", flat=True)[:LOOK_BACK])


class Replayed(NamedTuple):
    """A past call, with the effect that the rules would have on it."""

    approval: Approval
    effect: str

    @property
    def overturns_a_person(self) -> bool:
        if self.approval.decided_by != Approval.By.PERSON or self.effect == ASK:
            return False
        # A person who edited a call neither allowed it as it was asked, nor denied it.
        return self.approval.edited_arguments is not None or self.effect != self.approval.decision


@dataclass
class Preview:
    looked_at: int
    counts: Counter[str]
    """The matched calls by their verdict, with this rule beside the others."""
    overturned: int
    """How many of them a person decided the other way."""
    calls: list[Replayed]
    """Some of them that differ from each other, the overturned first."""

    @property
    def more(self) -> int:
        return self.counts.total() - len(self.calls)


def preview(place: rules.Place, draft: Rule) -> Preview:
    """Work out what a rule would have made of the latest calls. Its limits of time and uses are left aside."""
    matcher = rules.validated(draft).matcher()
    recent = list(calls(place).filter(erased=False).order_by("-id").values_list("id", "action")[:LOOK_BACK])
    named = calls(place).filter(pk__in=[pk for pk, action in recent if matcher.matches_action(action)])
    replayed = []
    for approval in named.select_related("owner").order_by("-id"):
        call = approval.call_as_asked
        if matches([matcher], call):
            verdict = verdicts.consult(
                approval.requester, call, needs_person=approval.needs_person, draft=matcher
            )
            replayed.append(Replayed(approval, verdict.effect.value))

    distinct: dict[str, Replayed] = {}
    for each in sorted(replayed, key=lambda each: not each.overturns_a_person):
        distinct.setdefault(each.approval.digest, each)
    return Preview(
        looked_at=len(recent),
        counts=Counter(each.effect for each in replayed),
        overturned=sum(each.overturns_a_person for each in replayed),
        calls=list(distinct.values())[:MAX_SHOWN],
    )


@dataclass
class RuleCheck:
    rule: Rule
    truth: Truth
    conditions: list[tuple[ConditionTerms, Truth]]
    decides: bool


def explain(scope: Scope, call: Call, verdict: verdicts.Verdict) -> list[RuleCheck]:
    """List the rules for this call's action with how each condition fares, the nearest first."""
    checks = []
    for rule in rules.applying_to(scope) & rulebook.in_force():
        matcher = rule.matcher()
        if matcher.matches_action(call.action) and matcher.matches_caller(call):
            truths = [condition.test(call.arguments) for condition in matcher.conditions]
            conditions = list(zip(rule.conditions, truths, strict=True))
            decides = rule.id == verdict.rule_id
            checks.append(RuleCheck(rule, min(truths, default=Truth.YES), conditions, decides))
    return sorted(checks, key=lambda check: (not check.decides, -check.truth))[:MAX_SHOWN]


class _PastDecision(NamedTuple):
    approval_id: str
    # Calls that differ only in incidental arguments have the same identity.
    identity: str
    allowed_as_asked: bool


def _identity(action: str, arguments: dict[str, Any]) -> str:
    return canonical([action, deciding.essential_arguments(Call(action, arguments))])


def _decided_by_people(scope: Scope) -> list[_PastDecision]:
    rows = calls(scope).filter(decided_by=Approval.By.PERSON, erased=False, needs_person=False)
    columns = ("id", "digest", "decision", "edited_arguments")
    latest = list(rows.order_by("-id").values_list(*columns)[:LOOK_BACK])
    # Arguments can be large, so they are loaded only where the stored digest will not do.
    with_incidentals = rows.filter(pk__in=[row[0] for row in latest], action__in=deciding.INCIDENTAL)
    identities = {
        approval_id: _identity(action, arguments)
        for approval_id, action, arguments in with_incidentals.values_list("id", "action", "arguments")
    }
    return [
        _PastDecision(pk, identities.get(pk, digest), decision == Decision.ALLOW and edited is None)
        for pk, digest, decision, edited in latest
    ]


def times_allowed(scope: Scope, approval: Approval) -> int:
    """Count how often people have lately allowed this very call."""
    identities = (approval.digest, _identity(approval.action, approval.arguments))
    return sum(past.identity in identities and past.allowed_as_asked for past in _decided_by_people(scope))


def suggestions(scope: Scope) -> list[tuple[Approval, int]]:
    """Find the calls that people keep allowing, have never refused or edited, and that no rule matches yet."""
    decided = _decided_by_people(scope)
    contested = {past.identity for past in decided if not past.allowed_as_asked}
    counts = Counter(past.identity for past in decided if past.identity not in contested)
    newest = {past.identity: past.approval_id for past in reversed(decided)}
    repeated = {newest[identity]: count for identity, count in counts.items() if count >= MIN_REPEATS}
    examples = scope.checked(scope.rows(Approval).filter(pk__in=repeated, needs_person=False))
    unruled = [one for one in examples if not one.is_reserved and not rulebook.matching(scope, one.call)]
    unruled.sort(key=lambda one: -repeated[one.id])
    return [(one, repeated[one.id]) for one in unruled[:MAX_SUGGESTIONS]]


class DayTally(NamedTuple):
    day: date
    by_rule: int = 0
    by_person: int = 0


def tally(place: rules.Place) -> list[DayTally]:
    """Count, for each of the last days, how many calls rules decided and how many people did."""
    days = [timezone.now().date() - timedelta(days=back) for back in reversed(range(TALLY_DAYS))]
    rows = rows_of(place, Tally).filter(day__gte=days[0]).values_list("day")
    sums = {row[0]: DayTally(*row) for row in rows.annotate(Sum("by_rule"), Sum("by_person"))}
    return [sums.get(day, DayTally(day)) for day in days]
