"""Ending a pending approval. Whoever ends it, this happens once."""

from typing import Any

from django.db import connection, transaction
from django.db.models import QuerySet
from django.utils import timezone

from memoryhub.approvals import verdicts
from memoryhub.approvals.matching.values import Truth
from memoryhub.approvals.models import Approval, Decision, Effect, Rule
from memoryhub.jobs.queue import enqueue
from memoryhub.owners.scope import owner_transaction


def count(approval: Approval) -> None:
    by = [int(approval.decided_by == who) for who in (Approval.By.RULE, Approval.By.PERSON)]
    with connection.cursor() as cursor:
        cursor.execute(
            "INSERT INTO approvals_tally (owner_id, day, by_rule, by_person) VALUES (%s, %s, %s, %s)"
            " ON CONFLICT (owner_id, day) DO UPDATE SET by_rule = approvals_tally.by_rule + excluded.by_rule,"
            " by_person = approvals_tally.by_person + excluded.by_person",
            [approval.owner_id, connection.ops.adapt_datefield_value(timezone.now().date()), *by],
        )


def settle(approval: Approval, decision: str, *, by: str, **fields: Any) -> bool:
    """Decide it and queue the job that waits for it. False if it was decided already."""
    fields = {"decision": decision, "decided_by": by, "decided_at": timezone.now(), "rule_id": None} | fields
    with owner_transaction(approval.owner_id):
        won = Approval.objects.filter(pk=approval.pk, decision=Decision.PENDING).update(**fields)
        approval.refresh_from_db()
        if won:
            count(approval)
            if then := approval.then:
                arguments = then["arguments"] | {"approval_id": approval.id}
                enqueue(approval.requester, then["name"], arguments, key=then["key"])
    return bool(won)


def fresh(approval: Approval) -> Approval:
    """The approval, denied first if its time is up."""
    if (
        approval.decision == Decision.PENDING
        and approval.expires_at
        and approval.expires_at <= timezone.now()
    ):
        settle(approval, Decision.DENY, by=Approval.By.EXPIRY, message="Nobody decided in time.")
    return approval


def expire(rows: QuerySet[Approval]) -> None:
    for approval in rows.filter(decision=Decision.PENDING, expires_at__lte=timezone.now()):
        fresh(approval)


def withdraw(rows: QuerySet[Approval], *, message: str = "The request was withdrawn.") -> None:
    """Deny those that wait, since nobody needs their answer any more: a run was cancelled, say."""
    for approval in rows.filter(decision=Decision.PENDING):
        settle(approval, Decision.DENY, by=Approval.By.WITHDRAWAL, message=message)


def by_rule(rule: Rule) -> int:
    """Put the waiting requests that a new or changed rule matches to all the rules again, oldest first."""
    if rule.standing != Rule.Status.ACTIVE or rule.effect == Effect.ASK:
        return 0
    pending = Approval.objects.filter(decision=Decision.PENDING, expires_at__gt=timezone.now())
    pending = pending.filter(owner_id=rule.owner_id) if rule.owner_id else pending
    matcher, settled = rule.matcher(), 0
    for approval in pending.select_related("owner").order_by("id").iterator(100):
        if matcher.test(approval.call) != Truth.YES:
            continue
        with owner_transaction(approval.owner_id):
            found = verdicts.take(approval.requester, approval.call, needs_person=approval.needs_person)
            if found.effect != Effect.ASK and settle(
                approval, found.effect, by=Approval.By.RULE, rule_id=found.rule_id
            ):
                settled += 1
            else:
                transaction.set_rollback(True)  # Gives the use back.
    return settled
