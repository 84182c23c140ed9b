"""Every tool call passes here: the rules are asked first, with default arguments filled in."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from memoryhub.approvals import requests, verdicts
from memoryhub.approvals.matching.rules import RESERVED, Call
from memoryhub.approvals.models import Approval, Decision, Effect
from memoryhub.approvals.requests import FollowUpJob
from memoryhub.core.errors import Conflict, Forbidden, NotFound, Recorded
from memoryhub.core.transactions import one_transaction, writing
from memoryhub.memory import facts
from memoryhub.memory.write import Outcome
from memoryhub.owners.models import Role
from memoryhub.owners.scope import Actor, Can, Scope
from memoryhub.tools.base import Tool, ToolContext
from memoryhub.tools.memory import TOOLS

PENDING = "This needs a person's approval, and is carried out when they give it. Do not call it again."
PENDING_READ = "This needs a person's approval. Once they have answered, call again with the same arguments."
DENIALS: dict[str, str] = {
    Approval.By.RULE: "A rule denied this call.",
    Approval.By.PERSON: "A person denied this call.",
}
BY_STRICTNESS = (Effect.ALLOW, Effect.ASK, Effect.DENY)


class Denied(Forbidden, Recorded):
    pass


class _VerdictChanged(Exception):
    """The rules changed after a tool ran and before its verdict was recorded. The call is rolled back."""


@dataclass(frozen=True)
class GatedCall:
    """A tool call as it is put to the rules."""

    scope: Scope
    call: Call
    default: Effect
    needs_person: bool

    def consult(self) -> verdicts.Verdict:
        return verdicts.consult(self.scope, self.call, default=self.default, needs_person=self.needs_person)

    def request(self, *, call_id: str = "", follow_up: FollowUpJob | None = None) -> Approval:
        return requests.request(
            self.scope,
            self.call,
            call_id=call_id,
            default=self.default,
            needs_person=self.needs_person,
            follow_up=follow_up,
        )


def _as_strictest_agent(context: ToolContext, call: Call) -> Call:
    """Name the call after whichever of its agents has the strictest verdict, so that delegating evades no rule."""
    if set(context.parent_agents) <= {context.agent}:
        return call

    def strictness(agent: str) -> int:
        verdict = verdicts.consult(context.scope, replace(call, agent=agent), default=Effect.ALLOW)
        return BY_STRICTNESS.index(verdict.effect)

    return replace(call, agent=max((context.agent, *context.parent_agents), key=strictness))


def gated(tool: Tool, context: ToolContext, given: dict[str, Any]) -> GatedCall:
    """Work out what the rules are asked about a call of this tool. Nothing is stored."""
    arguments = tool.parse(given)
    consent = tool.consent(context, arguments)
    judged_arguments = consent.arguments or arguments.model_dump(mode="json")
    call = Call(consent.action or tool.name, judged_arguments, context.session, context.agent)
    default = Effect.ASK if consent.asks else Effect.ALLOW
    return GatedCall(context.scope, _as_strictest_agent(context, call), default, consent.needs_person)


def ask(
    tool: Tool, context: ToolContext, given: dict[str, Any], *, call_id: str, follow_up: FollowUpJob
) -> Approval:
    """Return the call's approval, decided or pending. Commit it before `perform`, which may run models."""
    earlier = requests.for_call(context.scope, context.session, call_id)
    return earlier or gated(tool, context, given).request(call_id=call_id, follow_up=follow_up)


def perform(tool: Tool, context: ToolContext, approval: Approval) -> object:
    """Run a call whose approval has been decided."""
    if approval.decision != Decision.ALLOW:
        raise _denial(approval)
    if approval.needs_person or approval.is_reserved:
        context = _on_behalf_of(_approver(approval), context)
    if approval.erased:
        raise Forbidden("This call's arguments have been erased, so it was not carried out.")
    result = tool.run(context, tool.parse(approval.final_arguments))
    _blank_if_refused(tool, approval, result)
    return result


def _approver(approval: Approval) -> Actor:
    if approval.decided_by == Approval.By.PERSON:
        return Actor.parse(approval.decider)
    return Actor("rule", approval.rule_id or "")


