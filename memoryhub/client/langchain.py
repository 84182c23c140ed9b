"""memoryhub as middleware for LangChain's `create_agent`."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any, Unpack

from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse
from langchain_core.messages import SystemMessage
from langgraph.prebuilt.tool_node import ToolCallRequest
from langgraph.runtime import Runtime

from .clients import AsyncClient, Client
from .conversation import INSTRUCTIONS, Options
from .langgraph import GraphMemory, ToolAnswer


class MemoryHubMiddleware(AgentMiddleware[Any, Any]):
    """Recalls before each request to the model, offers the memory tools, and records the turn.

    `owner` and `session` may be functions of the `Runtime`. List it last, so that nothing alters an approved call.
    """

    def __init__(self, client: Client | AsyncClient | None = None, **options: Unpack[Options]) -> None:
        super().__init__()
        self.graph_memory = GraphMemory(client, **options)

    def _with_memory(self, request: ModelRequest[Any]) -> ModelRequest[Any]:
        messages: list[Any] = self.graph_memory.recall(request.messages)
        taken = {getattr(tool, "name", None) for tool in request.tools}
        tools = [tool for tool in self.graph_memory.tools() if tool.name not in taken]
        if not tools:
            return request.override(messages=messages)
        return request.override(
            messages=messages,
            tools=[*request.tools, *tools],
            system_message=_instructed(request.system_message),
        )

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ModelResponse[Any]:
        return handler(self._with_memory(request))

    async def awrap_model_call(
        self,
        request: ModelRequest[Any],
        handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]],
    ) -> ModelResponse[Any]:
        return await handler(await asyncio.to_thread(self._with_memory, request))

    def wrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], ToolAnswer]
    ) -> ToolAnswer:
        return self.graph_memory.wrap_tool_call(request, handler)

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[ToolAnswer]]
    ) -> ToolAnswer:
        return await self.graph_memory.awrap_tool_call(request, handler)

    def after_agent(self, state: Any, runtime: Runtime[Any]) -> None:
        self.graph_memory.record(state)

    async def aafter_agent(self, state: Any, runtime: Runtime[Any]) -> None:
        await asyncio.to_thread(self.graph_memory.record, state)


def _instructed(system: SystemMessage | None) -> SystemMessage:
    if system is None:
        return SystemMessage(INSTRUCTIONS)
    if isinstance(system.content, str):
        return system.model_copy(update={"content": f"{system.content}\n\n{INSTRUCTIONS}"})
    return system.model_copy(update={"content": [*system.content, {"type": "text", "text": INSTRUCTIONS}]})
