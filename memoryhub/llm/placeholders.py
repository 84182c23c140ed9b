"""Placeholders for reasoning that a server demands back, in replies that have none.

A reply has none if forgetting dropped it, or if another model or an earlier release wrote the reply. pydantic-ai covers
this for vendors that it can recognise, but not behind a plain OpenAI-compatible address.
"""

from collections.abc import Sequence
from dataclasses import replace

from pydantic_ai.messages import ModelMessage, ModelResponse, ThinkingPart

from memoryhub.llm.servers import COMPATIBLE, Server

# https://ai.google.dev/gemini-api/docs/thought-signatures gives this value for calls that Gemini did not sign.
SIGNATURE = "thought_signature"
UNSIGNED = {"extra_content": {"google": {SIGNATURE: "skip_thought_signature_validator"}}}
# https://api-docs.deepseek.com/guides/thinking_mode
REASONING = "reasoning_content"
NOT_KEPT = "(not kept)"


def learn_from_reply(server: Server, response: ModelResponse) -> None:
    """A server that sends one of the fields will want it back."""
    if any(SIGNATURE in str(call.provider_details) for call in response.tool_calls):
        server.required_fields.add(SIGNATURE)
    if any(isinstance(part, ThinkingPart) and part.id == REASONING for part in response.parts):
        server.required_fields.add(REASONING)


def learn_from_refusal(server: Server, reason: str) -> None:
    server.required_fields.update(name for name in (SIGNATURE, REASONING) if name in reason)


def filled_in(server: Server, messages: Sequence[ModelMessage]) -> list[ModelMessage]:
    if server.model.system != COMPATIBLE or not server.required_fields:
        return list(messages)
    return [
        _filled(message, server.required_fields) if isinstance(message, ModelResponse) else message
        for message in messages
    ]


def _filled(response: ModelResponse, required: set[str]) -> ModelResponse:
    parts = list(response.parts)
    has_reasoning = any(isinstance(part, ThinkingPart) for part in parts)
    if SIGNATURE in required and response.tool_calls:
        # Gemini signs only the first call of a reply.
        first = response.tool_calls[0]
        if SIGNATURE not in str(first.provider_details):
            parts[parts.index(first)] = replace(first, provider_name=COMPATIBLE, provider_details=UNSIGNED)
    if REASONING in required and not has_reasoning and response.provider_name != COMPATIBLE:
        parts.insert(0, ThinkingPart(NOT_KEPT, id=REASONING, provider_name=COMPATIBLE))
    return replace(response, parts=parts)
