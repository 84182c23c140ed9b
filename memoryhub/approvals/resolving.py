"""Ending a pending approval. Whoever ends it, this happens once."""

from django.db import connection, transaction
from django.db.models import QuerySet
from django.utils import timezone

from memoryhub.approvals import verdicts
from memoryhub.approvals.matching.values import Truth
from memoryhub.approvals.models import Approval, Decision, Effect, Rule
from memoryhub.jobs.queue import enqueue
from memoryhub.owners.scope import owner_transaction


def count(approval: Approval) -> None:
    """Add a decided approval to today's tally."""
    by_rule = int(approval.decided_by == Approval.By.RULE)
    by_person = int(approval.decided_by == Approval.By.PERSON)
    today = connection.ops.adapt_datefield_value(timezone.now().date())
    with connection.cursor() as cursor:
        cursor.execute(
            "INSERT INTO approvals_tally (owner_id, day, by_rule, by_person) VALUES (%s, %s, %s, %s)"
            " ON CONFLICT (owner_id, day) DO UPDATE SET by_rule = approvals_tally.by_rule + excluded.by_rule,"
            " by_person = approvals_tally.by_person + excluded.by_person",
            [approval.owner_id, today, by_rule, by_person],
        )


def resolve(approval: Approval, decision: str, *, by: str, **fields: object) -> bool:
    """Store the decision and queue the job that waits for it. Return False if the request was decided already."""
    fields = {"decision": decision, "decided_by": by, "decided_at": timezone.now(), "rule_id": None} | fields
    with owner_transaction(approval.owner_id):
        updated = Approval.objects.filter(pk=approval.pk, decision=Decision.PENDING).update(**fields)
        approval.refresh_from_db()
        if updated:
            count(approval)
            if follow_up := approval.then:
                arguments = follow_up["arguments"] | {"approval_id": approval.id}
                enqueue(approval.requester, follow_up["name"], arguments, key=follow_up["key"])
    return bool(updated)


def denied_if_expired(approval: Approval) -> Approval:
    """The approval, denied first if its time is up."""
    expired = approval.expires_at is not None and approval.expires_at <= timezone.now()
    if expired and approval.decision == Decision.PENDING:
        resolve(approval, Decision.DENY, by=Approval.By.EXPIRY, message="Nobody decided in time.")
    return approval


def expire(rows: QuerySet[Approval]) -> None:
    for approval in rows.filter(decision=Decision.PENDING, expires_at__lte=timezone.now()):
        denied_if_expired(approval)


def withdraw(rows: QuerySet[Approval], *, message: str = "The request was withdrawn.") -> None:
    """Deny the requests that wait, since nobody needs their answer any more: a run was cancelled, say."""
    for approval in rows.filter(decision=Decision.PENDING):
        resolve(approval, Decision.DENY, by=Approval.By.WITHDRAWAL, message=message)


def _waiting() -> QuerySet[Approval]:
    pending = Approval.objects.filter(decision=Decision.PENDING, expires_at__gt=timezone.now())
    return pending.select_related("owner").order_by("id")


def apply_rule(rule: Rule) -> int:
    """Put the waiting requests that a new or changed rule bears on to all the rules again, oldest first.

    Return how many were decided. The others stay with a person, even if the rule that asked is gone.
    """
    waiting = _waiting()
    if rule.owner_id:
        waiting = waiting.filter(owner_id=rule.owner_id)
    active = rule.effective_status == Rule.Status.ACTIVE
    matcher = rule.matcher()
    decided = 0
    for approval in waiting.iterator(100):
        truth = matcher.test(approval.call) if active else Truth.NO
        if truth == Truth.YES and rule.effect != Effect.ASK and _decide_by_rules(approval):
            decided += 1
        elif truth != Truth.NO or approval.rule_id == rule.id:
            _note_asking_rule(approval)
    return decided


def _decide_by_rules(approval: Approval) -> bool:
    with owner_transaction(approval.owner_id):
        found = verdicts.take(approval.requester, approval.call, needs_person=approval.needs_person)
        decisive = found.effect != Effect.ASK
        if decisive and resolve(approval, found.effect, by=Approval.By.RULE, rule_id=found.rule_id):
            return True
        transaction.set_rollback(True)  # This gives the rule's use back.
    return False


def _note_asking_rule(approval: Approval) -> None:
    """The inbox says whether a rule asks, which must stay true while the request waits."""
    with owner_transaction(approval.owner_id):
        found = verdicts.consult(approval.requester, approval.call, needs_person=approval.needs_person)
        asking_rule_id = found.rule_id if found.effect == Effect.ASK else None
        Approval.objects.filter(pk=approval.pk, decision=Decision.PENDING).update(rule_id=asking_rule_id)


def note_expired_rules() -> None:
    for approval in _waiting().filter(rule__expires_at__lte=timezone.now()):
        _note_asking_rule(approval)
