"""Sending a request through pydantic-ai. Importing that takes a second, so callers import this on first use.

Clients are bound to an event loop and are not thread-safe, while building one costs far more than a call.
So each process keeps its models on one loop, in a thread of its own, to which other threads hand requests.
"""

import asyncio
import functools
import os
import random
import re
import threading
from collections.abc import Coroutine, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from pydantic_ai.direct import model_request
from pydantic_ai.messages import ModelMessage, ModelResponse
from pydantic_ai.models import ModelRequestParameters
from pydantic_ai.output import OutputObjectDefinition
from pydantic_ai.tools import ToolDefinition

from memoryhub.llm import failures, placeholders
from memoryhub.llm.config import Config
from memoryhub.llm.errors import Cause, ModelError
from memoryhub.llm.servers import Server, server_for, settings_for

T = TypeVar("T")

FIRST_PAUSE = 0.5
# A pause holds the caller's thread, so a longer one is left to the caller.
MAX_PAUSE = 3.0
# Gemini says "too many states" of a schema that is too complex for it.
ABOUT_JSON_SCHEMA = re.compile("response_format|json_schema|too many states")

_starting = threading.Lock()


@dataclass(frozen=True)
class Call:
    messages: Sequence[ModelMessage]
    tools: Sequence[ToolDefinition] = ()
    # This is the JSON schema of a structured answer.
    schema: dict[str, Any] | None = None
    max_tokens: int | None = None
    # Writing to a vendor's cache costs extra, so it is asked for only where the next request repeats this one.
    cache: bool = False


@functools.cache
def _loop(pid: int) -> asyncio.AbstractEventLoop:
    """The cache is keyed on the process, since a forked worker inherits the loop but not its thread."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="llm", daemon=True).start()
    return loop


def _wait_for(work: Coroutine[Any, Any, T]) -> T:
    with _starting:
        loop = _loop(os.getpid())
    return asyncio.run_coroutine_threadsafe(work, loop).result()


def _parameters(server: Server, call: Call) -> ModelRequestParameters:
    if call.schema is None:
        return ModelRequestParameters(function_tools=list(call.tools))
    profile = server.model.profile
    output = OutputObjectDefinition(json_schema=call.schema, name=call.schema.get("title"), strict=True)
    if profile.get("supports_json_schema_output") and not server.refuses_json_schema:
        return ModelRequestParameters(output_mode="native", output_object=output)
    if profile.get("supports_json_object_output"):
        return ModelRequestParameters(output_mode="prompted", output_object=output)
    answer = ToolDefinition(
        name="answer", description="Give your answer.", parameters_json_schema=call.schema, kind="output"
    )
    return ModelRequestParameters(output_mode="tool", output_tools=[answer], allow_text_output=False)


async def _attempt(server: Server, config: Config, call: Call) -> ModelResponse | ModelError:
    """A failure is returned and not raised, so that no traceback carries the server's own message."""
    settings = settings_for(server, config, max_tokens=call.max_tokens, cache=call.cache)
    try:
        async with asyncio.timeout(config.timeout):
            return await model_request(
                server.model,
                placeholders.filled_in(server, call.messages),
                model_settings=settings,
                model_request_parameters=_parameters(server, call),
            )
    except Exception as error:
        return failures.explain(error, server)


async def _adapted_attempt(server: Server, config: Config, call: Call) -> ModelResponse | ModelError:
    """If the server refuses the request's form and says why, ask once more in the form that it wants."""
    known = (set(server.required_fields), server.refuses_json_schema)
    outcome = await _attempt(server, config, call)
    if isinstance(outcome, ModelError) and outcome.cause == Cause.REJECTED:
        placeholders.learn_from_refusal(server, outcome.reason)
        if call.schema and ABOUT_JSON_SCHEMA.search(outcome.reason):
            server.refuses_json_schema = True
        if known != (server.required_fields, server.refuses_json_schema):
            return await _attempt(server, config, call)
    return outcome


async def _send(config: Config, call: Call) -> ModelResponse:
    server = server_for(config)
    attempt = 0
    while isinstance(outcome := await _adapted_attempt(server, config, call), ModelError):
        if outcome.cause != Cause.OUTAGE or attempt >= config.retries:
            raise outcome
        pause = outcome.retry_after or min(FIRST_PAUSE * 2**attempt, MAX_PAUSE) * random.uniform(0.75, 1)
        if pause > MAX_PAUSE:
            outcome.detail = f"it asks to be left alone for {pause:.0f} seconds"
            raise outcome
        await asyncio.sleep(pause)
        attempt += 1
    placeholders.learn_from_reply(server, outcome)
    failures.check_prompt_was_read(config, server, call.messages, outcome)
    failures.check_reply(outcome)
    return outcome


def send(config: Config, call: Call) -> ModelResponse:
    return _wait_for(_send(config, call))


def known_context_tokens(config: Config) -> int | None:
    async def look_up() -> int | None:
        return server_for(config).model.context_window

    return _wait_for(look_up())
