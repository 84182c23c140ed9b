"""Chat completions. The model's name chooses Gemini or DeepSeek; any other is llama.cpp with a strict template."""

import json
import time

from tests.protocols import common
from tests.protocols.common import Refusal


def as_chat(body):
    return body["messages"]


def _is(vendor, request):
    return request.body["model"].startswith(vendor)


def check(request):
    # Bug reports quote this error of OpenAI's.
    if unpaired := common.unpaired_calls(request.messages):
        raise Refusal(
            "An assistant message with 'tool_calls' must be followed by tool messages responding to each "
            f"'tool_call_id': {', '.join(unpaired)}"
        )
    # openai/types/chat/chat_completion_assistant_message_param.py
    for message in request.messages:
        if message["role"] == "assistant" and not (message.get("content") or message.get("tool_calls")):
            raise Refusal("An assistant message needs 'content' or 'tool_calls'.")
    for position, tool in enumerate(request.body.get("tools", [])):
        common.check_openai_tool(tool["function"], f"tools[{position}].function")
    if _is("gemini", request):
        _check_gemini(request.messages)
    elif _is("deepseek", request):
        _check_deepseek(request.body)
    else:
        _check_llama_cpp(request.messages)


def _gemini_refusal(message):
    return Refusal(message, body=[{"error": {"code": 400, "message": message, "status": "INVALID_ARGUMENT"}}])


def _check_gemini(messages):
    """The first call of each step in the current turn needs its signature, or the documented placeholder.

    https://ai.google.dev/gemini-api/docs/thought-signatures
    """
    turn = max(at for at, message in enumerate(messages) if message["role"] == "user")
    for message in messages[turn:]:
        for call in (message.get("tool_calls") or [])[:1]:
            signature = call.get("extra_content", {}).get("google", {}).get("thought_signature")
            if not signature:
                raise _gemini_refusal("Function call is missing a thought_signature in functionCall parts.")
            if signature != "skip_thought_signature_validator" and not common.is_intact(signature):
                raise _gemini_refusal("Corrupted thought signature.")


def _check_deepseek(body):
    # https://github.com/llm-exe/llm-exe/issues/662 records this answer.
    wanted = body.get("response_format", {}).get("type")
    if wanted == "json_schema":
        raise Refusal("This response_format type is unavailable now")
    # https://github.com/browserbase/stagehand/issues/1204 records this one.
    if wanted == "json_object" and "json" not in json.dumps(body["messages"]).lower():
        raise Refusal("Prompt must contain the word 'json' to use 'response_format' of type 'json_object'.")
    # pydantic_ai/providers/deepseek.py records this one.
    if body.get("tool_choice", "auto") not in ("auto", "none"):
        raise Refusal("Thinking mode does not support this tool_choice")
    # With tools, every earlier reply needs its reasoning: https://api-docs.deepseek.com/guides/thinking_mode
    replies = [message for message in body["messages"] if message["role"] == "assistant"]
    if body.get("tools") and any("reasoning_content" not in reply for reply in replies):
        raise Refusal("The `reasoning_content` in the thinking mode must be passed back to the API.")


def _check_llama_cpp(messages):
    """Mistral's chat templates take one system message and then turns. llama.cpp refuses with 400 or 500."""
    rest = messages[1:] if messages[0]["role"] == "system" else messages
    turns = [
        message["role"] for message in rest if message["role"] != "tool" and not message.get("tool_calls")
    ]
    if any(role != ("user", "assistant")[at % 2] for at, role in enumerate(turns)):
        raise Refusal(
            "Jinja Exception: After the optional system message, conversation roles must alternate user and "
            "assistant roles except for tool calls and results.",
            status=500,
            kind="server_error",
        )
    # llama.cpp parses the arguments of earlier calls for the template. tests/llama_cpp sees this error.
    for call in (call for message in messages for call in message.get("tool_calls") or ()):
        try:
            json.loads(call["function"]["arguments"])
        except ValueError:
            raise Refusal(
                "Failed to parse tool call arguments as JSON", status=500, kind="server_error"
            ) from None


def too_long(request, size, limit):
    if _is("gemini", request):
        # pydantic_ai/_model_errors.py records this sentence.
        return _gemini_refusal(
            f"The input token count ({size}) exceeds the maximum number of tokens allowed ({limit})."
        )
    if _is("deepseek", request):
        return Refusal(
            f"This model's maximum context length is {limit} tokens. However, you requested {size} tokens."
        )
    # A real llama.cpp gives this in tests/llama_cpp.
    return Refusal(
        f"request ({size} tokens) exceeds the available context size ({limit} tokens), try increasing it",
        kind="exceed_context_size_error",
        code=400,
    )


def answer(request, reply):
    message = {"role": "assistant", "content": reply.content or None}
    reasoning = reply.reasoning or common.DEFAULT_REASONING
    if reply.tool_calls:
        message["tool_calls"] = [common.chat_call(common.new_id("call"), *call) for call in reply.tool_calls]
    if _is("gemini", request):
        for call in message.get("tool_calls", [])[:1]:
            call["extra_content"] = {"google": {"thought_signature": common.sealed(reasoning)}}
    elif _is("deepseek", request) or reply.reasoning:
        message["reasoning_content"] = reasoning
    if reply.refused:
        message |= {"content": None, "refusal": reply.text or "I cannot help with that."}
    finish = "tool_calls" if reply.tool_calls else "stop"
    return {
        "id": common.new_id("chatcmpl"),
        "object": "chat.completion",
        "created": int(time.time()),
        "model": request.body["model"],
        "choices": [
            {"index": 0, "message": message, "finish_reason": "length" if reply.truncated else finish}
        ],
        "usage": {
            "prompt_tokens": reply.input_tokens,
            "prompt_tokens_details": {"cached_tokens": reply.cached_tokens},
            "completion_tokens": reply.output_tokens,
            "total_tokens": reply.input_tokens + reply.output_tokens,
        },
    }
