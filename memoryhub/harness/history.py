"""A transcript as the model sees it: sifted, with each call beside its result, and cut to a window."""

import math
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from django.db.models import Q

from memoryhub.harness.models import Run, StepRecord
from memoryhub.harness.records import RecordReader, sifted_text
from memoryhub.harness.text import as_text, cut, tokens
from memoryhub.llm import Usage
from memoryhub.memory.forgetting.messages import MessageSieve
from memoryhub.memory.forgetting.sieve import ERASED, Sieve
from memoryhub.memory.forgetting.titles import emptied_titles
from memoryhub.memory.models import Message
from memoryhub.owners.scope import Scope
from memoryhub.tools import titles

if TYPE_CHECKING:
    from pydantic_ai.messages import ModelResponse, ToolReturnPart

MAX_RESULT_LENGTH = 40_000
# A result this short is smaller than the note that would replace it.
NEVER_COLLAPSED = 200
NO_RESULT = "Error: the run ended before this call had a result. It may or may not have taken effect."
NO_WORDS = "(Nothing to add.)"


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
    """A reply and the results of its calls in the form that the model takes, with their size in tokens."""

    response: "ModelResponse"
    results: list["ToolReturnPart"]
    size: int


@dataclass
class Group:
    """One message with the results of its calls. A window never separates them."""

    number: int
    role: str
    text: str
    calls: list[dict[str, Any]]
    results: dict[str, str] = field(default_factory=dict)
    # These are the texts that providers had added before this reply, by key.
    briefings: dict[str, str] = field(default_factory=dict)
    # This is the reply as the model gave it. It is None if its reasoning may not be sent again.
    original: "ModelResponse | None" = None
    _rendered: dict[bool, Rendered] = field(default_factory=dict)

    def add_result(self, call_id: str, text: str) -> None:
        self.results[call_id] = text
        self._rendered.clear()

    def result(self, call: dict[str, Any], *, collapsed: bool) -> str:
        text = self.results.get(call["call_id"], NO_RESULT)
        if collapsed and len(text) > NEVER_COLLAPSED:
            return f"[A result of {len(text):,} characters was left out here to save room.]"
        return text

    @property
    def is_reply(self) -> bool:
        return self.role == Message.Role.ASSISTANT

    @property
    def said(self) -> str:
        """The text of a message that is no reply. Anyone with a token can post a "system" one, so it is only a note."""
        return self.text if self.role == Message.Role.USER else f"[{self.role} note] {self.text}"

    def size(self, *, collapsed: bool) -> int:
        return self.rendered(collapsed=collapsed).size if self.is_reply else tokens(self.said)

    def rendered(self, *, collapsed: bool) -> Rendered:
        if collapsed not in self._rendered:
            self._rendered[collapsed] = self._render(collapsed)
        return self._rendered[collapsed]

    def _render(self, collapsed: bool) -> Rendered:
        from pydantic_ai import messages as wire

        from memoryhub.llm import replies

        calls = []
        results = []
        size = tokens(self.text)
        for call in self.calls:
            arguments = as_text(call.get("arguments") or {})
            result = self.result(call, collapsed=collapsed)
            calls.append(wire.ToolCallPart(call["name"], arguments, call["call_id"]))
            results.append(wire.ToolReturnPart(call["name"], result, call["call_id"]))
            size += tokens(call["name"] + arguments) + tokens(result)
        if self.original:
            response = replies.with_calls(self.original, calls)
            size += tokens(replies.reasoning(response))
        elif self.text.strip():
            response = wire.ModelResponse([wire.TextPart(self.text), *calls])
        elif calls:
            response = wire.ModelResponse(calls)
        else:
            response = wire.ModelResponse([wire.TextPart(NO_WORDS)])
        return Rendered(response, results, size)


