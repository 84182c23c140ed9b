"""A request's messages, in which the user and the model take turns, as many chat templates demand."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic_ai.messages import ModelMessage, ModelResponse, ToolReturnPart

# These two take the turn of a side that said nothing.
PAUSED = "(Paused, to read the next message.)"
GO_ON = "(Go on.)"
UPDATE = "\n\n[update]\n"


class Conversation:
    """What is added to a conversation never changes the turns that it has completed."""

    def __init__(self, instructions: str) -> None:
        from pydantic_ai import messages as wire

        self._messages: list[ModelMessage] = [wire.ModelRequest([wire.SystemPromptPart(instructions)])]
        # These two hold what has come since the model's last reply.
        self._results: list[ToolReturnPart] = []
        self._said: list[str] = []

    def say(self, text: str) -> None:
        self._said.append(text)

    def note(self, text: str) -> None:
        """Add something that is not the user's. After a call, it arrives with the result."""
        if self._results and not self._said:
            last = self._results[-1]
            self._results[-1] = replace(last, content=f"{last.content}{UPDATE}{text}")
        else:
            self.say(text)

    def reply(self, briefing: str, response: "ModelResponse", results: Sequence["ToolReturnPart"]) -> None:
        """Add a reply, with the briefing that the model had read before it and the results of its calls."""
        self._end_turn(briefing)
        self._messages.append(response)
        self._results = list(results)

    def finish(self, briefing: str) -> list["ModelMessage"]:
        self._end_turn(briefing)
        return self._messages

    def _end_turn(self, briefing: str) -> None:
        from pydantic_ai import messages as wire

        if self._results and not self._said:
            if briefing:
                self.note(briefing)
            self._messages.append(wire.ModelRequest(self._results))
            return
        results, said = self._results, self._said
        self._said = []
        if results:
            # Within a tool's result the user's words would be mere data, so they get a turn of their own.
            self._messages += [wire.ModelRequest(results), wire.ModelResponse([wire.TextPart(PAUSED)])]
        *earlier, last = said or [GO_ON]
        text = "\n\n".join(filter(None, [*earlier, briefing, last]))
        self._messages.append(wire.ModelRequest([wire.UserPromptPart(text)]))
