"""A transcript as the model sees it: sifted, with each call beside its result, and cut to a window."""

import math
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from django.db.models import Q

from memoryhub.harness.text import as_text, cut, tokens
from memoryhub.llm import Usage
from memoryhub.memory import shared
from memoryhub.memory.forgetting.messages import MessageSieve
from memoryhub.memory.forgetting.sieve import ERASED, Sieve
from memoryhub.memory.models import Message
from memoryhub.owners.scope import Scope
from memoryhub.tools import titles

if TYPE_CHECKING:
    from pydantic_ai.messages import ModelMessage

MAX_RESULT_LENGTH = 40_000
# A result this short is smaller than the note that would replace it.
NEVER_COLLAPSED = 200
NO_RESULT = "Error: the run ended before this call had a result. It may or may not have taken effect."


def _trimmed(value: object) -> object:
    """Cut each long text in a call's arguments, so that one big write does not fill every later request."""
    if isinstance(value, dict):
        return {key: _trimmed(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_trimmed, value))
    if isinstance(value, str):
        return cut(value, MAX_RESULT_LENGTH)
    return value


@dataclass(frozen=True)
class Window:
    """The part of a transcript that the model sees: after one message, with results collapsed up to another."""

    after: int = 0
    collapsed_to: int = 0


@dataclass(frozen=True)
class Rendered:
    """Messages in the form that the model takes, with their size in tokens."""

    messages: list["ModelMessage"]
    size: int


@dataclass
class Group:
    """One message with the results of its calls. A window never separates them."""

    number: int
    role: str
    text: str
    calls: list[dict[str, Any]]
    results: dict[str, str] = field(default_factory=dict)
    _rendered: dict[bool, Rendered] = field(default_factory=dict)

    def add_result(self, call_id: str, text: str) -> None:
        self.results[call_id] = text
        self._rendered.clear()

    def result(self, call: dict[str, Any], *, collapsed: bool) -> str:
        text = self.results.get(call["call_id"], NO_RESULT)
        if collapsed and len(text) > NEVER_COLLAPSED:
            return f"[A result of {len(text):,} characters was left out here to save room.]"
        return text

    def rendered(self, *, collapsed: bool) -> Rendered:
        if collapsed not in self._rendered:
            self._rendered[collapsed] = self._render(collapsed)
        return self._rendered[collapsed]

    def _render(self, collapsed: bool) -> Rendered:
        from pydantic_ai import messages as wire

        if self.role != Message.Role.ASSISTANT:
            # Anyone with a token can post a "system" message, so none is sent as one.
            text = self.text if self.role == Message.Role.USER else f"[{self.role} note] {self.text}"
            return Rendered([wire.ModelRequest([wire.UserPromptPart(text)])], tokens(text))

        reply_parts: list[wire.ModelResponsePart] = []
        result_parts = []
        size = tokens(self.text)
        if self.text.strip():
            reply_parts.append(wire.TextPart(self.text))
        for call in self.calls:
            arguments = as_text(call.get("arguments") or {})
            result = self.result(call, collapsed=collapsed)
            reply_parts.append(wire.ToolCallPart(call["name"], arguments, call["call_id"]))
            result_parts.append(wire.ToolReturnPart(call["name"], result, call["call_id"]))
            size += tokens(call["name"] + arguments) + tokens(result)
        messages: list[ModelMessage] = [wire.ModelResponse(reply_parts)]
        if result_parts:
            messages.append(wire.ModelRequest(result_parts))
        return Rendered(messages, size)


def _sifted_text(message: Message, sieves: MessageSieve) -> str:
    return sieves.sieve_for(message).text(sieves.unlinked_text(message))


class History:
    """Reads and sifts each message once. Make a new one when the tombstones or these arguments change."""

    def __init__(
        self,
        scope: Scope,
        session_id: str,
        sieve: Sieve,
        *,
        after: int,
        pinned: Collection[int],
        unsifted: Collection[int],
        hidden_titles: Collection[str],
    ):
        """The `pinned` messages stay whatever the window, and the `unsifted` ones pass as the user typed them."""
        self.scope = scope
        self.sieve = sieve
        self.pinned = pinned
        self.unsifted = unsifted
        self.hidden_titles = hidden_titles
        self.window = Window(after)
        self.groups: list[Group] = []
        # Compaction adds the tokens of its summaries here, and the loop then counts them against the run.
        self.uncounted_usage = Usage()
        self._rows = Message.objects.filter(session_id=session_id).order_by("number")
        self._unread = Q(number__gt=after) | Q(number__in=pinned)
        self._last_with_calls: Group | None = None
        self._current: dict[int, Message] = {}

    def catch_up(self) -> None:
        messages = list(self._rows.filter(self._unread).defer("folded"))
        # The run may need a secret that it was given, or has just read. Earlier runs' secrets are masked.
        this_run = min(self.pinned, default=math.inf)
        sieves = MessageSieve(self.scope, self.sieve, messages, unmasked_from=this_run)
        for message in messages:
            self._unread = Q(number__gt=max(message.number, self.window.after))
            if message.erased:
                message.text = ERASED
            if message.role == Message.Role.TOOL and message.calls:
                self._add_result(message, sieves)
            elif message.calls or message.text.strip():
                self._add_group(message, sieves)

    def sifted_text(self, group: Group) -> str:
        """A group's text for a summary, which outlasts the run. So the user's current message is sifted too."""
        if group.number not in self._current:
            return group.text
        message = self._current[group.number]
        return _sifted_text(message, MessageSieve(self.scope, self.sieve, [message]))

    def _add_result(self, message: Message, sieves: MessageSieve) -> None:
        if self._last_with_calls:
            call = message.calls[0]
            text = titles.hide_in_result(
                self.hidden_titles, call.get("name", ""), sieves.unlinked_text(message)
            )
            text = shared.without_withdrawn(self.scope, text)
            text = sieves.sieve_for(message).text(cut(text, MAX_RESULT_LENGTH))
            self._last_with_calls.add_result(call["call_id"], text)

    def _add_group(self, message: Message, sieves: MessageSieve) -> None:
        if message.number in self.unsifted:
            self._current[message.number] = message
            text = message.text
        else:
            text = _sifted_text(message, sieves)
        calls = [
            call | {"arguments": sieves.arguments(message, self._arguments(call))} for call in message.calls
        ]
        group = Group(message.number, message.role, text, calls)
        self.groups.append(group)
        if calls:
            self._last_with_calls = group

    def _arguments(self, call: dict[str, Any]) -> object:
        return titles.hide_in_arguments(self.hidden_titles, call["name"], _trimmed(call.get("arguments")))

    def rendered(self, group: Group) -> Rendered:
        """Render a group as the window shows it."""
        return group.rendered(collapsed=group.number <= self.window.collapsed_to)

    def size_of(self, group: Group) -> int:
        return self.rendered(group).size
