from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Config:
    """Which model to call.

    With `base_url`, `name` is that server's own model name and `api_key` is its key.
    Without it, `name` is a pydantic-ai name such as `anthropic:NAME`, keyed from the vendor's usual variable.
    """

    name: str
    # A URL can carry credentials too.
    base_url: str = field(default="", repr=False)
    api_key: str = field(default="", repr=False)
    timeout: float = 600.0
    """Seconds for one attempt, from connecting to the last byte."""
    retries: int = 2
    """Further attempts after an outage or a rate limit."""
    provider: str = ""
    """pydantic-ai's name for the kind of server at `base_url`."""
    settings: Mapping[str, object] = field(default_factory=dict, repr=False)
    """pydantic-ai's model settings, which can hold headers."""
    context_tokens: int = 0
    """How many tokens the server takes in one request, or 0 if the operator has not said."""
