"""Keeping glibc from holding on to what the models have freed. Elsewhere these do nothing."""

import ctypes
import sys

_M_ARENA_MAX = -8


def _call(name: str, *arguments: int) -> None:
    if sys.platform == "linux" and (function := getattr(ctypes.CDLL(None), name, None)):
        function(*arguments)


def share_between_threads() -> None:
    """Call before threads start. Each would otherwise keep a heap of its own."""
    _call("mallopt", _M_ARENA_MAX, 2)


def release() -> None:
    """Hand freed memory back to the system: over 100 MB after a conversion or bulk work."""
    _call("malloc_trim", 0)
