"""The Python client. It needs no Django, and loads its HTTP library only when it is asked for."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .clients import AsyncClient, Client
    from .transport import MemoryHubError

__all__ = ["AsyncClient", "Client", "MemoryHubError"]


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(name)
    module = "transport" if name == "MemoryHubError" else "clients"
    return getattr(import_module(f"{__name__}.{module}"), name)
