"""Anthropic's Messages API. A "claude-fable" model thinks before each reply, and binds that to the conversation."""

import json
import re

from tests.protocols import common
from tests.protocols.common import Refusal

MAX_CACHE_BREAKPOINTS = 4


def _blocks(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def as_chat(body):
    messages = [{"role": "system", "content": common.text_of(body["system"])}] if body.get("system") else []
    for message in body["messages"]:
        blocks = _blocks(message["content"])
        for block in blocks:
            if block["type"] == "tool_result":
                content = common.text_of(block.get("content"))
                messages.append({"role": "tool", "tool_call_id": block["tool_use_id"], "content": content})
        calls = [
            common.chat_call(each["id"], each["name"], each["input"])
            for each in blocks
            if each["type"] == "tool_use"
        ]
        text = common.text_of(blocks)
        if calls:
            messages.append({"role": "assistant", "content": text or None, "tool_calls": calls})
        elif text:
            messages.append({"role": message["role"], "content": text})
    return messages


def check(request):
    body = request.body
    # anthropic/types/message_create_params.py
    if "max_tokens" not in body:
        raise Refusal("max_tokens: Field required")
    # Bug reports quote these four errors.
    for at, message in enumerate(body["messages"]):
        if not message["content"] and message["role"] != "system":
            raise Refusal(f"messages.{at}: all messages must have non-empty content")
        for block in _blocks(message["content"]):
            if block["type"] == "text" and not block["text"].strip():
                raise Refusal("messages: text content blocks must contain non-whitespace text")
            if block["type"] == "tool_use" and not re.fullmatch(r"[A-Za-z0-9_-]+", block["id"]):
                raise Refusal(f"messages.{at}.tool_use.id: String should match pattern '^[a-zA-Z0-9_-]+$'")
            if block["type"] == "tool_use" and not isinstance(block["input"], dict):
                raise Refusal(f"messages.{at}.tool_use.input: Input should be a valid dictionary")
            if block["type"] == "thinking":
                _check_thinking(body, at, block)
    # https://platform.claude.com/docs/en/agents-and-tools/tool-use/handle-tool-calls
    if unpaired := common.unpaired_calls(request.chat):
        raise Refusal(
            f"`tool_use` ids were found without `tool_result` blocks immediately after: {unpaired[0]}"
        )
    # Bug reports quote this error.
    for at, tool in enumerate(body.get("tools", [])):
        if any(key in tool.get("input_schema", {}) for key in common.ROOT_COMBINATORS):
            raise Refusal(
                f"tools.{at}.custom.input_schema: input_schema does not support oneOf, allOf, or anyOf at the top level"
            )
    # https://platform.claude.com/docs/en/build-with-claude/prompt-caching
    if _cache_breakpoints(body) > MAX_CACHE_BREAKPOINTS:
        raise Refusal(f"A maximum of {MAX_CACHE_BREAKPOINTS} blocks with cache_control may be provided.")


def _cache_breakpoints(body):
    return json.dumps(body).count('"cache_control":')


def _prefix(body, length):
    """What a thinking block is bound to: the instructions, the tools and the messages before it."""
    if not body["model"].startswith("claude-fable"):
        return None
    tools = [[tool["name"], tool.get("input_schema")] for tool in body.get("tools", [])]
    return [tools, as_chat(body | {"messages": body["messages"][:length]})]


def _waives_binding(body):
    return body.get("thinking", {}).get("block_binding", {}).get("prefix_mismatch_behavior") == "drop_block"


def _dropped_thinking(body):
    return [
        {"type": "thinking_dropped", "reason": "prefix_binding_mismatch", "path": f"messages.{at}.content.0"}
        for at, message in enumerate(body["messages"])
        for block in _blocks(message["content"])
        if block["type"] == "thinking" and not common.is_intact(block["signature"], _prefix(body, at))
    ]


def _check_thinking(body, at, block):
    """A block must come back as it was sent, and for newer models after an unchanged start.

    https://platform.claude.com/docs/en/build-with-claude/thinking/reference/blocks
    https://platform.claude.com/docs/en/build-with-claude/preserved-thinking/fix-bound-to-a-different-conversation
    """
    if common.unsealed(block["signature"]) != block["thinking"]:
        raise Refusal(f"messages.{at}.content.0: Invalid `signature` in `thinking` block")
    if not _waives_binding(body) and not common.is_intact(block["signature"], _prefix(body, at)):
        raise Refusal(
            f"messages.{at}.content.0: Invalid `signature` in `thinking` block. "
            "The block is bound to a different conversation."
        )


def too_long(request, size, limit):
    # https://github.com/anthropics/claude-code/issues/12186 records this answer.
    return Refusal(f"prompt is too long: {size} tokens > {limit} maximum")


def _stop_reason(reply, calls):
    if reply.refused:
        return "refusal"
    if reply.truncated:
        return "max_tokens"
    return "tool_use" if calls else "end_turn"


def answer(request, reply):
    body, text, calls = request.body, reply.content, reply.tool_calls
    if reply.json is not None and body.get("tool_choice", {}).get("type") in ("any", "tool"):
        text, calls = "", [(request.tools[0], reply.json)]
    content = []
    if reply.reasoning or body["model"].startswith("claude-fable"):
        thinking = reply.reasoning or common.DEFAULT_REASONING
        signature = common.sealed(thinking, _prefix(body, len(body["messages"])))
        content.append({"type": "thinking", "thinking": thinking, "signature": signature})
    if text:
        content.append({"type": "text", "text": text})
    for name, given in calls:
        content.append({"type": "tool_use", "id": common.new_id("toolu"), "name": name, "input": given})
    # Anthropic caches nothing unless it is asked to, and does not count cached tokens as input.
    cached = reply.cached_tokens if _cache_breakpoints(body) else 0
    return {
        "id": common.new_id("msg"),
        "type": "message",
        "role": "assistant",
        "model": body["model"],
        "content": content,
        "input_transformations": _dropped_thinking(body),
        "stop_reason": _stop_reason(reply, calls),
        "stop_sequence": None,
        "usage": {
            "input_tokens": reply.input_tokens - cached,
            "cache_read_input_tokens": cached,
            "output_tokens": reply.output_tokens,
        },
    }


def _deltas(block):
    """A block as it starts, and what is then added to it."""
    if block["type"] == "text":
        return block | {"text": ""}, [{"type": "text_delta", "text": block["text"]}]
    if block["type"] == "tool_use":
        return block | {"input": {}}, [
            {"type": "input_json_delta", "partial_json": common.encoded(block["input"])}
        ]
    return block | {"thinking": "", "signature": ""}, [
        {"type": "thinking_delta", "thinking": block["thinking"]},
        {"type": "signature_delta", "signature": block["signature"]},
    ]


def as_stream(message):
    """These are the events of anthropic/types/raw_message_stream_event.py."""
    events = [{"type": "message_start", "message": message | {"content": [], "stop_reason": None}}]
    for index, block in enumerate(message["content"]):
        start, deltas = _deltas(block)
        events.append({"type": "content_block_start", "index": index, "content_block": start})
        events += [{"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas]
        events.append({"type": "content_block_stop", "index": index})
    ending = {"stop_reason": message["stop_reason"], "stop_sequence": None}
    events += [
        {"type": "message_delta", "delta": ending, "usage": message["usage"]},
        {"type": "message_stop"},
    ]
    return "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events)
