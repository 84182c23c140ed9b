"""Input whose lists are counted before their items are validated. A million faults would fill the memory."""

from collections.abc import Mapping

from pydantic import BaseModel, ConfigDict, model_validator

from memoryhub.core import limits
from memoryhub.core.errors import Invalid, TooLarge

MAX_FIELDS = 50


class CountedModel(BaseModel):
    # A misspelt field is an error, since ignoring it would lose what the caller meant.
    model_config = ConfigDict(extra="forbid")

    @classmethod
    def max_items(cls, name: str, given: Mapping[str, object]) -> int:
        """Give a list with a higher limit `fail_fast`, so that only its first fault is reported."""
        return limits.BATCH

    @model_validator(mode="before")
    @classmethod
    def _count(cls, given: object) -> object:
        if isinstance(given, dict):
            if len(given) > MAX_FIELDS:
                raise Invalid(f"An object has {len(given):,} fields, so most of them are unknown.")
            for name, value in given.items():
                if isinstance(value, list) and len(value) > (limit := cls.max_items(name, given)):
                    raise TooLarge(f"{name[:100]} has {len(value):,} items; the limit is {limit:,}.")
        return given
