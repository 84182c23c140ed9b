"""memoryhub as a capability of a pydantic-ai agent."""

import asyncio
from copy import copy
from dataclasses import replace
from typing import Any, Unpack

from pydantic import ValidationError
from pydantic_ai import AgentRunResult, FunctionToolset, RunContext, Tool, ToolDefinition
from pydantic_ai import messages as wire
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.exceptions import SkipToolExecution
from pydantic_ai.models import ModelRequestContext

from . import rewriting, shapes, types
from .clients import AsyncClient, Client
from .conversation import INSTRUCTIONS, Conversation, Format, Memory, Options
from .shapes import Said

# This key of a tool's metadata marks the server's own tools, which it puts to the rules itself.
OURS = "memoryhub"


def _text(content: Any) -> str:
    """A user's content, with a note in place of each image or file."""
    texts = []
    for item in [content] if isinstance(content, str) else content:
        if isinstance(item, str):
            texts.append(item)
        elif isinstance(item, wire.TextContent):
            texts.append(item.content)
        elif isinstance(item, wire.BinaryContent):
            texts.append("[image]" if item.is_image else "[file]")
        elif not isinstance(item, wire.CachePoint):
            texts.append(shapes.note_for(item.kind))
    return "\n".join(texts)


def _read(message: wire.ModelMessage) -> list[Said]:
    if isinstance(message, wire.ModelResponse):
        calls = [
            shapes.tool_call(call.tool_call_id, call.tool_name, call.args) for call in message.tool_calls
        ]
        return [Said("assistant", message.text or "", calls)]
    said = []
    for part in message.parts:
        if isinstance(part, wire.UserPromptPart):
            said.append(Said("user", _text(part.content)))
        elif isinstance(part, wire.ToolReturnPart):
            said.append(shapes.tool_result(part.tool_call_id, part.tool_name, part.model_response_str()))
        elif isinstance(part, wire.RetryPromptPart) and part.tool_name:
            said.append(shapes.tool_result(part.tool_call_id, part.tool_name, part.model_response()))
    return said


def _with_parts(message: wire.ModelMessage, parts: list[Any]) -> wire.ModelMessage:
    changed = copy(message)
    changed.parts = parts
    return changed


def _rewrite(message: wire.ModelMessage, swap: rewriting.Replace) -> wire.ModelMessage:
    parts: list[Any] = []
    for part in message.parts:
        if isinstance(part, wire.ToolCallPart):
            part = replace(part, args=rewriting.in_arguments(part.args, swap))
        elif isinstance(part, wire.UserPromptPart | wire.TextPart | wire.ToolReturnPart):
            part = replace(part, content=rewriting.in_json(part.content, swap))
        elif isinstance(part, wire.ThinkingPart) and not part.signature:
            part = replace(part, content=swap(part.content))
        parts.append(part)
    return _with_parts(message, parts)


def _with_block(message: wire.ModelMessage, block: str) -> wire.ModelMessage:
    parts: list[Any] = list(message.parts)
    at = max(at for at, part in enumerate(parts) if isinstance(part, wire.UserPromptPart))
    content = parts[at].content
    content = rewriting.joined(block, content) if isinstance(content, str) else [block, *content]
    parts[at] = replace(parts[at], content=content)
    return _with_parts(message, parts)


MESSAGES = Format(_read, _rewrite, _with_block)


def _instructed(request: ModelRequestContext) -> ModelRequestContext:
    """Join our instructions to the agent's. Each part is a system message, and strict chat templates take only one."""
    parameters = request.model_request_parameters
    parts = list(parameters.instruction_parts or ())
    first, *later = request.messages
    opening = first.parts[0] if first.parts else None
    if parts:
        parts[0] = replace(parts[0], content=f"{parts[0].content}\n\n{INSTRUCTIONS}")
    elif isinstance(opening, wire.SystemPromptPart):
        opening = replace(opening, content=f"{opening.content}\n\n{INSTRUCTIONS}")
        return replace(request, messages=[_with_parts(first, [opening, *first.parts[1:]]), *later])
    else:
        parts = [wire.InstructionPart(INSTRUCTIONS)]
    return replace(request, model_request_parameters=replace(parameters, instruction_parts=parts))


class MemoryHub(AbstractCapability[Any]):
    """Recalls before each request to the model, offers the memory tools, and records the turn.

    `owner` and `session` may be functions of the `RunContext`. The session is otherwise its `conversation_id`.
    """

    def __init__(self, client: Client | AsyncClient | None = None, **options: Unpack[Options]) -> None:
        super().__init__()
        self.memory = Memory(client, **options)
        self._toolset: FunctionToolset[Any] | None = None

    def _conversation(self, ctx: RunContext[Any]) -> Conversation:
        return self.memory.conversation(ctx, session=ctx.conversation_id)

    def get_toolset(self) -> Any:
        return self._load_toolset

    async def _load_toolset(self, ctx: RunContext[Any]) -> FunctionToolset[Any] | None:
        if self._toolset is None and (tools := await asyncio.to_thread(self.memory.tools)):
            self._toolset = FunctionToolset([self._tool(tool) for tool in tools])
        return self._toolset

    def _tool(self, tool: types.Tool) -> Tool[Any]:
        def call(ctx: RunContext[Any], /, **arguments: Any) -> str:
            return self._conversation(ctx).call_tool(tool.name, arguments)

        return Tool.from_schema(
            call, tool.name, tool.description, tool.parameters, takes_ctx=True, metadata={OURS: True}
        )

    async def before_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        messages = await asyncio.to_thread(
            self._conversation(ctx).recall_as, MESSAGES, request_context.messages
        )
        request = replace(request_context, messages=messages)
        return _instructed(request) if self._toolset else request

    async def after_run(self, ctx: RunContext[Any], *, result: AgentRunResult[Any]) -> AgentRunResult[Any]:
        await asyncio.to_thread(self._conversation(ctx).record_as, MESSAGES, result.all_messages())
        return result

    async def before_tool_execute(
        self, ctx: RunContext[Any], *, call: wire.ToolCallPart, tool_def: ToolDefinition, args: dict[str, Any]
    ) -> dict[str, Any]:
        if not self.memory.approvals or (tool_def.metadata or {}).get(OURS):
            return args
        # The rules get the arguments as the model gave them, which is also the form that a person edits.
        given = call.args_as_dict()
        permit = await self._conversation(ctx).apermit(call.tool_name, given, tool_def.parameters_json_schema)
        if permit.denial:
            raise SkipToolExecution(permit.denial)
        if permit.edited_arguments is None:
            return args
        assert ctx.tool_manager and ctx.tool_manager.tools
        validator = ctx.tool_manager.tools[call.tool_name].args_validator
        try:
            return dict(validator.validate_python(permit.edited_arguments, context=ctx.validation_context))
        except ValidationError as error:
            raise SkipToolExecution(f"A person edited this call, and it could not run. {error}") from None
