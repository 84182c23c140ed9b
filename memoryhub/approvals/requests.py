"""Asking for an approval, and reading the answer."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from datetime import timedelta
from typing import Any

from django.conf import settings
from django.db import IntegrityError
from django.db.models import Exists, OuterRef, QuerySet
from django.utils import timezone

from memoryhub.approvals import resolving, verdicts
from memoryhub.approvals.matching.rules import Call
from memoryhub.approvals.models import Approval, Decision, Effect
from memoryhub.approvals.verdicts import Verdict, valid_name
from memoryhub.core import limits, sql
from memoryhub.core.digests import keyed
from memoryhub.core.errors import Conflict
from memoryhub.owners.scope import Can, Scope, owner_transaction
from memoryhub.webhook.announcing import announce


@dataclass(frozen=True)
class FollowUpJob:
    """A job to queue, as the requester, when a pending approval is decided either way.

    It gets `approval_id` beside these arguments. No job is queued for an answer that came at once.
    """

    name: str
    arguments: dict[str, Any] = field(default_factory=dict)
    key: str = ""


def _draft(scope: Scope, call: Call, call_id: str) -> Approval:
    approval = Approval(
        owner_id=scope.owner.id,
        action=valid_name(call.action, "action", required=True),
        arguments=call.arguments,
        session=limits.checked(call.session, "session", limits.KEY, required=False),
        agent=call.agent,
        call_id=limits.checked(call_id, "call_id", limits.KEY, required=False),
        digest=keyed(scope.owner.secret, f"{call.action}\0{verdicts.valid_arguments(call.arguments)}"),
        actor=str(scope.actor),
        role=scope.role,
    )
    approval.key = _key(scope, call.session, call_id) if call_id else keyed(scope.owner.secret, approval.id)
    return approval


def _key(scope: Scope, session: str, call_id: str) -> str:
    return keyed(scope.owner.secret, f"{session}\0{call_id}")


def for_call(scope: Scope, session: str, call_id: str) -> Approval | None:
    """The approval that this call has already, if any."""
    found = scope.checked(sql.select(Approval, "key = %s", _key(scope, session, call_id)))
    return resolving.denied_if_expired(found[0]) if found else None


def edited_arguments(scope: Scope, session: str, call_ids: Iterable[str]) -> dict[str, dict[str, Any]]:
    """The arguments that a person allowed in place of the given ones, by call id."""
    keys = [_key(scope, session, call_id) for call_id in call_ids]
    edited = scope.checked(Approval.objects.filter(key__in=keys, edited_arguments__isnull=False))
    return {approval.call_id: approval.final_arguments for approval in edited}


def _earlier(scope: Scope, draft: Approval) -> Approval | None:
    earlier = for_call(scope, draft.session, draft.call_id) if draft.call_id else None
    if earlier and (earlier.digest, earlier.agent) != (draft.digest, draft.agent):
        raise Conflict("In this session that call_id stands for another action, arguments or agent.")
    return earlier


def _store(approval: Approval, found: Verdict) -> None:
    approval.rule_id = found.rule_id
    if found.effect != Effect.ASK:
        approval.decision = found.effect.value
        approval.decided_at = approval.created_at
        approval.decided_by = Approval.By.RULE if found.rule_id else Approval.By.DEFAULT
        resolving.count(approval)
    sql.insert([approval])


def verdict(scope: Scope, call: Call) -> Verdict:
    """Let the rules decide an action that has a queue of its own, as a proposal does. Nobody is asked.

    An allow or a deny spends a use and is kept as an approval, in the caller's transaction if there is one.
    To run models first: `consult`, act inside `one_transaction()`, then call this and raise if it differs.
    """
    found = verdicts.consult(scope, call)
    if found.effect != Effect.ASK:
        scope.lock_owner()
        with owner_transaction(scope.owner.id):
            found = verdicts.take(scope, call)
            if found.effect != Effect.ASK:
                _store(_draft(scope, call, ""), found)
    return found


def request(
    scope: Scope,
    call: Call,
    *,
    call_id: str = "",
    default: Effect = Effect.ASK,
    needs_person: bool = False,
    follow_up: FollowUpJob | None = None,
    life: timedelta | None = None,
) -> Approval:
    """An approval that the rules have decided, or else that waits in the inbox for `life`.

    The same `call_id` in a session gives the same approval. `default` applies where no rule matches; an allow
    by default is not stored, so an ungoverned call costs no write. With `needs_person` rules can only deny.
    """
    scope.require(Can.WRITE if default == Effect.ASK or needs_person else Can.RECALL)
    approval = _draft(scope, call, call_id)
    if earlier := _earlier(scope, approval):
        return earlier
    # This also parses the arguments and compiles the rules before any lock is held.
    if verdicts.consult(scope, call, default=default, needs_person=needs_person) == Verdict(Effect.ALLOW):
        approval.decision = Decision.ALLOW
        approval.decided_by = Approval.By.DEFAULT
        return approval
    if not scope.exists:
        scope.lock_owner()
        approval = _draft(scope, call, call_id)  # Another request may have made the owner, and its secret.
    approval.needs_person = needs_person
    approval.then = asdict(follow_up) if follow_up else None
    try:
        with owner_transaction(scope.owner.id):
            found = verdicts.take(scope, call, default=default, needs_person=needs_person)
            if found.effect == Effect.ASK:
                approval.expires_at = approval.created_at + (life or timedelta(hours=settings.APPROVAL_HOURS))
                announce(scope, "approval", [approval.id])
            _store(approval, found)
    except IntegrityError:
        if earlier := _earlier(scope, approval):
            return earlier
        raise
    return approval


def visible(scope: Scope) -> QuerySet[Approval]:
    """An agent sees only what it asked itself."""
    rows = scope.rows(Approval)
    return rows if scope.can(Can.READ) else rows.filter(actor=str(scope.actor))


def get(scope: Scope, approval_id: str) -> Approval:
    return resolving.denied_if_expired(scope.get(visible(scope), approval_id))


def waiting(rows: QuerySet[Approval]) -> QuerySet[Approval]:
    return rows.filter(decision=Decision.PENDING, expires_at__gt=timezone.now())


def uncollected(scope: Scope, call: Call, follow_up: FollowUpJob | None = None) -> Approval | None:
    """For a caller that has no `call_id`, find its equal request that still waits, or whose answer waits for it.

    A request with no job to carry it out keeps a person's answer until `mark_collected`, or until its time is up.
    """
    equal = visible(scope).filter(
        digest=_draft(scope, call, "").digest, session=call.session, call_id="", expires_at__gt=timezone.now()
    )
    decided = equal.filter(decided_by=Approval.By.PERSON, then__isnull=True, erased=False)
    then = asdict(follow_up) if follow_up else None
    found = scope.checked([each for each in waiting(equal) if each.then == then] or decided[:1])
    return found[0] if found else None


def mark_collected(approval: Approval) -> bool:
    """Use up an answer that was waiting for its caller. Return False if another call has used it."""
    with owner_transaction(approval.owner_id):
        unused = Approval.objects.filter(pk=approval.pk).exclude(expires_at=None)
        return bool(unused.update(expires_at=None))


def up_next(rows: QuerySet[Approval]) -> QuerySet[Approval]:
    """The oldest waiting request of each session. Its answer may well decide those behind it."""
    before = waiting(Approval.objects.all()).filter(
        owner=OuterRef("owner"), session=OuterRef("session"), id__lt=OuterRef("id")
    )
    return waiting(rows).exclude(Exists(before.exclude(session="")))
