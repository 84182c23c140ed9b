from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from pydantic import BaseModel, ValidationError

from memoryhub.core.counted import CountedModel
from memoryhub.core.errors import HubError, Invalid
from memoryhub.owners.scope import Scope


class Arguments(CountedModel):
    # No tool takes an owner, so a model that names one gets an error. A docstring would be sent to the model.
    pass


@dataclass(frozen=True)
class ToolContext:
    """On whose behalf a tool runs. A model chooses none of this."""

    scope: Scope
    session: str = ""
    agent: str = ""
    # A sub-agent is also bound by the rules for the agents that it works for.
    parent_agents: tuple[str, ...] = ()
    # The user's message that the call answers, if the caller named it.
    message_id: str = ""

    def message_behind(self) -> str:
        """The id of the message that a fact written now comes from, if that is known."""
        return self.message_id


@dataclass(frozen=True)
class Consent:
    """What a call needs before it runs."""

    # The call waits for a person when no rule matches.
    asks: bool = False
    # No rule can allow the call.
    needs_person: bool = False
    # Rules and people see the call as this reserved action.
    action: str = ""
    # Rules, people and the tool itself get these in place of the model's arguments.
    arguments: dict[str, Any] | None = None


def run_by_default(context: ToolContext, arguments: BaseModel) -> Consent:
    return Consent()


def ask_by_default(context: ToolContext, arguments: BaseModel) -> Consent:
    return Consent(asks=True)


class Interrupted(HubError):
    """An outside call got no answer, so nobody knows whether it took effect."""


# Both take a `ToolContext` and the parsed arguments. Each tool declares its own subclasses of the two.
ToolFunction = Callable[[Any, Any], object]
ConsentFunction = Callable[[Any, Any], Consent]


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    arguments: type[BaseModel]
    # The function returns text or JSON, or raises `HubError` with a message for the model.
    run: ToolFunction
    read_only: bool = False
    destructive: bool = False
    consent: ConsentFunction = run_by_default
    # The tool is offered in a restricted mode although it writes.
    unrestricted: bool = False
    # The tool's effect is outside the database, so the effect cannot commit with the result.
    outside: bool = False

    @property
    def runs_when_restricted(self) -> bool:
        return self.read_only or self.unrestricted

    @cached_property
    def parameters(self) -> dict[str, Any]:
        return self.arguments.model_json_schema()

    def parse(self, given: dict[str, Any]) -> BaseModel:
        try:
            return self.arguments.model_validate(given)
        except ValidationError as error:
            faults = []
            for fault in error.errors()[:10]:
                location = ".".join(map(str, fault["loc"]))
                faults.append(f"{location[:100]}: {fault['msg']}")
            raise Invalid(f"Bad arguments for {self.name}. {'; '.join(faults)}.") from None


def tool(
    arguments: type[BaseModel] = Arguments, *, prefix: str = "", **options: Any
) -> Callable[[ToolFunction], Tool]:
    """Make a function into a tool. The model sees the function's name and docstring."""

    def decorate(run: ToolFunction) -> Tool:
        description = " ".join((run.__doc__ or "").split())
        return Tool(prefix + run.__name__, description, arguments, run, **options)

    return decorate
