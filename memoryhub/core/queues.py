from collections import deque
from contextlib import suppress
from typing import TypeVar

T = TypeVar("T")


def take(waiting: deque[T], most: int) -> list[T]:
    """Remove the oldest items. Other threads may add and take meanwhile."""
    taken: list[T] = []
    with suppress(IndexError):
        while len(taken) < most:
            taken.append(waiting.popleft())
    return taken
