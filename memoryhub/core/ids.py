"""Row ids: short enough for a model to quote, sorted by time, and valid in any installation."""

import base64
import re
import secrets
import threading
import time
from datetime import UTC, datetime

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
        return _encoded(_last)


def first_at(moment: datetime) -> str:
    """No id that was made from this moment on is smaller."""
    return _encoded(int(moment.timestamp() * 1000) << 45)


def made_at(row_id: str) -> datetime:
    return datetime.fromtimestamp((int(row_id, 32) >> 45) / 1000, UTC)


def _encoded(value: int) -> str:
    return base64.b32hexencode(value.to_bytes(15)).decode()[-LENGTH:].lower()
