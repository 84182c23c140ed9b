"""What would become of a call. It takes the path of a real one, up to the point where that would be stored."""

from dataclasses import dataclass, replace

from memoryhub.approvals import verdicts
from memoryhub.approvals.matching.rules import DELETE_TOPIC, FACT_ACTIONS, FACT_WRITE, TOOL_OF_ACTION, Call
from memoryhub.approvals.models import Effect
from memoryhub.approvals.verdicts import Verdict
from memoryhub.core.errors import Forbidden, HubError
from memoryhub.harness import agents, sources
from memoryhub.harness.calling import REPEAT
from memoryhub.harness.contract import Turn
from memoryhub.harness.models import HostedSession, Run
from memoryhub.harness.providers import file_access, file_memory, modes, sub_agents, todos, topic_memory
from memoryhub.harness.sources import functions
from memoryhub.harness.steps import Step
from memoryhub.owners.models import Role
from memoryhub.owners.scope import Can, Scope
from memoryhub.tools import gate, memory
from memoryhub.tools.base import Tool, ask_by_default

BUILT_IN = {
    tool.name: tool
    for provider in (topic_memory, file_memory, file_access, modes, todos, sub_agents)
    for tool in provider.TOOLS
}
ACTION_OF_TOOL = {tool: action for action, tool in TOOL_OF_ACTION.items()}


@dataclass(frozen=True)
class DryRun:
    # This is the call as the rules see it: with default arguments filled in, and perhaps as a reserved action.
    call: Call
    verdict: Verdict
    needs_person: bool = False
    # The real call would end with this error before any rule is asked.
    problem: str = ""


def dry_run(scope: Scope, call: Call) -> DryRun:
    scope.require(Can.READ)
    verdicts.valid_name(call.action, "action", required=True)
    verdicts.valid_arguments(call.arguments)
    if call.action in FACT_ACTIONS:
        return _on_memory(
            scope, replace(call, arguments={"topic": "", "text": "", "role": "agent"} | call.arguments)
        )
    tried = _at_the_gate(scope, call)
    if call.action == "write_memory" and tried.verdict.allowed and not tried.problem:
        topic, text = (tried.call.arguments[name] for name in ("topic", "memory"))
        written = replace(call, action=FACT_WRITE, arguments={"topic": topic, "text": text, "role": "agent"})
        on_write = _on_memory(scope, written)
        return tried if on_write.verdict.allowed else on_write
    return tried


def _on_memory(scope: Scope, call: Call) -> DryRun:
    return DryRun(call, verdicts.consult(scope, call, default=Effect.ALLOW))


def _at_the_gate(scope: Scope, call: Call) -> DryRun:
    turn = _hosted_turn(scope, call)
    tool = _tool_for(call)
    if tool is None:
        # This is what `POST /approvals` asks, or a run for a tool that only a worker can describe.
        if turn:
            call = replace(call, session=turn.session, agent=turn.agent)
        return _consult(gate.GatedCall(scope, call, Effect.ASK, needs_person=call.action == REPEAT))

    if turn:
        try:
            turn.require_permitted(tool)
        except Forbidden as refusal:
            return DryRun(call, Verdict(Effect.DENY), problem=str(refusal))
    try:
        return _consult(gate.gated(tool, turn or _imagined_turn(scope, call), call.arguments))
    except HubError as error:
        return replace(_consult(_as_given(scope, tool, call)), problem=str(error))


def _consult(gated: gate.GatedCall) -> DryRun:
    return DryRun(gated.call, gated.consult(), gated.needs_person)


def _as_given(scope: Scope, tool: Tool, call: Call) -> gate.GatedCall:
    """The tool refuses these arguments, but what the rules say of them is still worth knowing."""
    action = ACTION_OF_TOOL.get(tool.name, tool.name)
    asks = tool.name in ACTION_OF_TOOL or tool.consent is ask_by_default
    default = Effect.ASK if asks else Effect.ALLOW
    return gate.GatedCall(scope, replace(call, action=action), default, needs_person=tool is modes.ask_user)


def _tool_for(call: Call) -> Tool | None:
    """Every agent can call the memory tools. The other names mean our tools only to a hosted agent."""
    name = TOOL_OF_ACTION[DELETE_TOPIC] if call.action == DELETE_TOPIC else call.action
    if name in memory.TOOLS:
        return BUILT_IN[name]
    if call.agent and agents.find(call.agent) is None:
        return None
    python_tools = {
        tool.name: tool for source in sources.configured().values() for tool in functions.tools(source)
    }
    return BUILT_IN.get(name) or python_tools.get(name)


def _hosted_turn(scope: Scope, call: Call) -> Turn | None:
    """If the call names a hosted session, that session's mode and agents count."""
    hosted = scope.rows(HostedSession).filter(session__key=call.session).first()
    if hosted is None or call.agent not in ("", hosted.agent):
        return None
    definition = agents.find(hosted.agent)
    if definition is None:
        return None
    return Step(Run(owner=scope.owner, hosted=hosted), definition).turn


def _imagined_turn(scope: Scope, call: Call) -> Turn:
    """Imagine a new session of the call's agent. Nothing in it is saved."""
    definition = agents.find(call.agent) or agents.named(agents.BUILT_IN)
    hosted = HostedSession(owner=scope.owner, agent=definition.name, mode=definition.modes[0]["name"])
    return Turn(
        Scope(scope.actor, scope.owner, Role.AGENT),
        session=call.session,
        agent=call.agent,
        run=Run(owner=scope.owner, hosted=hosted),
        definition=definition,
        top_definition=definition,
    )
