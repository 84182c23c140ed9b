"""A person's answer to a request."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from memoryhub.approvals import requests, resolving, rules, verdicts
from memoryhub.approvals.matching.patterns import escape_glob
from memoryhub.approvals.matching.rules import Call
from memoryhub.approvals.matching.values import WHOLE
from memoryhub.approvals.models import Approval, Decision, Effect, Rule
from memoryhub.core import limits
from memoryhub.core.errors import Conflict, Invalid
from memoryhub.owners.scope import Actor, Scope, owner_transaction

# Claude Code's model words these anew for each call. They do not change what the call does.
INCIDENTAL = {
    "Bash": ("description", "timeout"),
    "PowerShell": ("description", "timeout"),
    "Agent": ("description",),
    "Task": ("description",),
}


@dataclass(frozen=True)
class Remember:
    """How a decision becomes a rule."""

    what: str
    """`tool`, or `arguments`: all of them, or only those named in `keep`."""
    keep: Sequence[str] | None = None
    scope: str = "owner"
    """`session`, `agent` or `owner`."""
    expires_at: datetime | None = None
    max_uses: int | None = None
    installation: rules.Installation | None = None
    """If this is given, the rule holds for every owner."""


def can_be_named(argument: str) -> bool:
    """A condition reads a dot as a step into an object, and `$` as all the arguments."""
    return argument not in ("", WHOLE) and "." not in argument


def essential_arguments(call: Call) -> dict[str, Any]:
    incidental = INCIDENTAL.get(call.action, ())
    essential = {name: value for name, value in call.arguments.items() if name not in incidental}
    return essential or call.arguments


def terms_for(call: Call, remember: Remember) -> dict[str, Any]:
    """The terms of the rule that matches this call as widely as asked."""
    pinned: dict[str, Any] = {}
    if remember.what == "arguments" and remember.keep is None:
        pinned = {WHOLE: call.arguments}
    elif remember.keep is not None:
        if remember.what != "arguments" or not remember.keep:
            raise Invalid("To remember some of the arguments, choose at least one.")
        if any(name not in call.arguments or not can_be_named(name) for name in remember.keep):
            raise Invalid("Only this call's own arguments can be kept, and none with a dot in its name.")
        pinned = {name: call.arguments[name] for name in remember.keep}
    terms = {
        "action": escape_glob(call.action),
        "conditions": [{"argument": name, "op": "equals", "value": value} for name, value in pinned.items()],
        "expires_at": remember.expires_at,
        "max_uses": remember.max_uses,
    }
    if remember.scope != "owner":
        terms[remember.scope] = {"session": call.session, "agent": call.agent}[remember.scope]
        if not terms[remember.scope]:
            raise Invalid(f"This request names no {remember.scope} to remember it for.")
    return terms


def decide(
    scope: Scope,
    approval_id: str,
    *,
    decision: str,
    arguments: dict[str, Any] | None = None,
    message: str = "",
    remember: Remember | None = None,
) -> tuple[Approval, Rule | None]:
    """Allow, perhaps with other arguments, or deny. Gives the approval and the rule remembered from it."""
    scope.require_person()
    if decision not in (Decision.ALLOW, Decision.DENY):
        raise Invalid("The decision is allow or deny.")
    limits.checked(message, "message", limits.REASON, required=False)
    approval = requests.get(scope, approval_id)
    if approval.decision != Decision.PENDING:
        raise _already_decided(approval)
    if arguments is not None and _differ(arguments, approval.arguments):
        if decision == Decision.DENY:
            raise Invalid("Edited arguments go with an allow.")
        approval.edited_arguments = arguments
    with owner_transaction(scope.owner.id):
        # Otherwise editing the arguments would be a way past a deny, the installation's included.
        found = verdicts.consult(scope, approval.call)
        if decision == Decision.ALLOW and found.effect == Effect.DENY:
            denying = Rule.objects.get(pk=str(found.rule_id))
            raise Conflict(f"The rule “{denying.name}” denies these arguments, so the call was not allowed.")
        fields = {
            "decider": str(scope.actor),
            "message": message,
            "edited_arguments": approval.edited_arguments,
        }
        if not resolving.resolve(approval, decision, by=Approval.By.PERSON, **fields):
            raise _already_decided(approval)
        scope.record("approval.decided", approval=approval.id, decision=decision)
        if remember is None:
            return approval, None
        place = remember.installation or scope
        return approval, rules.create(place, effect=decision, **terms_for(approval.call, remember))


def _differ(first: dict[str, Any], second: dict[str, Any]) -> bool:
    return verdicts.valid_arguments(first) != verdicts.valid_arguments(second)


def _already_decided(approval: Approval) -> Conflict:
    if approval.decided_by == Approval.By.EXPIRY:
        return Conflict("This request has expired, so it was denied.")
    if approval.decided_by == Approval.By.WITHDRAWAL:
        return Conflict(f"This request was withdrawn, so your decision changed nothing. {approval.message}")
    outcome = "allowed" if approval.decision == Decision.ALLOW else "denied"
    decider = Actor.parse(approval.decider).name if approval.decider else "a rule"
    return Conflict(f"This request was already {outcome}, by {decider}.")
