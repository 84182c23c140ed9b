"""Row ids: short enough for a model to quote, sorted by time, and valid in any installation."""

import base64
import re
import secrets
import threading
import time

LENGTH = 18
PATTERN = re.compile(rf"[0-9a-v]{{{LENGTH}}}")

_lock = threading.Lock()
_last = 0


def new_id() -> str:
    """45 bits of milliseconds, then 45 random ones. Within a process each id exceeds the one before."""
    global _last
    fresh = (time.time_ns() // 1_000_000) << 45 | secrets.randbits(44)
    with _lock:
        is_new_millisecond = fresh >> 45 > _last >> 45
        _last = fresh if is_new_millisecond else _last + 1
        value = _last
    return base64.b32hexencode(value.to_bytes(15)).decode()[-LENGTH:].lower()
