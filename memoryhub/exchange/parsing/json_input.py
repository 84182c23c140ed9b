"""JSON from files, with errors that name the place and quote nothing."""

import json
from collections.abc import Callable, Iterator
from typing import Any, TextIO

import ijson

from memoryhub.core import limits
from memoryhub.core.errors import Invalid, TooLarge
from memoryhub.exchange.files import NOT_UTF8, File, is_text
from memoryhub.exchange.items import Skipped

MAX_WHOLE = 64 * 2**20
# An export wraps stored JSON in a few levels of its own.
MAX_DEPTH = limits.JSON_DEPTH + 16


def objects_by_line(file: File) -> Iterator[tuple[str, dict[str, Any]] | Skipped]:
    """Each line stands alone, so a torn one costs only itself."""
    if "\0" in file.head(4):
        raise Invalid(NOT_UTF8)
    for number, line in file.raw_lines():
        place = f"{file}:{number}"
        if not line.strip():
            continue
        if not is_text(line):
            cause = NOT_UTF8
        else:
            try:
                value = limits.parse_json(line)
                cause = "The line is not a JSON object."
            except Invalid as error:
                value, cause = None, str(error)
            if isinstance(value, dict):
                yield place, value
                continue
        if not line.endswith("\n"):
            cause = "The last line is cut off, or is not JSON."
        yield Skipped(place, cause)


def whole(file: File) -> Any:
    file.require_text()
    text = file.head(MAX_WHOLE + 1)
    if len(text) > MAX_WHOLE:
        raise TooLarge(f"It is larger than the limit of {MAX_WHOLE // 2**20} MB for this kind of file.")
    return limits.parse_json(text)


class _Bytes:
    """A file's bytes without a byte-order mark, as ijson wants them."""

    def __init__(self, stream: TextIO) -> None:
        self.stream = stream

    def read(self, size: int) -> bytes:
        return self.stream.read(size).encode(errors="surrogateescape")


def _parsed(file: File, parse: Callable[[_Bytes], Iterator[Any]]) -> Iterator[Any]:
    with file.text() as stream:
        try:
            yield from parse(_Bytes(stream))
        except (ijson.JSONError, UnicodeError) as error:
            # Only the first line of the message is used, since the others quote the file.
            said = error.args[0].decode(errors="replace") if isinstance(error.args[0], bytes) else str(error)
            cause = said.splitlines()[0].strip(" .")
            raise Invalid(f"It is not valid JSON ({cause}).{_place_of_error(file)}") from None


def _place_of_error(file: File) -> str:
    """The streaming parser does not count lines, so the standard one is asked where the fault is."""
    text = file.head(MAX_WHOLE + 1)
    try:
        if len(text) <= MAX_WHOLE:
            json.loads(text)
    except json.JSONDecodeError as error:
        return f" See line {error.lineno}, column {error.colno}."
    except (ValueError, RecursionError):
        pass
    return ""


def outline(file: File) -> dict[str, Any]:
    """Check a whole file without holding it. Gives its top-level keys, with the values that do not nest."""
    file.require_text()
    top: dict[str, Any] = {}
    depth, key = 0, ""
    for event, value in _parsed(file, ijson.basic_parse):
        if event in ("start_map", "start_array"):
            depth += 1
            if depth > MAX_DEPTH:
                raise Invalid(f"The JSON is nested too deeply; the limit is {MAX_DEPTH} levels.")
        elif event in ("end_map", "end_array"):
            depth -= 1
        elif depth == 1 and event == "map_key":
            top[key := value] = None
        elif depth == 1 and key:
            top[key] = value
    return top


def streamed(file: File, prefix: str) -> Iterator[Any]:
    """The values at an ijson prefix, one at a time, of a file that has passed `outline`. Fractions are Decimals."""
    return _parsed(file, lambda source: ijson.items(source, prefix))


def string(value: object) -> str:
    """A field that should be text. Ids are sometimes numbers."""
    return str(value) if type(value) in (str, int) else ""
