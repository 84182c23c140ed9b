"""The installed providers: the built-in ones, then those that MEMORYHUB_PROVIDERS names."""

from functools import cache

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.utils.module_loading import import_string

from memoryhub.core.errors import Unavailable
from memoryhub.harness.contract import Provider
from memoryhub.harness.models import Agent

PACKAGE = "memoryhub.harness.providers"
BUILT_IN = (
    "topic_memory.TopicMemory",
    "file_memory.FileMemory",
    "file_access.FileAccess",
    "modes.Modes",
    "todos.Todos",
    "sub_agents.SubAgents",
    "approvals.Approvals",
    "compaction.Compaction",
)


@cache
def _load(paths: tuple[str, ...]) -> dict[str, Provider]:
    found: dict[str, Provider] = {}
    for path in (*(f"{PACKAGE}.{name}" for name in BUILT_IN), *paths):
        try:
            provider = import_string(path)()
        except ImportError as error:
            raise ImproperlyConfigured(f"MEMORYHUB_PROVIDERS: {error}") from None
        if not isinstance(provider, Provider) or getattr(provider, "source_id", "") in ("", *found):
            raise ImproperlyConfigured(
                f"MEMORYHUB_PROVIDERS: {path} is no Provider with a source_id of its own."
            )
        found[provider.source_id] = provider
    return found


def installed() -> dict[str, Provider]:
    return _load(tuple(settings.PROVIDERS))


def is_built_in(provider: Provider) -> bool:
    return type(provider).__module__.startswith(f"{PACKAGE}.")


def of(agent: Agent) -> list[Provider]:
    if missing := set(agent.providers) - set(installed()):
        raise Unavailable(
            f"The agent {agent.name} needs providers that are not installed: {', '.join(missing)}."
        )
    return [provider for name, provider in installed().items() if name in agent.providers]
