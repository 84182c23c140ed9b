"""What a provider is. docs/extending-agents.md explains it with an example."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from memoryhub.core.errors import Forbidden
from memoryhub.harness import modes
from memoryhub.harness.history import History, Window
from memoryhub.harness.models import Agent, HostedSession, Run
from memoryhub.memory.forgetting.sieve import Sieve
from memoryhub.memory.models import Message
from memoryhub.owners.scope import Scope
from memoryhub.tools.base import Tool, ToolContext


@dataclass(frozen=True, kw_only=True)
class Turn(ToolContext):
    """What hooks and tools are given. For a sub-agent, `session` is the key of the user's session."""

    run: Run
    definition: Agent
    # This is the agent of the user's session, whose mode counts. It is None if that agent has been deleted.
    top_definition: Agent | None

    @property
    def hosted(self) -> HostedSession:
        return self.run.hosted

    @property
    def restricted(self) -> bool:
        return modes.restricts(self.top_definition, self.hosted.top.mode)

    def message_behind(self) -> str:
        """A run knows the user's latest message. A sub-agent's facts come from that of the run that it serves."""
        run = self.run.origin or self.run
        latest = Message.objects.filter(
            session_id=self.hosted.top.session_id, number=max(run.current, default=0)
        )
        return latest.filter(erased=False).values_list("id", flat=True).first() or ""

    def permits(self, tool: Tool) -> bool:
        return tool.runs_when_restricted or not self.restricted

    def require_permitted(self, tool: Tool) -> None:
        if not self.permits(tool):
            mode = self.hosted.top.mode
            raise Forbidden(f"{tool.name} is not available in {mode} mode, since it changes things.")

    def state(self, source_id: str) -> dict[str, Any]:
        """A provider's JSON for this session. Change it in place; it is stored with the step."""
        state: dict[str, Any] = self.hosted.states.setdefault(source_id, {})
        return state


@dataclass(frozen=True, kw_only=True)
class Offer:
    instructions: str = ""
    # The messages are data for the model. Whenever they have changed, they are added to the conversation's last turn.
    messages: Sequence[str] = ()
    # Leading messages go before the whole conversation instead. Each change to them then voids the vendor's cache.
    leading: bool = False
    tools: Sequence[Tool] = ()
    # The messages have passed the sieve already.
    sifted: bool = False
    window: Window | None = None
    # The messages of `for_input` show these facts. Once one has changed, later runs leave the messages out.
    fact_ids: Sequence[str] = ()


@dataclass(frozen=True)
class Erasing:
    """What is to go: whatever `sieve` catches, all of these sessions, or with `everything` the whole owner."""

    scope: Scope
    # The sieve is empty, and so false, when no fact is erased.
    sieve: Sieve
    sessions: Collection[str] = ()
    everything: bool = False


class Wait(Exception):
    """Raised by a tool to park its run. The call is made again when a sub-agent ends or the user writes."""


class Provider:
    """One instance serves every run, on many threads. Any hook may be called again after a crash."""

    source_id: str
    label: str = ""

    def before_run(self, turn: Turn) -> Offer:
        """Called before each request to the model, so that what it offers is never stale."""
        return Offer()

    def for_input(self, turn: Turn) -> Offer:
        """Called once the user has spoken, for messages to send with that input. Only the offer's messages count.

        It is called again if compaction or a forgetting takes those messages out of view.
        """
        return Offer()

    def after_run(self, turn: Turn) -> None:
        """Called when a run has ended, in whatever way, and before the session's next one begins."""

    def erase(self, what: Erasing) -> None:
        """Remove copies that are kept elsewhere. Erasure itself scrubs the state and memoryhub's tables."""

    def carry_on(self, turn: Turn) -> str:
        """The model has given its answer. Return a message to make it go on instead."""
        return ""

    def make_room(self, turn: Turn, history: History, size: int, *, refused: bool) -> bool:
        """A request of `size` tokens is ready, or was refused as too long. Return True to have it built again."""
        return False
