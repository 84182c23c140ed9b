"""How much input is accepted. docs/settings.md lists these for users."""

import re
from datetime import UTC, datetime
from typing import Any

from pydantic_core import from_json

from memoryhub.core.errors import Invalid, TooLarge

FACT = 10_000
TITLE = 500
HEADING = 500
SECTION_DEPTH = 10
SUMMARY = 2_000
REASON = 2_000
KEY = 500
METADATA_KEYS = 32
METADATA_KEY = 100
METADATA_VALUE = 1_000
QUERY = 100_000
SEARCH_WORDS = 200
FILTER = 4_000
MESSAGE = 1_000_000
BATCH = 1_000
REPLACED = 100
PAGE = 1_000
TOPIC_FACTS = 200_000
NOTE = 2_000_000
NOTE_FACTS = 5_000
PROJECT_NOTES = 10_000
# A character can take twelve bytes in an address.
QUERY_STRING_BYTES = 1_300_000
REQUEST_BYTES = 16 * 2**20
UPLOAD_BYTES = 512 * 2**20
JSON_VALUES = 500_000
# A conversation that is sent whole may be this long, if no more than a batch of it is new.
CONVERSATION = 50_000
JSON_DEPTH = 64
EARLIEST = datetime(2, 1, 1, tzinfo=UTC)
LATEST = datetime(9998, 12, 31, tzinfo=UTC)

_JSON_STRING = re.compile(rb'"(?:[^"\\]++|\\.)*+"?', re.DOTALL)


def storable(text: str, name: str) -> str:
    """Refuse what SQLite would keep and PostgreSQL would not, so that both answer alike."""
    if "\0" in text:
        raise Invalid(f"The {name} contains a NUL character.")
    try:
        text.encode()
    except UnicodeEncodeError:
        raise Invalid(f"The {name} contains a lone surrogate, which is not valid Unicode.") from None
    return text


def checked(text: str, name: str, limit: int, *, required: bool = True) -> str:
    if len(text) > limit:
        raise TooLarge(f"The {name} has {len(text):,} characters; the limit is {limit:,}.")
    if required and not text.strip():
        raise Invalid(f"The {name} is empty.")
    return storable(text, name)


def valid_time(value: datetime | None) -> datetime | None:
    """A time without a zone is UTC."""
    if value is None:
        return None
    if not 2 <= value.year <= 9998:
        # The first and last years stand for "always", and would overflow in some time zones.
        return EARLIEST if value.year < 2 else LATEST
    if value.tzinfo is None:
        return value.replace(tzinfo=UTC)
    return value.astimezone(UTC)


def require_few_values(raw: bytes) -> None:
    """Refuse a request's JSON before it is parsed, since each value takes far more memory than its bytes do."""
    if raw.count(b",") >= JSON_VALUES and _JSON_STRING.sub(b"", raw).count(b",") >= JSON_VALUES:
        raise TooLarge(f"The JSON has too many values; the limit is {JSON_VALUES:,}.")


def parse_json(raw: bytes | str) -> Any:
    """Parse JSON from outside, refusing what could not be stored or walked."""
    too_deep = f"The JSON is nested too deeply; the limit is {JSON_DEPTH} levels."
    try:
        value = from_json(raw, allow_inf_nan=False)
    except ValueError as error:
        deep = "recursion limit" in str(error)
        raise Invalid(too_deep if deep else f"This is not valid UTF-8 JSON: {error}.") from None
    level = [value]
    for _ in range(JSON_DEPTH + 1):
        below: list[Any] = []
        for item in level:
            if isinstance(item, str):
                storable(item, "JSON")
            elif isinstance(item, dict):
                below += [*item, *item.values()]
            elif isinstance(item, list):
                below += item
            elif item in (float("inf"), float("-inf")):
                raise Invalid("The JSON contains a number that is out of range.")
        if not below:
            return value
        level = below
    raise Invalid(too_deep)
