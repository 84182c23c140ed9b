"""Everything that touches pydantic-ai. Importing it takes a second, so callers do so on first use.

Clients are bound to an event loop and are not thread-safe, while building one costs far more than a call.
So each process keeps its models on one loop, in a thread of its own, to which other threads hand requests.
"""

import asyncio
import functools
import os
import random
import threading
from collections.abc import Sequence
from typing import Any

from pydantic_ai import exceptions as failures
from pydantic_ai.direct import model_request
from pydantic_ai.messages import ModelMessage, ModelRequest, ModelResponse
from pydantic_ai.models import Model, ModelRequestParameters, infer_model
from pydantic_ai.output import OutputObjectDefinition
from pydantic_ai.profiles.openai import OpenAIModelProfile
from pydantic_ai.settings import ModelSettings
from pydantic_ai.tools import ToolDefinition

from memoryhub.llm.config import Config
from memoryhub.llm.errors import Cause, ModelError, Usage

COMPATIBLE = "openai-compatible"
FIRST_PAUSE = 0.5
MAX_PAUSE = 60.0
# Anthropic requires a limit, and its SDK switches to streaming somewhat above this one.
ANTHROPIC_MAX_TOKENS = 16_000

CAUSES: list[tuple[type[Exception], Cause, str]] = [
    (failures.ModelAuthenticationError, Cause.BAD_KEY, ""),
    (failures.ModelQuotaExceededError, Cause.QUOTA, ""),
    (failures.ModelContextWindowExceededError, Cause.TOO_LONG, ""),
    (failures.ModelNotFoundError, Cause.MISCONFIGURED, "the server knows no such model"),
    (failures.ModelRateLimitError, Cause.OUTAGE, "its rate limit was reached"),
    (failures.ModelConnectionError, Cause.OUTAGE, "the connection failed"),
    (TimeoutError, Cause.OUTAGE, "the request timed out"),
    (failures.ContentFilterError, Cause.REFUSED, ""),
    (failures.OutputTokenLimitExceeded, Cause.TRUNCATED, ""),
    (failures.ModelEmptyResponseError, Cause.EMPTY, ""),
    (failures.UnexpectedModelBehavior, Cause.MALFORMED, "it does not follow the API's format"),
]

_starting = threading.Lock()


