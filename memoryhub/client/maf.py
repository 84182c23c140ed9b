"""memoryhub as a context provider for Microsoft Agent Framework (`pip install agent-framework-core`)."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from copy import copy
from typing import Any

from agent_framework import (
    AgentSession,
    ChatContext,
    ChatMiddleware,
    ChatMiddlewareLayer,
    Content,
    ContextProvider,
    FunctionTool,
    Message,
    SessionContext,
)

from . import rewriting, types
from .clients import AsyncClient
from .conversation import INSTRUCTIONS, Conversation, Format, Memory
from .shapes import ROLES, Said, note_for


def owner_of(session: AgentSession | None, key: str) -> str:
    """There is no default owner: guessing one would mix two people's memories."""
    owner = session.state.get(key) if session else None
    if owner is None or not str(owner).strip():
        raise RuntimeError(f"memoryhub needs session.state[{key!r}] to be set to the owner's key.")
    return str(owner)


def _read(message: Message) -> list[Said]:
    notes = [
        note_for(f"{content.media_type} file")
        for content in message.contents
        if content.type in ("data", "uri", "hosted_file")
    ]
    return [Said(ROLES.get(message.role, "system"), "\n".join(filter(None, [message.text, *notes])))]


def _rewrite_content(content: Content, replace: rewriting.Replace) -> Content:
    changed = copy(content)
    is_unsigned_reasoning = content.type == "text_reasoning" and not content.protected_data
    if content.type == "text" or is_unsigned_reasoning:
        changed.text = rewriting.in_json(content.text, replace)
    elif content.type == "function_call":
        changed.arguments = rewriting.in_arguments(content.arguments, replace)
    elif content.type == "function_result":
        changed.result = rewriting.in_json(content.result, replace)
        if content.items:
            changed.items = [_rewrite_content(item, replace) for item in content.items]
    return changed


def _rewrite(message: Message, replace: rewriting.Replace) -> Message:
    changed = copy(message)
    changed.contents = [_rewrite_content(content, replace) for content in message.contents]
    return changed


def _with_block(message: Message, block: str) -> Message:
    """The block joins the first text, since some clients send each content as a message of its own."""
    changed = _rewrite(message, lambda text: text)
    if first := next((content for content in changed.contents if content.type == "text"), None):
        first.text = rewriting.joined(block, first.text or "")
    else:
        changed.contents.insert(0, Content.from_text(block))
    return changed


MESSAGES = Format(_read, _rewrite, _with_block)


class _Recalling(ChatMiddleware):
    """It runs for each request, so that a fact which a tool call forgets is gone from the next."""

    def __init__(self, conversation: Conversation) -> None:
        self.conversation = conversation

    async def process(self, context: ChatContext, call_next: Callable[[], Awaitable[None]]) -> None:
        context.messages = await asyncio.to_thread(self.conversation.recall_as, MESSAGES, context.messages)
        await call_next()


class MemoryHubProvider(ContextProvider):
    """Recalls before each request to the model, offers the memory tools, and uploads the turn afterwards."""

    after_run_once_per_turn = True

    def __init__(
        self,
        client: AsyncClient | None = None,
        *,
        url: str | None = None,
        token: str | None = None,
        owner: str | None = None,
        owner_state_key: str = "owner_id",
        budget: int | None = None,
        source_id: str = "memoryhub",
        metadata: Mapping[str, str] | None = None,
        raise_errors: bool = True,
    ) -> None:
        """Without `owner`, each session names its own in `state[owner_state_key]`."""
        super().__init__(source_id)
        self.client = client or AsyncClient(url, token)
        self.owner_state_key = owner_state_key
        self.memory = Memory(
            self.client,
            owner=self._owner_of if owner is None else owner,
            budget=budget,
            metadata=metadata,
            raise_errors=raise_errors,
            timeout=self.client.timeout,
        )

    def _owner_of(self, session: AgentSession) -> str:
        return owner_of(session, self.owner_state_key)

    def _conversation(self, session: AgentSession) -> Conversation:
        return self.memory.conversation(session, session=session.session_id)

    async def before_run(
        self, *, agent: object, session: AgentSession, context: SessionContext, state: dict[str, Any]
    ) -> None:
        conversation = self._conversation(session)
        tools = await asyncio.to_thread(self.memory.tools)
        context.extend_instructions(self.source_id, INSTRUCTIONS)
        if isinstance(getattr(agent, "client", None), ChatMiddlewareLayer):
            context.extend_middleware(self.source_id, _Recalling(conversation))
        else:
            # This model client runs no middleware, so the block can only be a message of its own, made once.
            asked = "\n".join(message.text for message in context.input_messages if message.role == "user")
            if block := await asyncio.to_thread(conversation.block, asked):
                context.extend_messages(self.source_id, [Message("user", [block])])
        context.extend_tools(self.source_id, [_function(conversation, tool) for tool in tools])

    async def after_run(
        self, *, agent: object, session: AgentSession, context: SessionContext, state: dict[str, Any]
    ) -> None:
        turn = [*context.input_messages, *(context.response.messages if context.response else ())]
        spoken = [message for message in turn if message.role in ("user", "assistant")]
        await asyncio.to_thread(self._conversation(session).record_as, MESSAGES, spoken, whole=False)


class MemoryTool(FunctionTool):
    """One of the server's own tools."""


def _function(conversation: Conversation, tool: types.Tool) -> FunctionTool:
    async def call(**arguments: Any) -> str:
        return await asyncio.to_thread(conversation.call_tool, tool.name, arguments)

    return MemoryTool(name=tool.name, description=tool.description, input_model=tool.parameters, func=call)
