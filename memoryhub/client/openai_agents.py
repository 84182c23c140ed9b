"""memoryhub for the OpenAI Agents SDK: an `Agent` that remembers."""

import asyncio
import json
import uuid
import weakref
from copy import copy
from dataclasses import dataclass, field
from typing import Any, TypeVar

import agents
from agents import Agent, AgentHooks, FunctionTool, ModelResponse, RunContextWrapper, Tool, UserError
from agents.tool_context import ToolContext

from . import rewriting, types
from .conversation import INSTRUCTIONS, Conversation, Memory

__all__ = ["Memory", "MemoryAgent"]

Context = TypeVar("Context")

NOT_AN_OBJECT = "Error: the arguments are not a JSON object."
# These tools act on the program's own machine, and the SDK has no hook that could stop one of their calls.
UNGATED = (
    agents.ShellTool,
    agents.LocalShellTool,
    agents.ComputerTool,
    agents.ApplyPatchTool,
    agents.CustomTool,
)


@dataclass
class _Run:
    """What one run of the agent has said so far. The SDK gives its hooks no place to keep that."""

    id: str = field(default_factory=lambda: uuid.uuid4().hex)
    items: list[Any] = field(default_factory=list)


_runs: dict[int, _Run] = {}


def _run_of(context: RunContextWrapper[Any]) -> _Run:
    """Hooks and tools get different wrappers, but those of one run all share its `usage`."""
    key = id(context.usage)
    if key not in _runs:
        _runs[key] = _Run()
        weakref.finalize(context.usage, _runs.pop, key, None)
    return _runs[key]


def _conversation(memory: Memory, context: RunContextWrapper[Any]) -> Conversation:
    return memory.conversation(context, run=_run_of(context).id)


class _Hooks(AgentHooks[Any]):
    """Recalls and records, and passes each event on to the hooks that the agent was given."""

    def __init__(self, memory: Memory, given: AgentHooks[Any] | None) -> None:
        self.memory = memory
        self.given: AgentHooks[Any] = given.given if isinstance(given, _Hooks) else given or AgentHooks()

    async def on_llm_start(
        self,
        context: RunContextWrapper[Any],
        agent: Agent[Any],
        system_prompt: str | None,
        input_items: list[Any],
    ) -> None:
        run, items = _run_of(context), rewriting.plain(input_items)
        if any(item.get("role") == "user" for item in items):
            run.items = items
        else:
            # OpenAI keeps the conversation, so the request holds only what is new to it.
            run.items += items
        recalled = await asyncio.to_thread(_conversation(self.memory, context).recall, items)
        # The SDK copies the items for each request, so neither its session nor its result gets the block.
        # They are changed in place, since it tells by their identity what OpenAI has been sent already.
        for item, before, after in zip(input_items, items, recalled, strict=True):
            if after != before:
                item.update(after)
        await self.given.on_llm_start(context, agent, system_prompt, input_items)

    async def on_llm_end(
        self, context: RunContextWrapper[Any], agent: Agent[Any], response: ModelResponse
    ) -> None:
        _run_of(context).items += response.to_input_items()
        await self.given.on_llm_end(context, agent, response)

    async def _record(self, context: RunContextWrapper[Any]) -> None:
        await asyncio.to_thread(_conversation(self.memory, context).record, _run_of(context).items)

    async def on_end(self, context: Any, agent: Agent[Any], output: Any) -> None:
        await self._record(context)
        await self.given.on_end(context, agent, output)

    async def on_handoff(
        self, context: RunContextWrapper[Any], agent: Agent[Any], source: Agent[Any]
    ) -> None:
        await self._record(context)
        await self.given.on_handoff(context, agent, source)

    async def on_start(self, context: Any, agent: Agent[Any]) -> None:
        await self.given.on_start(context, agent)

    async def on_tool_start(self, context: RunContextWrapper[Any], agent: Agent[Any], tool: Tool) -> None:
        await self.given.on_tool_start(context, agent, tool)

    async def on_tool_end(
        self, context: RunContextWrapper[Any], agent: Agent[Any], tool: Tool, result: object
    ) -> None:
        await self.given.on_tool_end(context, agent, tool, result)


@dataclass
class MemoryAgent(Agent[Context]):
    """An agent that recalls before each request to the model, has the memory tools, and records the turn.

    The `owner` and `session` of its `memory` may be functions of the `RunContextWrapper`.
    """

    memory: Memory = field(default_factory=Memory, kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        self.hooks: AgentHooks[Context] | None = _Hooks(self.memory, self.hooks)

    async def get_system_prompt(self, run_context: RunContextWrapper[Context]) -> str | None:
        own = await super().get_system_prompt(run_context)
        return f"{own}\n\n{INSTRUCTIONS}" if own else INSTRUCTIONS

    async def get_all_tools(self, run_context: RunContextWrapper[Context]) -> list[Tool]:
        own = await super().get_all_tools(run_context)
        if self.memory.approvals:
            own = [_gated(self.memory, tool) for tool in own]
        taken = {tool.name for tool in own}
        offered = await asyncio.to_thread(self.memory.tools)
        return own + [_memory_tool(self.memory, tool) for tool in offered if tool.name not in taken]


def _arguments(text: str) -> dict[str, Any] | None:
    try:
        arguments = json.loads(text or "{}")
    except ValueError:
        return None
    return arguments if isinstance(arguments, dict) else None


def _memory_tool(memory: Memory, tool: types.Tool) -> FunctionTool:
    async def call(context: ToolContext[Any], text: str) -> str:
        arguments = _arguments(text)
        if arguments is None:
            return NOT_AN_OBJECT
        return await asyncio.to_thread(_conversation(memory, context).call_tool, tool.name, arguments)

    return FunctionTool(tool.name, tool.description, tool.parameters, call, strict_json_schema=False)


def _gated(memory: Memory, tool: Tool) -> Tool:
    """A copy of the tool that runs only once a rule or a person allows the call."""
    if isinstance(tool, UNGATED):
        raise UserError(
            f"memoryhub's approvals cover function tools and MCP tools, and {tool.name} is neither."
        )
    if not isinstance(tool, FunctionTool):
        return tool  # OpenAI runs it.
    invoke, name, schema = tool.on_invoke_tool, tool.name, tool.params_json_schema

    async def call(context: ToolContext[Any], text: str) -> Any:
        arguments = _arguments(text)
        if arguments is None:
            return NOT_AN_OBJECT
        permit = await _conversation(memory, context).apermit(name, arguments, schema)
        if permit.denial:
            return permit.denial
        if permit.edited_arguments is not None:
            text = json.dumps(permit.edited_arguments)
        return await invoke(context, text)

    gated = copy(tool)
    gated.on_invoke_tool = call
    return gated
