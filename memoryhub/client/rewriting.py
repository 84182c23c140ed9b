"""Copies of messages with other texts in them, for one request to a model. The originals never change."""

import json
from collections.abc import Callable, Mapping
from typing import Any

from pydantic import BaseModel

Replace = Callable[[str], str]

# Ids, names, images and signed reasoning stand under other keys, and must reach the vendor as they are.
_TEXT_KEYS = ("content", "text", "output", "tool_calls", "function", "reasoning_content")
_ARGUMENT_KEYS = ("arguments", "args", "input")
_SIGNED = ("reasoning", "thinking")
_RESPONSES_PARTS = ("input_text", "input_image", "input_file")


def plain(value: Any) -> Any:
    """The vendors' SDKs answer with pydantic models, and programs put those into their lists of messages."""
    if isinstance(value, BaseModel):
        return value.model_dump(mode="json", exclude_unset=True, by_alias=True, warnings=False)
    if isinstance(value, Mapping):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return value


def in_content(value: Any, replace: Replace) -> Any:
    """A message or its content, in any vendor's shape, with each text replaced."""
    if isinstance(value, str):
        return replace(value)
    if isinstance(value, list):
        return [in_content(item, replace) for item in value]
    if not isinstance(value, Mapping) or value.get("type") in _SIGNED:
        return value
    texts = {key: in_content(value[key], replace) for key in _TEXT_KEYS if key in value}
    arguments = {key: in_arguments(value[key], replace) for key in _ARGUMENT_KEYS if key in value}
    return {**value, **texts, **arguments}


def in_arguments(arguments: Any, replace: Replace) -> Any:
    """A tool call's arguments with each string replaced. Those that came as JSON text stay valid JSON."""
    if not isinstance(arguments, str):
        return in_json(arguments, replace)
    try:
        parsed = json.loads(arguments)
    except ValueError:
        return replace(arguments)
    replaced = in_json(parsed, replace)
    if replaced == parsed:
        return arguments
    return json.dumps(replaced, ensure_ascii=False)


def in_json(value: Any, replace: Replace) -> Any:
    if isinstance(value, str):
        return replace(value)
    if isinstance(value, list):
        return [in_json(item, replace) for item in value]
    if isinstance(value, dict):
        return {key: in_json(item, replace) for key, item in value.items()}
    return value


def joined(block: str, text: str) -> str:
    """The block shares the user's message, since some models refuse two messages of one role in a row."""
    return f"{block}\n\n{text}"


def with_block(content: Any, block: str) -> Any:
    """A user's content, with the block before the user's own words."""
    if not isinstance(content, list):
        return joined(block, content or "")
    # Anthropic wants the results of tools first.
    results = [part for part in content if isinstance(part, Mapping) and part.get("type") == "tool_result"]
    rest = [part for part in content if part not in results]
    is_responses = any(isinstance(part, Mapping) and part.get("type") in _RESPONSES_PARTS for part in rest)
    part_type = "input_text" if is_responses else "text"
    return [*results, {"type": part_type, "text": block}, *rest]
