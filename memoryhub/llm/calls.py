import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Generic, TypeVar

from pydantic import BaseModel, ValidationError

from memoryhub.llm.config import Config
from memoryhub.llm.errors import Cause, ModelError, Usage

if TYPE_CHECKING:
    from pydantic_ai.messages import ModelMessage, ModelResponse
    from pydantic_ai.tools import ToolDefinition

Schema = TypeVar("Schema", bound=BaseModel)

FENCE = re.compile(r"```(?:json)?(.*)```", re.DOTALL | re.IGNORECASE)


@dataclass(frozen=True)
class Answer(Generic[Schema]):
    value: Schema
    usage: Usage


def request(
    config: Config,
    messages: Sequence["ModelMessage"],
    tools: Sequence["ToolDefinition"] = (),
    *,
    max_tokens: int | None = None,
) -> "ModelResponse":
    """One step of a conversation: a whole reply with text or tool calls, or `ModelError`. Thread-safe."""
    from memoryhub.llm import vendor

    return vendor.call(config, messages, tools=tools, max_tokens=max_tokens)


def ask(
    config: Config, *, instructions: str, prompt: str, schema: type[Schema], max_tokens: int | None = None
) -> Answer[Schema]:
    """A reply that is valid for `schema`, or `ModelError`. Thread-safe."""
    from memoryhub.llm import vendor

    response = vendor.call(
        config,
        vendor.one_turn(instructions, prompt),
        schema=schema.model_json_schema(),
        max_tokens=max_tokens,
    )
    usage = vendor.usage_of(response)
    text = (response.text or "").strip()
    if response.tool_calls:
        text = response.tool_calls[0].args_as_json_str()
    if not text.startswith("{") and (fenced := FENCE.search(text)):
        text = fenced[1]
    try:
        return Answer(schema.model_validate_json(text), usage)
    except ValidationError as error:
        is_json = error.errors()[0]["type"] != "json_invalid"
    # The error is raised outside the handler, since a validation error quotes the reply.
    raise ModelError(Cause.MALFORMED, "it does not fit the schema" if is_json else "it is not JSON", usage)


class Ready(BaseModel):
    ready: bool


def check(config: Config) -> Usage:
    """Try the address, the key, the model's name and structured output at once. A person waits, so do not retry."""
    brief = replace(config, retries=0, timeout=min(config.timeout, 30))
    return ask(brief, instructions="Answer in JSON.", prompt="Are you ready?", schema=Ready).usage
