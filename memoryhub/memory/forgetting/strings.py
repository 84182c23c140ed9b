"""The strings of a stored JSON value, each of which is judged by itself."""

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import regex

# JSON is full of ids and times, which are not worth a model's time.
_ID_OR_TIME = regex.compile(r"(?=.*\d)[0-9a-v]{18}|[\da-f-]{32,36}|[\dT:.+Z-]{20,32}")
_ESCAPES = regex.compile(r"(?:\\u[0-9a-fA-F]{4})+")


class _Verbatim(str):
    """Searched for wordings, but not put to the models: JSON as it is written, and numbers."""


def is_prose(text: str) -> bool:
    """Whether one of `strings` could make a claim in words."""
    return bool(text.strip()) and not isinstance(text, _Verbatim) and not _ID_OR_TIME.fullmatch(text)


def strings(value: Any) -> Iterator[str]:
    """Every string in a JSON value, keys included. JSON within a string, as tool results often are, is opened."""
    if isinstance(value, str):
        if value.lstrip()[:1] in ("{", "[", '"'):
            with suppress(ValueError, RecursionError):
                yield from [*strings(json.loads(value)), _Verbatim(value.encode(errors="replace").decode())]
                return
        yield _ESCAPES.sub(lambda run: json.loads(f'"{run[0]}"'), value).encode(errors="replace").decode()
    elif isinstance(value, int) and abs(value) > 99_999:
        yield _Verbatim(value)
    elif isinstance(value, dict):
        for key, item in value.items():
            yield from strings(key)
            yield from strings(item)
    elif isinstance(value, list | tuple):
        for item in value:
            yield from strings(item)
