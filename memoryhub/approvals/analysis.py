"""Help with writing rules: what one would have done, why a call gets its verdict, and what to automate."""

from collections import Counter
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any, NamedTuple

from django.db.models import QuerySet, Sum
from django.utils import timezone

from memoryhub.approvals import rulebook, rules, verdicts
from memoryhub.approvals.matching.rules import ALLOW, ASK, Call, matches
from memoryhub.approvals.matching.values import Truth
from memoryhub.approvals.models import Approval, Decision, Rule, Tally
from memoryhub.owners.scope import Can, Scope

LOOK_BACK = 500
MIN_REPEATS = 3
MAX_SUGGESTIONS = 5
MAX_SHOWN = 20
TALLY_DAYS = 30


def _rows(place: rules.Place, model: type[Any]) -> QuerySet[Any]:
    if isinstance(place, rules.Installation):
        return model.objects.all()
    place.require(Can.READ)
    return place.rows(model)


def calls(place: rules.Place) -> QuerySet[Approval]:
    return _rows(place, Approval)


@dataclass
class Preview:
    looked_at: int
    counts: Counter[str]
    """The matched calls by their verdict, with this rule beside the others."""
    overturned: int
    """How many of them a person decided the other way."""
    calls: list[tuple[Approval, str]]
    """Some that differ, with that verdict, the overturned first."""

    @property
    def more(self) -> int:
        return self.counts.total() - len(self.calls)


def preview(place: rules.Place, draft: Rule) -> Preview:
    """What a rule would have made of the latest calls. Its limits of time and uses are left aside."""
    matcher = rules.validated(draft).matcher()
    recent = calls(place).filter(erased=False).order_by("-id")[:LOOK_BACK]
    heads = list(recent.values_list("id", "action"))
    named = calls(place).filter(pk__in=[pk for pk, action in heads if matcher.matches_action(action)])
    found = []
    for approval in named.select_related("owner").order_by("-id"):
        if matches([matcher], call := approval.call):
            others = [match.rule for match in rulebook.matching(approval.requester, call)]
            effect = matches([matcher, *(rule for rule in others if rule.id != draft.id)], call)[0].effect
            found.append((approval, ASK if effect == ALLOW and approval.needs_person else effect))

    def overturns(item: tuple[Approval, str]) -> bool:
        return item[0].decided_by == Approval.By.PERSON and item[1] not in (ASK, item[0].decision)

    distinct: dict[str, tuple[Approval, str]] = {}
    for item in sorted(found, key=overturns, reverse=True):
        distinct.setdefault(item[0].digest, item)
    shown = list(distinct.values())[:MAX_SHOWN]
    return Preview(len(heads), Counter(effect for _, effect in found), sum(map(overturns, found)), shown)


@dataclass
class RuleCheck:
    rule: Rule
    truth: Truth
    conditions: list[tuple[dict[str, Any], Truth]]
    decides: bool


def explain(scope: Scope, call: Call) -> tuple[verdicts.Verdict, list[RuleCheck]]:
    """The verdict, and the rules for this action with how each condition fares, the nearest first."""
    scope.require(Can.READ)
    verdicts.valid_name(call.action, "action", required=True)
    verdicts.valid_arguments(call.arguments)
    found = verdicts.consult(scope, call)
    steps = []
    for rule in rules.applying_to(scope) & rulebook.in_force():
        matcher = rule.matcher()
        if matcher.matches_action(call.action) and matcher.matches_caller(call):
            truths = [condition.test(call.arguments) for condition in matcher.conditions]
            conditions = list(zip(rule.conditions, truths, strict=True))
            steps.append(
                RuleCheck(rule, min(truths, default=Truth.YES), conditions, rule.id == found.rule_id)
            )
    return found, sorted(steps, key=lambda step: (not step.decides, -step.truth))[:MAX_SHOWN]


class _PastDecision(NamedTuple):
    approval_id: str
    digest: str
    allowed_as_asked: bool


def _decided_by_people(scope: Scope) -> list[_PastDecision]:
    rows = calls(scope).filter(decided_by=Approval.By.PERSON, erased=False, needs_person=False)
    latest = rows.order_by("-id").values_list("id", "digest", "decision", "edited_arguments")[:LOOK_BACK]
    return [
        _PastDecision(approval_id, digest, decision == Decision.ALLOW and edited is None)
        for approval_id, digest, decision, edited in latest
    ]


def times_allowed(scope: Scope, approval: Approval) -> int:
    """Count how often people have lately allowed this very call."""
    return sum(past.digest == approval.digest and past.allowed_as_asked for past in _decided_by_people(scope))


def suggestions(scope: Scope) -> list[tuple[Approval, int]]:
    """Find the calls that people keep allowing, have never refused or edited, and that no rule matches yet."""
    decided = _decided_by_people(scope)
    contested = {past.digest for past in decided if not past.allowed_as_asked}
    counts = Counter(past.digest for past in decided if past.digest not in contested)
    newest = {past.digest: past.approval_id for past in reversed(decided)}
    repeated = {newest[digest]: count for digest, count in counts.most_common() if count >= MIN_REPEATS}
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
    rows = _rows(place, Tally).filter(day__gte=days[0]).values_list("day")
    sums = {row[0]: DayTally(*row) for row in rows.annotate(Sum("by_rule"), Sum("by_person"))}
    return [sums.get(day, DayTally(day)) for day in days]
