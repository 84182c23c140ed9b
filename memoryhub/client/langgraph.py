"""memoryhub for a LangGraph graph whose nodes you write yourself. `create_agent` takes `langchain.py` instead."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any, TypeAlias, Unpack

from langchain_core.messages import AIMessage, BaseMessage, SystemMessage, ToolMessage, convert_to_messages
from langchain_core.tools import BaseTool, StructuredTool
from langchain_core.utils.function_calling import convert_to_openai_function
from langgraph.config import get_config
from langgraph.prebuilt.tool_node import ToolCallRequest, ToolRuntime
from langgraph.runtime import get_runtime
from langgraph.types import Command

from . import rewriting, shapes, types
from .clients import AsyncClient, Client
from .conversation import Conversation, Format, Memory, Options, Permit
from .shapes import Said

ToolAnswer: TypeAlias = ToolMessage | Command[Any]


def _read(message: BaseMessage) -> list[Said]:
    if isinstance(message, ToolMessage):
        return [shapes.tool_result(message.tool_call_id, message.name or "", message.content)]
    if isinstance(message, AIMessage):
        calls = [
            shapes.tool_call(call["id"] or "", call["name"], call["args"]) for call in message.tool_calls
        ]
        return [Said("assistant", str(message.text), calls)]
    text = shapes.text_of(message.content_blocks)
    if isinstance(message, SystemMessage) or getattr(message, "role", "user") != "user":
        return [Said("system", text)]
    if message.additional_kwargs.get("lc_source") == "summarization":
        # LangChain sends its summary in the user's name, and no fact may be learned from it.
        return [Said("assistant", text)]
    return [Said("user", text)]


def _rewrite(message: BaseMessage, replace: rewriting.Replace) -> BaseMessage:
    changes = {"content": rewriting.in_content(message.content, replace)}
    if isinstance(message, AIMessage):
        changes["tool_calls"] = rewriting.in_content(message.tool_calls, replace)
        if reasoning := message.additional_kwargs.get("reasoning_content"):
            sifted = {"reasoning_content": rewriting.in_json(reasoning, replace)}
            changes["additional_kwargs"] = message.additional_kwargs | sifted
    return message.model_copy(update=changes)


def _with_block(message: BaseMessage, block: str) -> BaseMessage:
    return message.model_copy(update={"content": rewriting.with_block(message.content, block)})


MESSAGES = Format(_read, _rewrite, _with_block)


class GraphMemory:
    """Use it inside a graph's nodes. `owner` and `session` may be functions of the graph's `Runtime`."""

    def __init__(self, client: Client | AsyncClient | None = None, **options: Unpack[Options]) -> None:
        self.memory = Memory(client, **options)
        self._tools: dict[str, BaseTool] = {}

    def conversation(self, messages: Sequence[BaseMessage]) -> Conversation:
        """The session is the graph's thread. Without a thread, the user's last message names the turn."""
        thread = get_config().get("configurable", {}).get("thread_id")
        asked = next((message.id for message in reversed(messages) if message.type == "human"), None)
        session = None if thread is None else str(thread)
        return self.memory.conversation(get_runtime(), session=session, run=asked or "")

    def recall(self, messages: Sequence[Any]) -> list[BaseMessage]:
        """The messages as the model should get them. Do not put them back into the state."""
        given = convert_to_messages(messages)
        return self.conversation(given).recall_as(MESSAGES, given)

    def record(self, state: Any) -> None:
        """Store what is new in a list of messages, or in a state's `messages`. It can serve as a node."""
        messages = _messages_of(state)
        self.conversation(messages).record_as(MESSAGES, messages)

    def tools(self) -> list[BaseTool]:
        """The memory tools, for `bind_tools`. Each call finds its owner in the run."""
        if not self._tools:
            self._tools = {tool.name: self._tool(tool) for tool in self.memory.tools()}
        return list(self._tools.values())

    def _tool(self, tool: types.Tool) -> BaseTool:
        def call(runtime: ToolRuntime, **arguments: Any) -> str:
            return self.conversation(_messages_of(runtime.state)).call_tool(tool.name, arguments)

        return StructuredTool(
            name=tool.name, description=tool.description, args_schema=tool.parameters, func=call
        )

    def wrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], ToolAnswer]
    ) -> ToolAnswer:
        """For a `ToolNode`: runs the memory tools, and with `approvals` asks before any other tool runs."""
        request = self._with_memory_tool(request)
        permit = Permit()
        if asked := self._to_approve(request):
            permit = self.conversation(_messages_of(request.state)).permit(*asked)
        if permit.denial:
            return _denied(request, permit)
        return handler(_permitted(request, permit))

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[ToolAnswer]]
    ) -> ToolAnswer:
        request = await asyncio.to_thread(self._with_memory_tool, request)
        permit = Permit()
        if asked := self._to_approve(request):
            permit = await self.conversation(_messages_of(request.state)).apermit(*asked)
        if permit.denial:
            return _denied(request, permit)
        return await handler(_permitted(request, permit))

    def _with_memory_tool(self, request: ToolCallRequest) -> ToolCallRequest:
        """A node need not list the memory tools, since the server may have been down when it was built."""
        if request.tool is None:
            for tool in self.tools():
                if tool.name == request.tool_call["name"]:
                    return request.override(tool=tool)
        return request

    def _to_approve(self, request: ToolCallRequest) -> tuple[str, dict[str, Any], dict[str, Any]] | None:
        """The server puts its own tools to the rules itself."""
        name = request.tool_call["name"]
        if not self.memory.approvals or (request.tool and request.tool is self._tools.get(name)):
            return None
        schema = convert_to_openai_function(request.tool)["parameters"] if request.tool else {}
        return name, request.tool_call["args"], schema


def _denied(request: ToolCallRequest, permit: Permit) -> ToolMessage:
    call = request.tool_call
    return ToolMessage(permit.denial, name=call["name"], tool_call_id=call["id"], status="error")


def _permitted(request: ToolCallRequest, permit: Permit) -> ToolCallRequest:
    if permit.edited_arguments is None:
        return request
    return request.override(tool_call={**request.tool_call, "args": permit.edited_arguments})


def _messages_of(state: Any) -> list[BaseMessage]:
    if isinstance(state, Mapping):
        return convert_to_messages(state["messages"])
    return convert_to_messages(getattr(state, "messages", state))
