"""Long work that the threads of a process do one after another, and drop once nobody waits for it."""

import threading
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from weakref import WeakValueDictionary

from memoryhub.core.errors import CallerLeft

# Within a request, the event is set once its caller has closed the connection.
caller_left: ContextVar[threading.Event | None] = ContextVar("caller_left", default=None)

_turns: WeakValueDictionary[Hashable, threading.Semaphore] = WeakValueDictionary()
_lock = threading.Lock()


@contextmanager
def taking_turns(*key: Hashable) -> Iterator[None]:
    """Wait until no other thread is in a block with this key. That one may have done the same work meanwhile."""
    with _lock:
        turn = _turns.setdefault(key, threading.Semaphore())
    with turn:
        has_left = caller_left.get()
        if has_left and has_left.is_set():
            raise CallerLeft("The caller closed the connection, so its call was dropped.")
        yield
