import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Generic, TypeVar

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
    cache: bool = False,
    may_be_empty: bool = False,
) -> "ModelResponse":
    """One step of a conversation: a whole reply with text or tool calls, or `ModelError`. Thread-safe."""
    from memoryhub.llm import vendor

    response = vendor.send(config, vendor.Call(messages, tools, max_tokens=max_tokens, cache=cache))
    if not may_be_empty:
        _require_content(response)
    return response


def _require_content(response: "ModelResponse") -> None:
    if not response.tool_calls and not (response.text or "").strip():
        raise ModelError(Cause.EMPTY, usage=Usage.of(response))


def context_tokens(config: Config) -> int | None:
    """Return the model's context size, as the operator has set it or else as pydantic-ai knows it."""
    from memoryhub.llm import vendor

    return config.context_tokens or vendor.known_context_tokens(config)


def _json_schema(schema: type[BaseModel], max_items: int) -> dict[str, Any]:
    """Vendors compile and cache each new schema, so the limit is rounded up to one of a few: a power of two."""
    described = schema.model_json_schema()
    for field in described["properties"].values():
        if max_items and field.get("type") == "array":
            field["maxItems"] = 2 ** (max_items - 1).bit_length()
    return described


def ask(
    config: Config,
    *,
    instructions: str,
    prompt: str,
    schema: type[Schema],
    max_tokens: int | None = None,
    max_items: int = 0,
) -> Answer[Schema]:
    """A reply that is valid for `schema`, or `ModelError`. Thread-safe.

    `max_items` asks the server to end the schema's lists, which a small model can otherwise repeat until its reply
    is truncated. A longer list is read all the same.
    """
    from pydantic_ai.messages import ModelRequest

    from memoryhub.llm import vendor

    messages = [ModelRequest.user_text_prompt(prompt, instructions=instructions)]
    response = vendor.send(
        config, vendor.Call(messages, schema=_json_schema(schema, max_items), max_tokens=max_tokens)
    )
    _require_content(response)
    usage = Usage.of(response)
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
