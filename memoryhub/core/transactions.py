"""Short write transactions, and a way to make several of them commit as one."""

import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from typing import Any

from django.db import connection, transaction
from django.db.models import QuerySet

# SQLite makes waiting writers sleep and poll. A lock hands over at once, within this process.
_sqlite_writer_lock = threading.RLock()
# Inside `one_transaction()`: a list that holds the open transaction, once one has begun.
_joined: ContextVar[list[ExitStack] | None] = ContextVar("joined", default=None)
_fence: ContextVar[Callable[[], None] | None] = ContextVar("fence", default=None)


def _begin(stack: ExitStack) -> None:
    stack.enter_context(_atomic_with_writer_lock())
    if fence := _fence.get():
        fence()


@contextmanager
def _atomic_with_writer_lock() -> Iterator[None]:
    with ExitStack() as lock:
        if connection.vendor == "sqlite" and not connection.in_atomic_block:
            lock.enter_context(_sqlite_writer_lock)
        with transaction.atomic():
            # The lock's release is registered first, so that slow on_commit work keeps no other writer waiting.
            transaction.on_commit(lock.close)
            yield


@contextmanager
def writing() -> Iterator[None]:
    """Use in place of `transaction.atomic()`. Never run a model or call the network inside it."""
    joined = _joined.get()
    if joined:
        with transaction.atomic():
            yield
        return
    with ExitStack() as stack:
        _begin(stack)
        if joined is None:
            yield
            return
        token = _joined.set([stack])
        try:
            yield
        finally:
            _joined.reset(token)
        joined.append(stack.pop_all())


@contextmanager
def one_transaction() -> Iterator[None]:
    """Keep the first successful `writing()` block open until this one ends.

    An action can thus run its models with no lock held, and still commit together with what its caller
    writes afterwards: a stored reply, a tool's result, a proposal's decision. Nested in another, it takes
    back its own writes if it fails, and otherwise commits with that one.
    """
    outer = _joined.get()
    if outer:
        with transaction.atomic():
            yield
        return
    joined: list[ExitStack] = []
    token = _joined.set(joined)
    with ExitStack() as own:
        try:
            yield
        finally:
            _joined.reset(token)
            for stack in joined:
                own.push(stack)
        if joined and outer is not None:
            outer.append(own.pop_all())


@contextmanager
def apart() -> Iterator[None]:
    """Commit this block's writes by themselves, within a `one_transaction()` that has not begun."""
    token = _joined.set(_joined.get() or None)
    try:
        yield
    finally:
        _joined.reset(token)


def has_written() -> bool:
    """Whether the enclosing `one_transaction()` has begun."""
    return bool(_joined.get())


@contextmanager
def fenced(check: Callable[[], None]) -> Iterator[None]:
    """Run `check` first in every transaction begun inside this block; it raises to forbid the write."""
    token = _fence.set(check)
    try:
        yield
    finally:
        _fence.reset(token)


def drop(rows: QuerySet[Any]) -> None:
    """Delete any number of rows, in transactions short enough to keep no writer waiting."""
    while batch := list(rows.values_list("pk", flat=True)[:1000]):
        with writing():
            rows.filter(pk__in=batch).delete()
