"""From what a server did to a `ModelError`. pydantic-ai sorts most errors, and the rest are sorted here."""

import re
from collections.abc import Sequence
from urllib.parse import urlsplit

from pydantic_ai import exceptions
from pydantic_ai.messages import ModelMessage, ModelRequest, ModelResponse

from memoryhub.llm.config import Config
from memoryhub.llm.errors import Cause, ModelError, Usage
from memoryhub.llm.servers import COMPATIBLE, Server

CAUSES: list[tuple[type[Exception], Cause, str]] = [
    (exceptions.ModelAuthenticationError, Cause.BAD_KEY, ""),
    (exceptions.ModelQuotaExceededError, Cause.QUOTA, ""),
    (exceptions.ModelContextWindowExceededError, Cause.TOO_LONG, ""),
    (exceptions.ModelNotFoundError, Cause.MISCONFIGURED, "the server knows no such model"),
    (exceptions.ModelRateLimitError, Cause.OUTAGE, "its rate limit was reached"),
    (exceptions.ModelOverloadedError, Cause.OUTAGE, "it is overloaded"),
    (exceptions.ModelConnectionError, Cause.OUTAGE, "the connection failed"),
    (TimeoutError, Cause.OUTAGE, "the request timed out"),
    (exceptions.ContentFilterError, Cause.REFUSED, ""),
    (exceptions.OutputTokenLimitExceeded, Cause.TRUNCATED, ""),
    (exceptions.ModelEmptyResponseError, Cause.EMPTY, ""),
    (exceptions.UnexpectedModelBehavior, Cause.MALFORMED, "it does not follow the API's format"),
    (exceptions.UserError, Cause.REJECTED, "the model does not support what was asked of it"),
]
BUSY_STATUSES = (429, 502, 503, 504, 529)
# A gateway such as OpenRouter passes on the words of the server behind it, so these are looked for in the whole body.
TOO_LONG = re.compile(
    "exceed_context_size_error|exceeds the available context size|context size has been exceeded"  # llama.cpp
    "|exceeds the maximum number of tokens"  # Gemini
    "|prompt is too long|request_too_large"  # Anthropic
    "|context_length_exceeded|maximum context length|exceeds? (the )?context (window|length|limit)",
    re.IGNORECASE,
)
# llama.cpp rounds its context up to a multiple of this.
CONTEXT_STEP = 256
REASON_LENGTH = 1000
OLLAMA_PORT = 11434
OLLAMA_DEFAULT_CONTEXT = 4096
# No server has a context below this, so a smaller count says that the server does not count properly.
SMALLEST_CONTEXT = 2000


def explain(error: Exception, server: Server) -> ModelError:
    """Say what went wrong in our own words. The server's words are kept apart, since they can quote the prompt."""
    status = getattr(error, "status_code", None)
    body = getattr(error, "body", None)
    cause, detail = _cause(error, status)
    if cause in (Cause.REJECTED, Cause.OUTAGE) and status != 429 and TOO_LONG.search(str(body)):
        cause, detail = Cause.TOO_LONG, ""
    if status:
        detail = f"{detail} (HTTP {status})" if detail else f"HTTP {status}"
    failure = ModelError(cause, detail)
    failure.is_busy = cause == Cause.OUTAGE and status in BUSY_STATUSES
    failure.retry_after = getattr(error, "retry_after", None) or 0
    # A server that refuses a key quotes part of it.
    if cause != Cause.BAD_KEY:
        failure.reason = _without_key(_message(body), server)[:REASON_LENGTH]
    if not status and isinstance(error, exceptions.UserError):
        failure.reason = str(error)[:REASON_LENGTH]
    return failure


def _cause(error: Exception, status: int | None) -> tuple[Cause, str]:
    for kind, cause, detail in CAUSES:
        if isinstance(error, kind):
            return cause, detail
    if not status:
        return Cause.MALFORMED, f"reading it raised {type(error).__name__}"
    if status >= 500 or status in (408, 429):
        return Cause.OUTAGE, ""
    return Cause.REJECTED, ""


def _message(body: object) -> str:
    """Find the sentence in an error's body. Gemini wraps its error in a list, and OpenRouter adds its upstream's."""
    if isinstance(body, list):
        return " ".join(map(_message, body))
    if isinstance(body, dict):
        found = [_message(body.get(key)) for key in ("error", "message", "detail", "metadata", "raw")]
        return " ".join(filter(None, found))
    return body.strip() if isinstance(body, str) else ""


def _without_key(text: str, server: Server) -> str:
    key = getattr(server.client, "api_key", None)
    return text.replace(key, "[key]") if key and isinstance(key, str) else text


def check_reply(response: ModelResponse) -> None:
    usage = Usage.of(response)
    details = response.provider_details or {}
    if response.finish_reason == "content_filter":
        refusal = ModelError(Cause.REFUSED, usage=usage)
        refusal.reason = str(details.get("refusal") or response.text or "")[:REASON_LENGTH]
        raise refusal
    if details.get("finish_reason") == "model_context_window_exceeded":
        raise ModelError(Cause.TOO_LONG, usage=usage)
    if response.finish_reason == "length":
        raise ModelError(Cause.TOO_LONG if _filled_context(response) else Cause.TRUNCATED, usage=usage)


def _filled_context(response: ModelResponse) -> bool:
    """llama.cpp ends a reply at the end of its context just as at a limit on the reply. Only the sum tells which."""
    used = Usage.of(response)
    total = used.input_tokens + used.output_tokens
    is_mostly_prompt = used.input_tokens > used.output_tokens
    return response.provider_name == COMPATIBLE and is_mostly_prompt and total % CONTEXT_STEP == 0


def check_prompt_was_read(
    config: Config, server: Server, messages: Sequence[ModelMessage], response: ModelResponse
) -> None:
    """Ollama cuts a long prompt and answers as if nothing had happened. Only its count of tokens shows that."""
    read = response.usage.input_tokens
    if server.model.system not in (COMPATIBLE, "ollama") or read < SMALLEST_CONTEXT:
        return
    is_ollama = server.model.system == "ollama" or urlsplit(config.base_url).port == OLLAMA_PORT
    fills_default = is_ollama and not config.context_tokens and 0 <= OLLAMA_DEFAULT_CONTEXT - read <= 1
    if fills_default or read < _words(messages):
        detail = f"the server read only {read:,} tokens of it (for Ollama, raise OLLAMA_CONTEXT_LENGTH)"
        raise ModelError(Cause.TOO_LONG, detail, Usage.of(response))


def _words(messages: Sequence[ModelMessage]) -> int:
    """Count the words that were sent, each a token at least. Templates may drop reasoning, so it is left out."""
    texts = []
    for message in messages:
        if isinstance(message, ModelRequest):
            texts += [str(getattr(part, "content", "")) for part in message.parts]
        else:
            texts.append(message.text or "")
    return sum(len(text.split()) for text in texts)