def _denial(approval: Approval) -> Denied:
    sentence = DENIALS.get(approval.decided_by, "This call was denied.")
    return Denied(f"{sentence} {approval.message}".strip())


def _on_behalf_of(approver: Actor, context: ToolContext) -> ToolContext:
    """What an agent may not do itself is done in the name of whoever allowed it."""
    return replace(context, scope=replace(context.scope, actor=approver, role=Role.REVIEWER))


def _blank_if_refused(tool: Tool, approval: Approval, result: object) -> None:
    """A write that a tombstone refused is recorded without its text."""
    if tool.name in TOOLS and isinstance(result, dict) and result.get("outcome") == Outcome.REFUSED:
        with writing():
            Approval.objects.filter(pk=approval.pk).update(arguments={}, edited_arguments=None, erased=True)


def call(
    scope: Scope, name: str, given: dict[str, Any], *, session: str = "", message_id: str = ""
) -> object:
    """Call a memory tool for an agent that runs elsewhere, and so cannot be parked."""
    if name not in TOOLS:
        raise NotFound(f"No such tool. The tools are {', '.join(TOOLS)}.")
    scope.require(Can.WRITE)
    tool = TOOLS[name]
    source = facts.source_from(scope, session=session, message_id=message_id)
    for _ in range(verdicts.ATTEMPTS):
        # A model is behind every tool call, so the call has an agent's rights, whatever the token's role.
        context = ToolContext(
            replace(scope, role=Role.AGENT),
            source.session,
            scope.actor.name,
            message_id=source.message_id,
        )
        with suppress(_VerdictChanged):
            with one_transaction():
                approval, result = _attempt(tool, context, given)
            if approval.decision == Decision.DENY:
                raise _denial(approval)
            if approval.decision == Decision.PENDING:
                message = PENDING_READ if tool.read_only else PENDING
                return {"outcome": "pending", "approval_id": approval.id, "message": message}
            return result
    raise Conflict("The rules kept changing while the call was checked. Try again.")


def _attempt(tool: Tool, context: ToolContext, given: dict[str, Any]) -> tuple[Approval, object]:
    """The tool runs before its verdict is recorded, so that no lock is held while the local models run."""
    gated_call = gated(tool, context, given)
    expected = gated_call.consult()
    follow_up = _follow_up(tool, context) if expected.effect == Effect.ASK else None
    if expected.effect == Effect.ASK and (
        earlier := requests.uncollected(context.scope, gated_call.call, follow_up)
    ):
        return earlier, _collect(tool, context, earlier)

    reserved = gated_call.call.action in RESERVED
    result = None
    if expected.allowed:
        if reserved:
            context = _on_behalf_of(Actor("rule", expected.rule_id or ""), context)
        result = tool.run(context, tool.parse(gated_call.call.arguments))

    approval = gated_call.request(follow_up=follow_up)
    waits = approval.decision == Decision.PENDING
    if expected.allowed != (approval.decision == Decision.ALLOW) or (waits and expected.effect != Effect.ASK):
        raise _VerdictChanged
    if reserved and approval.rule_id != expected.rule_id:
        raise _VerdictChanged
    _blank_if_refused(tool, approval, result)
    return approval, result


def _follow_up(tool: Tool, context: ToolContext) -> FollowUpJob | None:
    """A job could not deliver what a read finds, so the agent comes back for that."""
    if tool.read_only:
        return None
    if context.scope.metadata:
        return FollowUpJob("tools.finish", {"tool": tool.name, "metadata": context.scope.metadata})
    return FollowUpJob("tools.finish", {"tool": tool.name})


def _collect(tool: Tool, context: ToolContext, earlier: Approval) -> object:
    """The agent has repeated a call that had to wait. A person's decision on it serves once."""
    if earlier.decision == Decision.PENDING:
        return None
    result = perform(tool, context, earlier) if earlier.decision == Decision.ALLOW else None
    if not requests.mark_collected(earlier):
        raise _VerdictChanged
    return result
