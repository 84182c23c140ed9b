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
from memoryhub.memory.write import Outcome
from memoryhub.owners.models import Role
from memoryhub.owners.scope import Actor, Can, Scope
from memoryhub.tools.base import Tool, ToolContext
from memoryhub.tools.memory import TOOLS

PENDING = "This needs a person's approval, and is carried out when they give it. Do not call it again."
PENDING_READ = "This needs a person's approval. Once they have answered, call again with the same arguments."


class Denied(Forbidden, Recorded):
    pass


class _Overtaken(Exception):
    """The verdict that a call went by no longer stands. Rolls the call back."""


@dataclass(frozen=True)
class _Question:
    """A call as it is put to the rules."""

    scope: Scope
    call: Call
    default: Effect
    needs_person: bool

    def consult(self) -> verdicts.Verdict:
        return verdicts.consult(self.scope, self.call, default=self.default, needs_person=self.needs_person)

    def request(self, *, call_id: str = "", then: FollowUpJob | None = None) -> Approval:
        terms: dict[str, Any] = {"default": self.default, "needs_person": self.needs_person}
        return requests.request(self.scope, self.call, call_id=call_id, then=then, **terms)


def _strictest(context: ToolContext, call: Call, action: str) -> Call:
    """The call in the name of whichever of its agents the rules hold tightest, so that delegating evades none."""
    if set(context.above) <= {context.agent}:
        return call

    def strictness(agent: str) -> int:
        calls = (replace(call, agent=agent, action=name) for name in {call.action, action or call.action})
        effects = (verdicts.consult(context.scope, each, default=Effect.ALLOW).effect for each in calls)
        return max(map([Effect.ALLOW, Effect.ASK, Effect.DENY].index, effects))

    return replace(call, agent=max((context.agent, *context.above), key=strictness))


def _question(tool: Tool, context: ToolContext, given: dict[str, Any]) -> _Question:
    arguments = tool.parse(given)
    consent = tool.consent(context, arguments)
    call = Call(
        tool.name, consent.arguments or arguments.model_dump(mode="json"), context.session, context.agent
    )
    call = _strictest(context, call, consent.action)
    needs_person = consent.needs_person
    if consent.action:
        # A rule on the tool's name can deny or ask, but only one on the reserved action can allow.
        by_name = verdicts.consult(context.scope, call, default=Effect.ALLOW).effect
        call = call if by_name == Effect.DENY else replace(call, action=consent.action)
        needs_person |= by_name == Effect.ASK
    return _Question(context.scope, call, Effect.ASK if consent.asks else Effect.ALLOW, needs_person)


def ask(
    tool: Tool, context: ToolContext, given: dict[str, Any], *, call_id: str, then: FollowUpJob
) -> Approval:
    """The call's approval, decided or pending. Commit it before `perform`, which may run models."""
    earlier = requests.for_call(context.scope, context.session, call_id)
    return earlier or _question(tool, context, given).request(call_id=call_id, then=then)


def perform(tool: Tool, context: ToolContext, approval: Approval) -> Any:
    """Run a call whose approval has been decided."""
    if approval.decision != Decision.ALLOW:
        raise _denial(approval)
    if approval.needs_person or approval.is_reserved:
        by_person = approval.decided_by == Approval.By.PERSON
        context = _for(
            Actor.parse(approval.decider) if by_person else Actor("rule", approval.rule_id or ""), context
        )
    if approval.erased:
        raise Forbidden("This call's arguments have been erased, so it was not carried out.")
    result = tool.run(context, tool.parse(approval.final_arguments))
    _blank_if_refused(tool, approval, result)
    return result


def _denial(approval: Approval) -> Denied:
    who = {Approval.By.RULE: "A rule", Approval.By.PERSON: "A person"}.get(Approval.By(approval.decided_by))
    return Denied(
        f"{f'{who} denied this call.' if who else 'This call was denied.'} {approval.message}".strip()
    )


def _for(allower: Actor, context: ToolContext) -> ToolContext:
    """What an agent may not do itself is done in the name of whoever allowed it."""
    return replace(context, scope=Scope(allower, context.scope.owner, Role.REVIEWER))


def _blank_if_refused(tool: Tool, approval: Approval, result: Any) -> None:
    if tool.name in TOOLS and isinstance(result, dict) and result["outcome"] == Outcome.REFUSED:
        with writing():  # A refused write is recorded without its text.
            Approval.objects.filter(pk=approval.pk).update(arguments={}, edited_arguments=None, erased=True)


def call(scope: Scope, name: str, given: dict[str, Any], *, session: str = "") -> Any:
    """A memory tool, for an agent that runs elsewhere and cannot be parked."""
    if name not in TOOLS:
        raise NotFound(f"No such tool. The tools are {', '.join(TOOLS)}.")
    scope.require(Can.WRITE)
    for _ in range(verdicts.ATTEMPTS):
        # A model is behind every tool call, whatever the token could do.
        context = ToolContext(Scope(scope.actor, scope.owner, Role.AGENT), session, scope.actor.name)
        with suppress(_Overtaken):
            with one_transaction():
                approval, result = _attempt(TOOLS[name], context, given)
            if approval.decision == Decision.DENY:
                raise _denial(approval)
            if approval.decision == Decision.PENDING:
                message = PENDING_READ if TOOLS[name].read_only else PENDING
                return {"outcome": "pending", "approval_id": approval.id, "message": message}
            return result
    raise Conflict("The rules kept changing while the call was checked. Try again.")


def _attempt(tool: Tool, context: ToolContext, given: dict[str, Any]) -> tuple[Approval, Any]:
    """The tool runs before its verdict is recorded, so that its models hold no lock."""
    question = _question(tool, context, given)
    expected, result = question.consult(), None
    if expected.effect == Effect.ASK and (earlier := requests.unanswered(context.scope, question.call)):
        if earlier.decision == Decision.PENDING:
            return earlier, None
        if earlier.decision == Decision.ALLOW:
            result = perform(tool, context, earlier)
        if not requests.hand_over(earlier):
            raise _Overtaken
        return earlier, result
    reserved = question.call.action in RESERVED
    if expected.allowed:
        allowed = _for(Actor("rule", expected.rule_id or ""), context) if reserved else context
        result = tool.run(allowed, tool.parse(question.call.arguments))
    # A job could not deliver what a read finds, so the agent comes back for it.
    approval = question.request(
        then=None if tool.read_only else FollowUpJob("tools.finish", {"tool": tool.name})
    )
    if expected.allowed != (approval.decision == Decision.ALLOW) or (
        reserved and approval.rule_id != expected.rule_id
    ):
        raise _Overtaken
    _blank_if_refused(tool, approval, result)
    return approval, result
