from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError

from memoryhub.core.errors import HubError, Invalid
from memoryhub.owners.scope import Scope


class Arguments(BaseModel):
    # No tool takes an owner, so a model that names one gets an error. A docstring would be sent to the model.
    model_config = ConfigDict(extra="forbid")


@dataclass(frozen=True)
class ToolContext:
    """On whose behalf a tool runs. A model chooses none of this."""

    scope: Scope
    session: str = ""
    agent: str = ""
    # The agents that a sub-agent works for. Their rules bind it too.
    above: tuple[str, ...] = ()


@dataclass(frozen=True)
class Consent:
    """What a call needs before it runs."""

    # Whether it waits for a person when no rule matches.
    asks: bool = False
    # No rule can allow it.
    needs_person: bool = False
    # The reserved action that it stands for.
    action: str = ""
    # What rules and people judge, and the tool then gets, in place of the arguments given.
    arguments: dict[str, Any] | None = None


def freely(context: ToolContext, arguments: Any) -> Consent:
    return Consent()


def asking(context: ToolContext, arguments: Any) -> Consent:
    return Consent(asks=True)


class Interrupted(HubError):
    """An outside call got no answer, so nobody knows whether it took effect."""


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    arguments: type[BaseModel]
    # Takes a `ToolContext` and the arguments. Returns text or JSON, or raises `HubError` with what to tell the model.
    run: Callable[[Any, Any], Any]
    read_only: bool = False
    destructive: bool = False
    consent: Callable[[Any, Any], Consent] = freely
    # Offered in plan mode although it writes.
    unrestricted: bool = False
    # Its effect is outside the database, so it cannot commit with its result.
    outside: bool = False

    @cached_property
    def parameters(self) -> dict[str, Any]:
        return self.arguments.model_json_schema()

    def parse(self, given: dict[str, Any]) -> BaseModel:
        try:
            return self.arguments.model_validate(given)
        except ValidationError as error:
            faults = (
                f"{'.'.join(map(str, fault['loc']))[:100]}: {fault['msg']}" for fault in error.errors()[:10]
            )
            raise Invalid(f"Bad arguments for {self.name}. {'; '.join(faults)}.") from None


def tool(
    arguments: type[BaseModel] = Arguments, *, prefix: str = "", **options: Any
) -> Callable[[Callable[[Any, Any], Any]], Tool]:
    """A function's name and docstring are what the model sees."""
    return lambda run: Tool(
        prefix + run.__name__, " ".join((run.__doc__ or "").split()), arguments, run, **options
    )
