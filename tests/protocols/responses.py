"""OpenAI's Responses API. A model whose name begins with "gpt" reasons before each reply."""

import time

from tests.protocols import common
from tests.protocols.common import Refusal


def _items(body):
    return [{"role": "user", "content": body["input"]}] if isinstance(body["input"], str) else body["input"]


def as_chat(body):
    messages = [{"role": "system", "content": body["instructions"]}] if body.get("instructions") else []
    for item in _items(body):
        kind = item.get("type", "message")
        if kind == "message":
            role = "system" if item["role"] == "developer" else item["role"]
            messages.append({"role": role, "content": common.text_of(item["content"])})
        elif kind == "function_call":
            if messages[-1]["role"] != "assistant":
                messages.append({"role": "assistant", "content": None})
            call = common.chat_call(item["call_id"], item["name"], item["arguments"])
            messages[-1].setdefault("tool_calls", []).append(call)
        elif kind == "function_call_output":
            messages.append(
                {"role": "tool", "tool_call_id": item["call_id"], "content": common.text_of(item["output"])}
            )
    return messages


def check(request):
    # Bug reports quote this error.
    # A request that continues a stored response does not repeat the calls that it answers.
    continues = request.body.get("previous_response_id")
    if not continues and (unpaired := common.unpaired_calls(request.chat)):
        raise Refusal(f"No tool output found for function call {unpaired[0]}.")
    for position, tool in enumerate(request.body.get("tools", [])):
        if tool["type"] == "function":
            common.check_openai_tool(tool, f"tools[{position}]")
    _check_reasoning(request.body)


def _check_reasoning(body):
    """Bug reports quote these errors. See https://cookbook.openai.com/examples/responses_api/reasoning_items too.

    A reply's items share the end of their ids here, which is how this server knows what belongs together.
    """
    items = _items(body)
    sent = {item["id"].removeprefix("rs_") for item in items if item.get("type") == "reasoning"}
    for item, following in zip(items, [*items[1:], {}], strict=True):
        if item.get("type") == "reasoning":
            if body.get("store") is False and not item.get("encrypted_content"):
                raise Refusal(f"Item with id '{item['id']}' not found. Items are not persisted.", status=404)
            if item.get("encrypted_content") and not common.is_intact(item["encrypted_content"]):
                raise Refusal(f"The encrypted content for item {item['id']} could not be verified.")
            if following.get("type") != "function_call" and following.get("role") != "assistant":
                raise Refusal(
                    f"Item '{item['id']}' of type 'reasoning' was provided without its required following item."
                )
        elif (reasoned := str(item.get("id")).partition("_after_")[2]) and reasoned not in sent:
            raise Refusal(f"Item '{item['id']}' was provided without its required 'reasoning' item.")


def too_long(request, size, limit):
    # Bug reports quote this error.
    return Refusal("Your input exceeds the context window of this model.", code="context_length_exceeded")


def answer(request, reply):
    output, suffix = [], ""
    if reply.reasoning or request.body["model"].startswith("gpt"):
        item = {"type": "reasoning", "id": common.new_id("rs"), "summary": []}
        if "reasoning.encrypted_content" in request.body.get("include", []):
            item["encrypted_content"] = common.sealed(reply.reasoning or common.DEFAULT_REASONING)
        output.append(item)
        suffix = f"_after_{item['id'].removeprefix('rs_')}"
    part = {"type": "output_text", "text": reply.content, "annotations": []}
    if reply.refused:
        part = {"type": "refusal", "refusal": reply.text or "I cannot help with that."}
    if reply.content or not reply.tool_calls:
        output.append(
            {
                "type": "message",
                "id": common.new_id("msg") + suffix,
                "role": "assistant",
                "status": "completed",
                "phase": "commentary" if reply.tool_calls else "final_answer",
                "content": [part],
            }
        )
    for name, arguments in reply.tool_calls:
        call = {"type": "function_call", "id": common.new_id("fc") + suffix, "call_id": common.new_id("call")}
        output.append(call | {"name": name, "arguments": common.encoded(arguments)})
    return {
        "id": common.new_id("resp"),
        "object": "response",
        "created_at": int(time.time()),
        "model": request.body["model"],
        "status": "incomplete" if reply.truncated else "completed",
        "incomplete_details": {"reason": "max_output_tokens"} if reply.truncated else None,
        "output": output,
        "usage": {
            "input_tokens": reply.input_tokens,
            "input_tokens_details": {"cached_tokens": reply.cached_tokens},
            "output_tokens": reply.output_tokens,
        },
    }
