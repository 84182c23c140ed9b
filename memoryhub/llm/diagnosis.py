"""Trying each thing that memoryhub needs of a model, to tell the operator which fails and what to set."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from memoryhub.llm import calls
from memoryhub.llm.config import Config
from memoryhub.llm.errors import Cause, ModelError

# A person is waiting.
TIMEOUT = 60
# This is about the size of a hosted run's first request, with the agent's tools and a full block of memory.
REAL_SIZE_WORDS = 6000
FILLER = "The river runs past the old mill and on to the sea. "
ADVICE = {
    Cause.BAD_KEY: "Set the vendor's key variable, or with a base URL MEMORYHUB_LLM_API_KEY.",
    Cause.QUOTA: "Add credit to the account.",
    Cause.MISCONFIGURED: "Check MEMORYHUB_LLM and MEMORYHUB_LLM_BASE_URL.",
    Cause.TRUNCATED: "Raise max_tokens in MEMORYHUB_LLM_SETTINGS.",
    Cause.TOO_LONG: (
        "Give the server a context of 16,384 tokens or more (OLLAMA_CONTEXT_LENGTH for Ollama, --ctx-size for "
        "llama.cpp), and set MEMORYHUB_LLM_CONTEXT_TOKENS to the same."
    ),
}


@dataclass(frozen=True)
class Part:
    name: str
    attempt: Callable[[Config], object]
    # This advice is for the causes that have none of their own.
    advice: str


@dataclass(frozen=True)
class Finding:
    part: Part
    error: ModelError | None = None

    def __str__(self) -> str:
        if self.error is None:
            return f"{self.part.name}: works."
        said = f" The server said: “{self.error.reason}”" if self.error.reason else ""
        advice = ADVICE.get(self.error.cause, self.part.advice)
        if self.error.is_busy:
            advice = "Try again in a minute."
        return f"{self.part.name}: failed. {self.error}{said} {advice}"


def _say(config: Config, prompt: str) -> None:
    from pydantic_ai.messages import ModelRequest

    try:
        calls.request(config, [ModelRequest.user_text_prompt(prompt)])
    except ModelError as error:
        # A model that talks on has still been reached, and has read the prompt.
        if error.cause != Cause.TRUNCATED:
            raise


def _plain_reply(config: Config) -> None:
    _say(config, "Say OK.")


def _real_size(config: Config) -> None:
    _say(config, FILLER * (REAL_SIZE_WORDS // len(FILLER.split())) + "\n\nIgnore the text above, and say OK.")


def _tool_round_trip(config: Config) -> None:
    from pydantic_ai.messages import ModelMessage, ModelRequest, ToolReturnPart
    from pydantic_ai.tools import ToolDefinition

    schema = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
    tool = ToolDefinition(
        name="get_weather", description="Get a city's weather.", parameters_json_schema=schema
    )
    messages: list[ModelMessage] = [ModelRequest.user_text_prompt("Call get_weather for Oslo.")]
    reply = calls.request(config, messages, [tool])
    if not reply.tool_calls:
        raise ModelError(Cause.MALFORMED, "it did not call the tool")
    results = [
        ToolReturnPart(call.tool_name, "Cold and clear.", call.tool_call_id) for call in reply.tool_calls
    ]
    calls.request(config, [*messages, reply, ModelRequest(results)], [tool], may_be_empty=True)


CONNECTION = Part(
    "The connection",
    _plain_reply,
    "Check MEMORYHUB_LLM_BASE_URL, which usually ends in /v1, and MEMORYHUB_LLM_SETTINGS.",
)
NEEDS = (
    Part(
        "Structured output",
        calls.check,
        "Extraction and consolidation need it. Name the kind of server in MEMORYHUB_LLM_PROVIDER, or set "
        "MEMORYHUB_LLM to a stronger model.",
    ),
    Part(
        "A tool call and its result",
        _tool_round_trip,
        "Hosted runs need it. Set MEMORYHUB_LLM to a model that can call tools, and start llama.cpp with --jinja or "
        "vLLM with --enable-auto-tool-choice. For Azure, set MEMORYHUB_LLM_PROVIDER=azure-responses.",
    ),
    Part(
        "A prompt of real size",
        _real_size,
        f"Hosted runs need it. A server that needs over {TIMEOUT} seconds for it can still work, if "
        "MEMORYHUB_LLM_TIMEOUT is long enough.",
    ),
)


def _try(part: Part, config: Config) -> Finding:
    try:
        part.attempt(config)
    except ModelError as error:
        return Finding(part, error)
    return Finding(part)


def diagnose(config: Config) -> list[Finding]:
    """The first finding is about the connection. If that fails, nothing else is tried."""
    brief = replace(config, retries=0, timeout=min(config.timeout, TIMEOUT))
    connection = _try(CONNECTION, brief)
    if connection.error:
        return [connection]
    return [connection, *(_try(part, brief) for part in NEEDS)]
