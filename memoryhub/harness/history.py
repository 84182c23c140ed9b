"""A transcript as the model sees it: sifted, with each call beside its result, and cut to a window."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from django.db.models import Q

from memoryhub.harness.text import as_text, cut, sifted, tokens
from memoryhub.llm import Usage
from memoryhub.memory.forgetting.sieve import ERASED, Sieve
from memoryhub.memory.models import Message
from memoryhub.tools import titles

if TYPE_CHECKING:
    from pydantic_ai.messages import ModelMessage

RESULT_SHOWN = 40_000
# A result this short is smaller than the note that would replace it.
NEVER_COLLAPSED = 200
NO_RESULT = "Error: the run ended before this call had a result. It may or may not have taken effect."


def _trimmed(value: Any) -> Any:
    """A call's arguments with each long text cut, so that one big write does not fill every later request."""
    if isinstance(value, dict):
        return {key: _trimmed(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_trimmed, value))
    return cut(value, RESULT_SHOWN) if isinstance(value, str) else value


@dataclass(frozen=True)
class Window:
    """The part of a transcript that the model sees: after one message, with results collapsed up to another."""

    after: int = 0
    collapsed_to: int = 0


@dataclass
class Group:
    """One message with the results of its calls. A window never parts them."""

    number: int
    role: str
    text: str
    calls: list[dict[str, Any]]
    results: dict[str, str] = field(default_factory=dict)
    _built: dict[bool, tuple[list["ModelMessage"], int]] = field(default_factory=dict)

    def answer(self, call_id: str, text: str) -> None:
        self.results[call_id] = text
        self._built.clear()

    def result(self, call: dict[str, Any], *, collapsed: bool) -> str:
        text = self.results.get(call["call_id"], NO_RESULT)
        if collapsed and len(text) > NEVER_COLLAPSED:
            return f"[A result of {len(text):,} characters was left out here to save room.]"
        return text

    def built(self, *, collapsed: bool) -> tuple[list["ModelMessage"], int]:
        """Its messages for the model, and their size."""
        if collapsed not in self._built:
            self._built[collapsed] = self._build(collapsed)
        return self._built[collapsed]

    def _build(self, collapsed: bool) -> tuple[list["ModelMessage"], int]:
        from pydantic_ai import messages as wire

        if self.role != Message.Role.ASSISTANT:
            # Anyone with a token can post a "system" message, so none is sent as one.
            text = self.text if self.role == Message.Role.USER else f"[{self.role} note] {self.text}"
            return [wire.ModelRequest([wire.UserPromptPart(text)])], tokens(text)
        said: list[Any] = [wire.TextPart(self.text)] if self.text.strip() else []
        returned, size = [], tokens(self.text)
        for call in self.calls:
            arguments, result = as_text(call.get("arguments") or {}), self.result(call, collapsed=collapsed)
            said.append(wire.ToolCallPart(call["name"], arguments, call["call_id"]))
            returned.append(wire.ToolReturnPart(call["name"], result, call["call_id"]))
            size += tokens(call["name"] + arguments) + tokens(result)
        return [wire.ModelResponse(said), *([wire.ModelRequest(returned)] if returned else [])], size


class History:
    """Reads and sifts each message once. Make a new one when the tombstones or these arguments change."""

    def __init__(
        self,
        session_id: str,
        sieve: Sieve,
        *,
        after: int,
        pinned: Collection[int],
        typed: Collection[int],
        emptied: Collection[str],
    ):
        """`pinned` messages stay whatever the window. `typed` ones pass as they are. `emptied` titles are hidden."""
        self.sieve, self.pinned, self.typed, self.emptied = sieve, pinned, typed, emptied
        self.window = Window(after)
        self.groups: list[Group] = []
        # What summarising it has cost, until the loop has counted that.
        self.spent = Usage()
        self._rows = Message.objects.filter(session_id=session_id).order_by("number")
        self._unread = Q(number__gt=after) | Q(number__in=pinned)
        self._calling: Group | None = None

    def catch_up(self) -> None:
        rows = self._rows.filter(self._unread).values_list("number", "role", "text", "calls", "erased")
        for number, role, text, calls, erased in rows:
            self._unread = Q(number__gt=max(number, self.window.after))
            text = ERASED if erased else text
            if role == Message.Role.TOOL and calls:
                if self._calling:
                    text = titles.hide_in_result(self.emptied, calls[0].get("name", ""), text)
                    self._calling.answer(calls[0]["call_id"], sifted(self.sieve, cut(text, RESULT_SHOWN)))
            elif calls or text.strip():
                text = text if number in self.typed else sifted(self.sieve, text)
                calls = [call | {"arguments": self._arguments(call)} for call in calls]
                self.groups.append(Group(number, role, text, calls))
                self._calling = self.groups[-1] if calls else self._calling

    def _arguments(self, call: dict[str, Any]) -> Any:
        arguments = titles.hide_in_arguments(self.emptied, call["name"], _trimmed(call.get("arguments")))
        return self.sieve.value(arguments)

    def size_of(self, group: Group) -> int:
        return group.built(collapsed=group.number <= self.window.collapsed_to)[1]

    def built(self) -> tuple[list[list["ModelMessage"]], int]:
        """Each group's messages, and the size of them all."""
        each = [group.built(collapsed=group.number <= self.window.collapsed_to) for group in self.groups]
        return [messages for messages, _ in each], sum(size for _, size in each)
