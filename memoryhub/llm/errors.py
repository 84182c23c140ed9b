from dataclasses import dataclass
from enum import StrEnum
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic_ai.messages import ModelResponse


@dataclass(frozen=True)
class Usage:
    input_tokens: int = 0
    output_tokens: int = 0
    # These are the input tokens that the server read from its cache.
    cached_tokens: int = 0

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            self.input_tokens + other.input_tokens,
            self.output_tokens + other.output_tokens,
            self.cached_tokens + other.cached_tokens,
        )

    @classmethod
    def of(cls, response: "ModelResponse") -> "Usage":
        used = response.usage
        return cls(used.input_tokens, used.output_tokens, used.cache_read_tokens)


class Cause(StrEnum):
    EMPTY = "empty"
    MALFORMED = "malformed"
    TRUNCATED = "truncated"
    REFUSED = "refused"
    OUTAGE = "outage"
    BAD_KEY = "bad_key"
    QUOTA = "quota"
    TOO_LONG = "too_long"
    REJECTED = "rejected"
    MISCONFIGURED = "misconfigured"


SENTENCES = {
    Cause.EMPTY: "The model's reply was empty",
    Cause.MALFORMED: "The model's reply was malformed",
    Cause.TRUNCATED: "The model's reply was truncated at its length limit",
    Cause.REFUSED: "The model refused to answer",
    Cause.OUTAGE: "The model server is unavailable",
    Cause.BAD_KEY: "The model server did not accept the API key",
    Cause.QUOTA: "The account at the model server is out of quota",
    Cause.TOO_LONG: "The prompt is longer than the model's context window",
    Cause.REJECTED: "The model server rejected the request",
    Cause.MISCONFIGURED: "The model is not set up correctly",
}


class ModelError(Exception):
    """A call that gave no usable reply. Its message is safe to store and log: it holds no key, prompt or reply."""

    # These are the server's own words. They can quote the prompt, so they must never reach a log.
    reason = ""
    # The server is overloaded or has limited the rate, which passes by itself.
    is_busy = False
    # The server asked for a pause of this many seconds.
    retry_after = 0.0

    def __init__(self, cause: Cause, detail: str = "", usage: Usage | None = None) -> None:
        super().__init__(cause, detail, usage)
        self.cause = cause
        self.detail = detail
        self.usage = usage or Usage()

    def __str__(self) -> str:
        return f"{SENTENCES[self.cause]}: {self.detail}." if self.detail else f"{SENTENCES[self.cause]}."
