"""The Python client. It needs no Django, and loads its HTTP library only when it is asked for."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .clients import AsyncClient, Client
    from .conversation import Memory
    from .transport import MemoryHubError

__all__ = ["AsyncClient", "Client", "Memory", "MemoryHubError"]

_MODULES = {
    "AsyncClient": "clients",
    "Client": "clients",
    "Memory": "conversation",
    "MemoryHubError": "transport",
}


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(name)
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
