"""Reading MEMORYHUB_* variables. An error names the variable and never its value, which may hold a password."""

import json
import os
from collections.abc import Sequence
from urllib.parse import urlsplit

from django.core.exceptions import ImproperlyConfigured

PREFIX = "MEMORYHUB_"

# Every variable that the settings have asked for.
known: set[str] = set()


def bad(name: str, rule: str) -> ImproperlyConfigured:
    return ImproperlyConfigured(f"{PREFIX}{name} {rule}.")


def text(name: str, default: str = "") -> str:
    known.add(PREFIX + name)
    return os.environ.get(PREFIX + name) or default


def names(name: str, default: str = "") -> list[str]:
    return text(name, default).replace(",", " ").split()


def number(name: str, default: int, *, least: int = 0, most: int = 10**9) -> int:
    value = text(name, str(default))
    if not value.isdecimal() or not least <= int(value) <= most:
        raise bad(name, f"must be a whole number from {least} to {most:,}")
    return int(value)


def choice(name: str, default: str, choices: Sequence[str]) -> str:
    if (value := text(name, default).lower()) not in choices:
        raise bad(name, f"must be one of {', '.join(choices)}")
    return value


def json_object(name: str) -> dict[str, object]:
    try:
        value = json.loads(text(name, "{}"))
    except ValueError:
        value = None
    if not isinstance(value, dict):
        raise bad(name, "must be a JSON object")
    return value


def secret(name: str, *, least: int, required_by: str = "") -> str:
    value = text(name)
    if (value or (required_by and text(required_by))) and len(value) < least:
        needed = f", since {PREFIX}{required_by} is set" if required_by else ""
        raise bad(name, f"must have {least} characters or more{needed}")
    return value


def url(name: str, *schemes: str, needs_host: bool = True) -> str:
    if not (value := text(name)):
        return value
    if value.partition("://")[0] not in schemes:
        raise bad(name, f"must start with {' or '.join(f'{scheme}://' for scheme in schemes)}")
    try:
        parts = urlsplit(value)
        valid = parts.port != 0 and bool(parts.hostname or not needs_host)
    except ValueError:
        valid = False
    if not valid:
        raise bad(name, "has no valid host and port. Percent-encode any / ? # or @ in its password")
    return value