class History:
    """Reads and sifts each message once. Make a new one when the tombstones or these arguments change."""

    def __init__(self, scope: Scope, run: Run, sieve: Sieve, *, after: int, tombstones_changed: int):
        self.scope = scope
        self.sieve = sieve
        # The pinned messages stay whatever the window, and the unsifted ones pass as the user typed them.
        self.pinned = {run.number or 0, *run.current}
        self.unsifted = run.current
        self.hidden_titles = emptied_titles(scope) if sieve else ()
        self.window = Window(after)
        self.groups: list[Group] = []
        # Compaction adds the tokens of its summaries here, and the loop then counts them against the run.
        self.uncounted_usage = Usage()
        self._rows = Message.objects.filter(session_id=run.hosted.session_id).order_by("number")
        self._unread = Q(number__gt=after) | Q(number__in=self.pinned)
        self._last_with_calls: Group | None = None
        self._current: dict[int, Message] = {}
        self.records = RecordReader(scope, sieve, tombstones_changed)

    def catch_up(self) -> None:
        messages = list(self._rows.filter(self._unread).defer("folded"))
        # The run may need a secret that it was given, or has just read. Earlier runs' secrets are masked.
        this_run = min(self.pinned, default=math.inf)
        sieves = MessageSieve(self.scope, self.sieve, messages, unmasked_from=this_run)
        records = self.records.records_of(messages)
        for message in messages:
            self._unread = Q(number__gt=max(message.number, self.window.after))
            if message.erased:
                message.text = ERASED
            self.records.follow(message, sieves)
            if message.role == Message.Role.TOOL and message.calls:
                self._add_result(message, sieves)
            elif message.calls or message.text.strip() or message.id in records:
                self._add_group(message, sieves)
                if message.id in records:
                    self._add_record(records[message.id], message, sieves)

    def _add_record(self, record: StepRecord, message: Message, sieves: MessageSieve) -> None:
        """Give the latest group its briefings, and its original reply if the sieve has left that as it was."""
        group = self.groups[-1]
        group.briefings = {key: self.records.without_withdrawn(text) for key, text in record.briefings}
        calls = [call | {"arguments": _trimmed(call.get("arguments"))} for call in message.calls]
        if (group.text, group.calls) == (message.text, calls) and (calls or group.text.strip()):
            group.original = self.records.reply(record, message, sieves)

    def sifted_text(self, group: Group) -> str:
        """A group's text for a summary, which outlasts the run. So the user's current message is sifted too."""
        if group.number not in self._current:
            return group.text
        message = self._current[group.number]
        return sifted_text(message, MessageSieve(self.scope, self.sieve, [message]))

    def _add_result(self, message: Message, sieves: MessageSieve) -> None:
        if self._last_with_calls:
            call = message.calls[0]
            text = titles.hide_in_result(
                self.hidden_titles, call.get("name", ""), sieves.unlinked_text(message)
            )
            text = self.records.without_withdrawn(text)
            text = sieves.sieve_for(message).text(cut(text, MAX_RESULT_LENGTH))
            self._last_with_calls.add_result(call["call_id"], text)

    def _add_group(self, message: Message, sieves: MessageSieve) -> None:
        if message.number in self.unsifted:
            self._current[message.number] = message
            text = message.text
        else:
            text = sifted_text(message, sieves)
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

    def briefings(self, collapsed_to: int) -> dict[int, dict[str, str]]:
        """Return the briefings in view, by their reply's number. Of the collapsed ones, each key keeps its latest."""
        latest = {
            key: group.number
            for group in self.groups
            if group.number <= collapsed_to
            for key in group.briefings
        }
        return {
            group.number: {
                key: text for key, text in group.briefings.items() if group.number >= latest.get(key, 0)
            }
            for group in self.groups
            if group.briefings
        }

    def size(self, collapsed_to: int) -> int:
        """Return the size of the whole, if results were collapsed up to this message."""
        briefed = [text for texts in self.briefings(collapsed_to).values() for text in texts.values()]
        sizes = [group.size(collapsed=group.number <= collapsed_to) for group in self.groups]
        return sum(sizes) + sum(map(tokens, briefed))

    def size_of(self, group: Group) -> int:
        if group.number <= self.window.collapsed_to:
            return group.size(collapsed=True)
        return group.size(collapsed=False) + sum(map(tokens, group.briefings.values()))