@functools.cache
def _loop(pid: int) -> asyncio.AbstractEventLoop:
    """The cache is keyed on the process, since a forked worker inherits the loop but not its thread."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="llm", daemon=True).start()
    return loop


def _send_as_given(completions: Any) -> None:
    """The SDK walks each message against its types and changes none. In a long run that is most of a step."""
    create = completions.create
    completions.create = lambda *, messages, extra_body, **options: create(
        messages=[], extra_body={**(extra_body or {}), "messages": messages}, **options
    )


@functools.cache
def _model(pid: int, config: Config) -> Model:
    if config.base_url:
        from pydantic_ai.models.openai import OpenAIChatModel
        from pydantic_ai.providers.openai_compatible import OpenAICompatibleProvider

        if not config.base_url.startswith(("http://", "https://")):
            raise ModelError(
                Cause.MISCONFIGURED, "MEMORYHUB_LLM_BASE_URL must start with http:// or https://"
            )
        # Local servers enforce a schema while sampling but never show it to the model, so the prompt must.
        # Many of their chat templates take a single system message.
        profile = OpenAIModelProfile(
            supports_json_schema_output=True,
            native_output_requires_schema_in_instructions=True,
            openai_chat_supports_multiple_system_messages=False,
        )
        provider = OpenAICompatibleProvider(
            COMPATIBLE, base_url=config.base_url, api_key=config.api_key, profile=profile
        )
        # The SDK reads these from an OpenAI account's variables, which are not this server's business.
        provider.client.organization = provider.client.project = None
        provider.client.max_retries = 0
        _send_as_given(provider.client.chat.completions)
        return OpenAIChatModel(config.name, provider=provider)
    # This also keeps out pydantic-ai's "test", a pretend model.
    if ":" not in config.name:
        raise ModelError(
            Cause.MISCONFIGURED, "MEMORYHUB_LLM must read VENDOR:NAME unless MEMORYHUB_LLM_BASE_URL is set"
        )
    try:
        return infer_model(config.name)
    except (failures.UserError, ImportError) as error:
        # The first sentence names the missing variable or package; the rest is advice for programmers.
        raise ModelError(Cause.MISCONFIGURED, str(error).split(" or pass it")[0].split(". ")[0]) from None


def _settings(model: Model, max_tokens: int | None) -> ModelSettings:
    # This module retries by itself. The setting makes a copy of the client, which would read the variables again.
    settings: Any = {} if model.system == COMPATIBLE else {"max_retries": 0}
    if model.system == "anthropic":
        max_tokens = max_tokens or ANTHROPIC_MAX_TOKENS
    if model.system == "openai":
        settings["openai_store"] = False  # Erasure could not reach a copy kept by the vendor.
    if max_tokens:
        settings["max_tokens"] = max_tokens
    return settings


def _parameters(
    model: Model, tools: Sequence[ToolDefinition], schema: dict[str, Any] | None
) -> ModelRequestParameters:
    if schema is None:
        return ModelRequestParameters(function_tools=list(tools))
    if model.profile.get("supports_json_schema_output"):
        output = OutputObjectDefinition(json_schema=schema, name=schema.get("title"), strict=True)
        return ModelRequestParameters(output_mode="native", output_object=output)
    answer = ToolDefinition(
        name="answer", description="Give your answer.", parameters_json_schema=schema, kind="output"
    )
    return ModelRequestParameters(output_mode="tool", output_tools=[answer], allow_text_output=False)


def _explain(error: Exception) -> ModelError:
    """Say what went wrong in our own words: servers quote keys and prompts in theirs."""
    status = getattr(error, "status_code", None)
    if status:
        fallback = (Cause.OUTAGE if status >= 500 or status in (408, 429) else Cause.REJECTED, "")
    else:
        fallback = (Cause.MALFORMED, f"reading it raised {type(error).__name__}")
    known = ((cause, detail) for kind, cause, detail in CAUSES if isinstance(error, kind))
    cause, detail = next(known, fallback)
    if status:
        detail = f"{detail} (HTTP {status})" if detail else f"HTTP {status}"
    return ModelError(cause, detail)


async def _call(
    config: Config,
    messages: Sequence[ModelMessage],
    tools: Sequence[ToolDefinition],
    schema: dict[str, Any] | None,
    max_tokens: int | None,
) -> ModelResponse:
    model = _model(os.getpid(), config)
    settings, parameters = _settings(model, max_tokens), _parameters(model, tools, schema)
    attempt = 0
    while True:
        try:
            async with asyncio.timeout(config.timeout):
                return await model_request(
                    model, messages, model_settings=settings, model_request_parameters=parameters
                )
        except failures.UserError:
            raise ModelError(Cause.REJECTED, "the model does not support what was asked of it") from None
        except Exception as error:
            failure = _explain(error)
            retry_after = getattr(error, "retry_after", None)
        # The failure is raised outside the handler, so that no traceback carries the server's own message.
        pause = retry_after or FIRST_PAUSE * 2**attempt * random.uniform(0.75, 1)
        if failure.cause != Cause.OUTAGE or attempt >= config.retries:
            raise failure
        if pause > MAX_PAUSE:
            raise ModelError(Cause.OUTAGE, f"it asks to be left alone for {pause:.0f} seconds")
        await asyncio.sleep(pause)
        attempt += 1


def usage_of(response: ModelResponse) -> Usage:
    return Usage(response.usage.input_tokens, response.usage.output_tokens)


def one_turn(instructions: str, prompt: str) -> list[ModelMessage]:
    return [ModelRequest.user_text_prompt(prompt, instructions=instructions)]


def call(
    config: Config,
    messages: Sequence[ModelMessage],
    *,
    tools: Sequence[ToolDefinition] = (),
    schema: dict[str, Any] | None = None,
    max_tokens: int | None = None,
) -> ModelResponse:
    with _starting:
        loop = _loop(os.getpid())
    response = asyncio.run_coroutine_threadsafe(
        _call(config, messages, tools, schema, max_tokens), loop
    ).result()
    if response.finish_reason == "content_filter":
        raise ModelError(Cause.REFUSED, usage=usage_of(response))
    if response.finish_reason == "length":
        raise ModelError(Cause.TRUNCATED, usage=usage_of(response))
    if not response.tool_calls and not (response.text or "").strip():
        raise ModelError(Cause.EMPTY, usage=usage_of(response))
    return response
