"""Reading messages as OpenAI (Chat Completions and Responses) and Anthropic shape them.

The server reads what is posted with this module. An adapter reads with it too, so that no image is uploaded.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from pydantic_core import from_json, to_json

from .types import Role

ROLES: dict[str, Role] = {
    "system": "system",
    "developer": "system",
    "user": "user",
    "assistant": "assistant",
    "tool": "tool",
    "function": "tool",
}
TEXT_PARTS = ("text", "input_text", "output_text")
# A model's reasoning and a vendor's bookkeeping were not said to anybody.
UNSAID = (
    "thinking",
    "redacted_thinking",
    "reasoning",
    "compaction",
    "item_reference",
    "mcp_list_tools",
    "mcp_approval_request",
    "mcp_approval_response",
)
# A part that is not text is noted by the first of these words that its type holds.
MEDIA = {"image": "image", "screenshot": "image", "audio": "audio", "file": "file", "document": "file"}
LONGEST_NOTE = 40


class ShapeError(ValueError):
    """The message has none of the known shapes."""


@dataclass
class Said:
    """A message as a transcript holds it."""

    role: Role
    text: str = ""
    # An assistant's tool calls, or the call that a tool message answers: [{call_id, name, arguments?}].
    calls: list[dict[str, Any]] = field(default_factory=list)

    def as_chat(self) -> dict[str, Any]:
        """The same message in the shape of Chat Completions."""
        message: dict[str, Any] = {"role": self.role, "content": self.text}
        if self.role == "tool" and self.calls:
            return message | {"tool_call_id": self.calls[0]["call_id"], "name": self.calls[0]["name"]}
        if self.calls:
            message["tool_calls"] = [
                {"id": call["call_id"], "function": {"name": call["name"], "arguments": call["arguments"]}}
                for call in self.calls
            ]
        return message


def read(message: Mapping[str, Any]) -> list[Said]:
    """One message can make several, since Anthropic puts tool results into the user's turn, or none at all."""
    if message.get("role") is None:
        return _read_item(message)
    role = ROLES.get(_string(message, "role"))
    if role is None:
        raise ShapeError(f"role must be one of {', '.join(ROLES)}.")
    if not message.keys() & {"content", "text", "tool_calls", "function_call", "refusal"}:
        raise ShapeError("A message needs text or content.")
    content = message["content"] if "content" in message else message.get("text")
    if role == "tool":
        return [tool_result(_string(message, "tool_call_id"), _string(message, "name"), content)]

    parts = _parts(content)
    results = [
        tool_result(_string(part, "tool_use_id"), "", part.get("content"))
        for part in parts
        if _is_result(part)
    ]
    text = text_of([part for part in parts if not _is_result(part)]) or _string(message, "refusal")
    own = Said(role, text, _calls(message, parts))
    if own.calls and role != "assistant":
        raise ShapeError("Only an assistant's message can call tools.")
    if role == "assistant":
        # These are the results of tools that the vendor ran for the calls of this same message.
        return [own, *results]
    if results and not text:
        return results
    return [*results, own]


def _read_item(item: Mapping[str, Any]) -> list[Said]:
    """An item of the Responses API that is not a message."""
    kind = _string(item, "type")
    call_id = _string(item, "call_id") or _string(item, "id")
    if kind in UNSAID:
        return []
    if kind.endswith("_output"):
        return [tool_result(call_id, _string(item, "name"), item.get("output"))]
    if kind.endswith("_call"):
        arguments = item.get("arguments") or item.get("input") or item.get("action")
        return [Said("assistant", calls=[tool_call(call_id, _string(item, "name") or kind, arguments)])]
    raise ShapeError("A message needs a role, or the type of a tool call or of its output.")


def text_of(content: object) -> str:
    """The text of a message's content, with a note in place of each image, recording or file."""
    texts = []
    for part in _parts(content):
        kind = _string(part, "type")
        if kind in TEXT_PARTS:
            texts.append(_string(part, "text"))
        elif kind == "refusal":
            texts.append(_string(part, "refusal"))
        elif kind not in UNSAID and not _is_call(part):
            texts.append(note_for(kind))
    return "\n".join(filter(None, texts))


def note_for(kind: str) -> str:
    name = next((name for word, name in MEDIA.items() if word in kind), kind)
    return f"[{name[:LONGEST_NOTE]}]"


def tool_call(call_id: str, name: str, arguments: object) -> dict[str, Any]:
    """Arguments that are not a JSON object, as a model may write them, are kept under `input`."""
    if isinstance(arguments, str) and arguments:
        try:
            parsed = from_json(arguments, allow_inf_nan=False)
        except ValueError:
            parsed = None
        if isinstance(parsed, dict):
            arguments = parsed
    if arguments and not isinstance(arguments, Mapping):
        arguments = {"input": arguments}
    return {"call_id": call_id, "name": name, "arguments": arguments or {}}


def tool_result(call_id: str, name: str, content: object) -> Said:
    """A tool may answer with any JSON, which is then kept as text."""
    try:
        text = text_of([content] if isinstance(content, Mapping) else content)
    except ShapeError:
        text = to_json(content, serialize_unknown=True).decode()
    return Said("tool", text, [{"call_id": call_id, "name": name}] if call_id or name else [])


def _calls(message: Mapping[str, Any], parts: list[Mapping[str, Any]]) -> list[dict[str, Any]]:
    listed = message.get("tool_calls") or []
    if message.get("function_call"):
        listed = [{"function": message["function_call"]}]
    if not isinstance(listed, list) or not all(isinstance(call, Mapping) for call in listed):
        raise ShapeError("tool_calls must be a list of objects.")
    calls = []
    for call in listed:
        tool = call.get("function") or call.get("custom")
        if not isinstance(tool, Mapping):
            raise ShapeError("A tool call needs a function, with a name and arguments.")
        arguments = tool.get("arguments") or tool.get("input")
        calls.append(tool_call(_string(call, "id"), _string(tool, "name"), arguments))
    for part in filter(_is_call, parts):
        calls.append(tool_call(_string(part, "id"), _string(part, "name"), part.get("input")))
    return calls


def _parts(content: object) -> list[Mapping[str, Any]]:
    if content is None:
        return []
    if isinstance(content, str):
        content = [content]
    if not isinstance(content, list | tuple):
        raise ShapeError("content must be a string, a list of parts or null.")
    parts = [{"type": "text", "text": part} if isinstance(part, str) else part for part in content]
    for part in parts:
        if not isinstance(part, Mapping) or not _string(part, "type"):
            raise ShapeError("Each part of content needs a type.")
        if part["type"] in TEXT_PARTS and not isinstance(part.get("text"), str):
            raise ShapeError("A text part needs its text, as a string.")
    return parts


def _is_call(part: Mapping[str, Any]) -> bool:
    return _string(part, "type").endswith("tool_use")


def _is_result(part: Mapping[str, Any]) -> bool:
    return _string(part, "type").endswith("tool_result")


def _string(source: Mapping[str, Any], key: str) -> str:
    value = source.get(key)
    if value is None:
        return ""
    if not isinstance(value, str):
        raise ShapeError(f"{key} must be a string.")
    return value
