"""Creating and changing rules. Each change is kept as a version."""

from dataclasses import dataclass
from typing import Any

from django.contrib.auth.models import User
from django.db.models import Q, QuerySet

from memoryhub.approvals import lines, resolving, rulebook
from memoryhub.approvals.matching import impossible
from memoryhub.approvals.models import TERMS, Effect, Rule, RuleVersion
from memoryhub.approvals.verdicts import valid_arguments, valid_name
from memoryhub.core import limits
from memoryhub.core.errors import Conflict, Forbidden, Invalid, NotFound, TooLarge
from memoryhub.core.limits import valid_time
from memoryhub.core.transactions import writing
from memoryhub.owners.people import actor_of
from memoryhub.owners.scope import Actor, Can, Scope, owner_transaction, record

MAX_CONDITIONS = 50
MAX_RULES = 20_000
MAX_USES = 10**9


@dataclass(frozen=True)
class Installation:
    """Stands in for a scope where the rules are those of every owner."""

    actor: Actor

    @classmethod
    def of(cls, user: User) -> "Installation":
        if not user.is_superuser:
            raise Forbidden("Only an admin of the installation can set its rules.")
        return cls(actor_of(user))


Place = Scope | Installation


def own(place: Place) -> QuerySet[Rule]:
    if isinstance(place, Installation):
        return Rule.objects.filter(owner=None)
    place.require(Can.READ)
    return place.rows(Rule)


def applying_to(scope: Scope) -> QuerySet[Rule]:
    """The owner's rules and the installation's, which its people may read but not change."""
    scope.require(Can.READ)
    return Rule.objects.filter(Q(owner_id=scope.owner.id) | Q(owner=None))


def get(place: Place, rule_id: str) -> Rule:
    if isinstance(place, Scope):
        return place.get(own(place), rule_id)
    rule = own(place).filter(pk=limits.storable(rule_id, "id")).first()
    if rule is None:
        raise NotFound("No such rule.")
    return rule


def validated(rule: Rule) -> Rule:
    valid_name(rule.action, "action", required=True)
    limits.checked(rule.session, "session", limits.KEY, required=False)
    limits.checked(rule.agent, "agent", limits.KEY, required=False)
    rule.expires_at = valid_time(rule.expires_at)
    if rule.effect not in Effect.values:
        raise Invalid("The effect is allow, ask or deny.")
    if rule.max_uses is not None and not 1 <= rule.max_uses <= MAX_USES:
        raise Invalid(f"The number of uses must be between 1 and {MAX_USES:,}.")
    if len(rule.conditions) > MAX_CONDITIONS:
        raise TooLarge(f"A rule has at most {MAX_CONDITIONS} conditions.")
    valid_arguments({"conditions": rule.conditions})
    try:
        rule.matcher()
    except ValueError as error:
        raise Invalid(str(error)) from None
    return rule


def require_possible(rule: Rule, *, single_values: bool = False) -> Rule:
    """Refuse a rule that no call could match. Whoever wrote it would believe that it holds."""
    if reason := next(impossible.reasons(rule.matcher(), single_values=single_values), None):
        raise Invalid(f"This rule could never match. {reason}")
    return rule


def _authorise(place: Place) -> None:
    if isinstance(place, Scope):
        place.require_person()


def save(rule: Rule, *, actor: Actor, kind: str) -> Rule:
    """Store the rule's next version, and let it decide the requests that wait."""
    state = rule.terms | {"status": rule.status, "version": rule.version + 1}
    with owner_transaction(rule.owner_id):
        if rule._state.adding:
            rule.version += 1
            rule.save()
        elif Rule.objects.filter(pk=rule.pk, version=rule.version).update(
            needs_review=rule.needs_review, **state
        ):
            rule.version += 1
        else:
            raise _changed_since(rule)
        RuleVersion.objects.create(rule=rule, owner_id=rule.owner_id, kind=kind, actor=str(actor), **state)
        rulebook.restamp(rule.owner_id)
        record(actor, f"rule.{kind}", owner=rule.owner, rule=rule.id, effect=rule.effect)
        if resolving.apply_rule(rule):
            rule.refresh_from_db()
    return rule


def create(place: Place, *, action: str, effect: str, **terms: Any) -> Rule:
    """`terms` are `conditions`, `session`, `agent`, `expires_at` and `max_uses`."""
    _authorise(place)
    assert terms.keys() <= set(TERMS)
    rule = require_possible(validated(Rule(action=action, effect=effect, **terms)))
    with writing():
        if isinstance(place, Scope):
            place.lock_owner()
            rule.owner = place.owner
        if rulebook.in_force().filter(owner_id=rule.owner_id).count() >= MAX_RULES:
            raise TooLarge(f"{MAX_RULES:,} rules are in force here, which is the limit. Revoke some first.")
        return save(rule, actor=place.actor, kind="created")


def _changed_since(rule: Rule) -> Conflict:
    latest = rule.versions.order_by("-version").first()
    change = f"{latest.kind} by {Actor.parse(latest.actor).name}" if latest else "changed"
    return Conflict(f"This rule was {change} after you loaded it, so nothing was saved. Load it again.")


def _changeable(place: Place, rule_id: str, version: int | None) -> Rule:
    _authorise(place)
    rule = get(place, rule_id)
    if rule.status == Rule.Status.REVOKED:
        raise Conflict("This rule is revoked, which is final.")
    if version not in (None, rule.version):
        raise _changed_since(rule)
    return rule


def edit(place: Place, rule_id: str, *, version: int, enabled: bool | None = None, **terms: Any) -> Rule:
    assert terms.keys() <= set(TERMS)
    rule = _changeable(place, rule_id, version)
    terms_before = _comparable(rule)
    status_before = rule.status
    for name, value in terms.items():
        setattr(rule, name, value)
    if enabled is not None:
        rule.status = Rule.Status.ACTIVE if enabled else Rule.Status.DISABLED
    reviewed = rule.needs_review and "conditions" in terms
    if reviewed:
        rule.needs_review = False
    if _comparable(validated(rule)) != terms_before:
        return save(require_possible(rule), actor=place.actor, kind="edited")
    if reviewed:
        return save(rule, actor=place.actor, kind="reviewed")
    if rule.status != status_before:
        return save(rule, actor=place.actor, kind="enabled" if enabled else "disabled")
    return rule


def _comparable(rule: Rule) -> str:
    """Terms are compared as JSON, since to Python 1 equals true."""
    return valid_arguments(rule.terms | {"expires_at": rule.expires_at and rule.expires_at.timestamp()})


def review(place: Place, rule_id: str, *, version: int, by_line: bool) -> Rule:
    """Settle a rule that an upgrade flagged: keep it as it is, or read it as the form now would."""
    rule = get(place, rule_id)
    if not by_line:
        return edit(place, rule_id, version=version, conditions=rule.conditions)
    conditions = [lines.by_line(each, keep_whole=rule.effect != Effect.ALLOW) for each in rule.conditions]
    return edit(
        place,
        rule_id,
        version=version,
        conditions=conditions,
        session=rule.session.strip(),
        agent=rule.agent.strip(),
    )


def revoke(place: Place, rule_id: str, *, version: int | None = None) -> Rule:
    _authorise(place)
    rule = get(place, rule_id)
    if rule.status == Rule.Status.REVOKED:
        return rule
    if version not in (None, rule.version):
        raise _changed_since(rule)
    rule.status = Rule.Status.REVOKED
    rule.needs_review = False
    return save(rule, actor=place.actor, kind="revoked")
