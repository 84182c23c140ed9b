"""The file that MEMORYHUB_TOOLS names."""

import hashlib
import re
import tomllib
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path
from typing import Self

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator


class Source(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    # The name has no underscore, so that no other source and tool spell the same name.
    name: str = Field(pattern=r"^[a-z][a-z0-9-]{0,23}$")
    command: tuple[str, ...] = ()
    env: dict[str, str] = Field({}, repr=False)
    url: str = Field("", pattern=r"^(https?://.+)?$", repr=False)
    headers: dict[str, str] = Field({}, repr=False)
    functions: tuple[str, ...] = ()
    # These two are globs of tool names.
    only: tuple[str, ...] = ("*",)
    read_only: tuple[str, ...] = ()
    timeout: float = Field(120, gt=0)

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if sum(map(bool, (self.command, self.url, self.functions))) != 1:
            raise ValueError("give one of command, url and functions")
        return self

    def __hash__(self) -> int:
        return hash(self.name)

    def offers(self, tool: str) -> bool:
        return any(fnmatchcase(tool, glob) for glob in self.only)

    def only_reads(self, tool: str) -> bool:
        """Only the operator's file decides this. A server's own hints count for nothing."""
        return any(fnmatchcase(tool, glob) for glob in self.read_only)

    def full_name(self, tool: str) -> str:
        """Return the name for the model and the rules. One that vendors would refuse is respelt, but stays distinct."""
        name = f"{self.name}__{tool}"
        if re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name):
            return name
        return f"{re.sub(r'[^A-Za-z0-9_-]', '_', name)[:55]}_{hashlib.sha256(tool.encode()).hexdigest()[:8]}"


@cache
def _read(path: str) -> dict[str, Source]:
    found = {}
    try:
        for name, table in tomllib.loads(Path(path).read_text()).items():
            found[name] = Source.model_validate(table | {"name": name} if isinstance(table, dict) else table)
    except ValidationError as error:
        fault = error.errors()[0]  # The whole error would quote keys.
        place = ".".join(map(str, (name, *fault["loc"])))
        raise ImproperlyConfigured(f"MEMORYHUB_TOOLS: {place}: {fault['msg']}.") from None
    except (OSError, ValueError) as error:
        raise ImproperlyConfigured(f"MEMORYHUB_TOOLS: {error}.") from None
    return found


def configured() -> dict[str, Source]:
    return _read(settings.TOOLS) if settings.TOOLS else {}
