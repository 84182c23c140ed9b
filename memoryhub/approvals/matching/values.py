"""Three-valued truth, and JSON values as rules see them."""

import json
from collections.abc import Iterator, Sequence
from enum import IntEnum

WHOLE = "$"
"""The argument name that stands for all of a call's arguments."""
MISSING = object()


class Truth(IntEnum):
    """The values are ordered, so that `min` is "and" and `max` is "or"."""

    NO = 0
    UNKNOWN = 1
    YES = 2

    @classmethod
    def of(cls, holds: object) -> "Truth":
        return cls.YES if holds else cls.NO

    @classmethod
    def possible(cls, might_hold: object) -> "Truth":
        return cls.UNKNOWN if might_hold else cls.NO


def _plain(value: object) -> object:
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_plain(item) for item in value]
    if isinstance(value, float) and value.is_integer():
        return int(value)
    return value


def canonical(value: object) -> str:
    """One spelling for each JSON value: keys sorted, and 1.0 written as 1."""
    return json.dumps(
        _plain(value), sort_keys=True, separators=(",", ":"), ensure_ascii=False, allow_nan=False
    )


def json_type(value: object) -> type:
    """A value's JSON type. `true` is not a number, and 1 is as much one as 1.5."""
    return float if type(value) is int else type(value)


def find(value: object, path: Sequence[str]) -> Iterator[object]:
    """The values at a path. A number picks one item of a list; a name looks into every item."""
    if not path:
        yield value
    elif isinstance(value, dict):
        yield from find(value.get(path[0], MISSING), path[1:])
    elif not isinstance(value, list):
        yield MISSING
    elif path[0].isdecimal():
        index = int(path[0])
        yield from find(value[index] if index < len(value) else MISSING, path[1:])
    else:
        for item in value:
            yield from find(item, path)
