"""From the operator's settings to a pydantic-ai model. The library's providers and profiles know the vendors."""

import functools
import inspect
import os
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

from pydantic_ai.exceptions import UserError
from pydantic_ai.models import Model, infer_model
from pydantic_ai.providers import Provider, infer_provider_class
from pydantic_ai.settings import ModelSettings

from memoryhub.llm.config import Config
from memoryhub.llm.errors import Cause, ModelError

COMPATIBLE = "openai-compatible"
PROVIDER_OF_HOST = {
    "api.anthropic.com": "anthropic",
    "api.deepseek.com": "deepseek",
    "openrouter.ai": "openrouter",
}
# The vendors' SDKs wait this long unless they are told otherwise.
SDK_TIMEOUT = 600
# Anthropic's SDK expects this pace when it decides whether a reply can arrive in time.
ANTHROPIC_TOKENS_PER_SECOND = 128_000 / 3600
MIN_REPLY_TOKENS = 4096


@dataclass
class Server:
    """A model, with what this process has learned about the server that answers for it."""

    model: Model
    # The server demands these fields in every earlier reply. `placeholders` names them.
    required_fields: set[str] = field(default_factory=set)
    refuses_json_schema: bool = False

    @property
    def client(self) -> Any:
        return getattr(self.model, "client", None)


def server_for(config: Config) -> Server:
    return _server(os.getpid(), config.name, config.base_url, config.api_key, config.provider)


@functools.cache
def _server(pid: int, name: str, base_url: str, api_key: str, provider: str) -> Server:
    try:
        if base_url:
            return Server(_model_at(base_url, name, api_key, provider))
        # This also keeps out pydantic-ai's "test", a pretend model.
        if ":" not in name:
            raise _misconfigured("MEMORYHUB_LLM must read VENDOR:NAME unless MEMORYHUB_LLM_BASE_URL is set")
        return Server(infer_model(name))
    except (UserError, ImportError) as error:
        # The first sentence names the missing variable or package; the rest is advice for programmers.
        raise _misconfigured(str(error).split(" or pass it")[0].split(". ")[0]) from None


def _misconfigured(detail: str) -> ModelError:
    return ModelError(Cause.MISCONFIGURED, detail)


def _model_at(base_url: str, name: str, api_key: str, provider: str) -> Model:
    if not base_url.startswith(("http://", "https://")):
        raise _misconfigured("MEMORYHUB_LLM_BASE_URL must start with http:// or https://")
    # Without a key, an SDK would send this server the one in its vendor's variable.
    api_key = api_key or "api-key-not-set"
    provider = provider or PROVIDER_OF_HOST.get(urlsplit(base_url).hostname or "", "")
    if not provider:
        return _compatible_model(base_url, name, api_key)
    return infer_model(f"{provider}:{name}", lambda kind: _provider_at(base_url, api_key, kind))


def _openai_client(base_url: str, api_key: str) -> Any:
    from openai import AsyncOpenAI

    client = AsyncOpenAI(base_url=base_url, api_key=api_key, max_retries=0)
    # The SDK reads these from an OpenAI account's variables, which are not this server's business.
    client.organization = client.project = None
    return client


def _provider_at(base_url: str, api_key: str, kind: str) -> Provider[Any]:
    try:
        provider: Any = infer_provider_class(kind)
    except ValueError:
        raise _misconfigured("MEMORYHUB_LLM_PROVIDER is not the name of a pydantic-ai provider") from None
    accepted = inspect.signature(provider).parameters
    if "openai_client" in accepted:
        return provider(openai_client=_openai_client(base_url, api_key))
    if {"base_url", "api_key"} <= accepted.keys():
        return provider(base_url=base_url, api_key=api_key)
    raise _misconfigured(f"the provider {kind} takes no MEMORYHUB_LLM_BASE_URL")


def _compatible_model(base_url: str, name: str, api_key: str) -> Model:
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.profiles.openai import OpenAIModelProfile
    from pydantic_ai.providers.openai_compatible import OpenAICompatibleProvider

    # Local servers enforce a schema while sampling but never show it to the model, so the prompt must.
    # Many of their chat templates take a single system message.
    profile = OpenAIModelProfile(
        supports_json_schema_output=True,
        supports_json_object_output=True,
        native_output_requires_schema_in_instructions=True,
        openai_chat_supports_multiple_system_messages=False,
    )
    client = _openai_client(base_url, api_key)
    _send_as_given(client.chat.completions)
    provider = OpenAICompatibleProvider(COMPATIBLE, openai_client=client, profile=profile)
    return OpenAIChatModel(name, provider=provider)


def _send_as_given(completions: Any) -> None:
    """The SDK walks each message against its types and changes none. In a long run that is most of a step."""
    create = completions.create
    completions.create = lambda *, messages, extra_body, **options: create(
        messages=[], extra_body={**(extra_body or {}), "messages": messages}, **options
    )


def _is_setting(name: str) -> bool:
    """A setting is common to all vendors, or begins with the name of one."""
    if name in ModelSettings.__annotations__:
        return True
    try:
        infer_provider_class(name.partition("_")[0])
    except (ValueError, ImportError):
        return False
    return "_" in name


def settings_for(server: Server, config: Config, *, max_tokens: int | None, cache: bool) -> ModelSettings:
    """Return memoryhub's defaults, with the operator's settings over them."""
    for name in config.settings:
        if not _is_setting(name):
            raise _misconfigured(
                f"{name} in MEMORYHUB_LLM_SETTINGS is no model setting; a server's own fields go in extra_body"
            )
    model = server.model
    settings: Any = {}
    # memoryhub retries by itself. The setting makes a copy of the client, which reads the vendor's variables again.
    if getattr(server.client, "max_retries", None) != 0:
        settings["max_retries"] = 0
    if config.timeout > SDK_TIMEOUT:
        settings["timeout"] = config.timeout
    if cache:
        settings["cache"] = True
    if model.system == "anthropic":
        settings["max_tokens"] = max(int(config.timeout * ANTHROPIC_TOKENS_PER_SECOND), MIN_REPLY_TOKENS)
    if model.system in ("openai", "azure"):
        settings["openai_store"] = False  # Erasure could not reach a copy kept by the vendor.
    settings |= config.settings
    if max_tokens:
        settings["max_tokens"] = max_tokens
    return settings
