"""A model's reply as stored text, in pydantic-ai's own form, so that its reasoning and signatures can be sent back."""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from pydantic_ai.messages import (
    ModelMessagesTypeAdapter,
    ModelResponse,
    ModelResponsePart,
    TextPart,
    ThinkingPart,
    ToolCallPart,
)


def dump(response: ModelResponse) -> str:
    # The server's address is the operator's business, and an owner's export would carry it.
    (data,) = ModelMessagesTypeAdapter.dump_python([replace(response, provider_url=None)], mode="json")
    return json.dumps(data, ensure_ascii=False)


def load(stored: str) -> ModelResponse | None:
    """Return None for what this version of the library cannot read. The transcript then stands in for it."""
    with suppress(ValueError):
        (response,) = ModelMessagesTypeAdapter.validate_json(f"[{stored}]")
        if isinstance(response, ModelResponse):
            parts = [
                part for part in response.parts if isinstance(part, TextPart | ThinkingPart | ToolCallPart)
            ]
            return replace(response, parts=parts)
    return None


def reasoning(response: ModelResponse) -> str:
    """Return the readable part of the reasoning. A signature can hold more."""
    return "\n".join(part.content for part in response.parts if isinstance(part, ThinkingPart))


def with_calls(response: ModelResponse, calls: Sequence[ToolCallPart]) -> ModelResponse:
    """Give the reply's calls the ids, names and arguments of these, and keep their signatures."""
    remaining = iter(calls)
    parts: list[ModelResponsePart] = []
    for part in response.parts:
        if isinstance(part, ToolCallPart):
            call = next(remaining)
            arguments: Any = part.args if _has_same_arguments(part, call) else call.args
            part = replace(
                call,
                args=arguments,
                id=part.id,
                provider_name=part.provider_name,
                provider_details=part.provider_details,
            )
        parts.append(part)
    return replace(response, parts=parts)


def _has_same_arguments(original: ToolCallPart, call: ToolCallPart) -> bool:
    """The model's own spelling of its arguments is what a server has in its cache."""
    with suppress(ValueError, RecursionError):
        written = json.loads(original.args) if isinstance(original.args, str) else original.args
        return bool(written == call.args_as_dict())
    return False
