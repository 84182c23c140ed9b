"""Metadata: the flat pairs of strings with which a caller marks facts and messages, and filters them."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

from django.db.models import JSONField, Lookup, Q

from memoryhub.core import limits
from memoryhub.core.errors import Invalid, TooLarge

Metadata = dict[str, str]

PARAMETER_PREFIX = "metadata."


def valid_metadata(metadata: Mapping[str, str] | None) -> Metadata:
    """The pairs in the order of their keys."""
    pairs = sorted((metadata or {}).items())
    if len(pairs) > limits.METADATA_KEYS:
        raise TooLarge(f"The metadata has {len(pairs):,} keys; the limit is {limits.METADATA_KEYS}.")
    for key, value in pairs:
        limits.checked(key, "metadata key", limits.METADATA_KEY)
        limits.checked(value, "metadata value", limits.METADATA_VALUE, required=False)
    return dict(pairs)


def from_parameters(parameters: Iterable[tuple[str, list[str]]]) -> Metadata:
    """The `metadata.KEY=VALUE` of a query string. An empty value filters too: leaving it out would show everything."""
    found = {}
    for name, values in parameters:
        if name.startswith(PARAMETER_PREFIX):
            if len(set(values)) > 1:
                raise Invalid(f"The parameter {name[:100]} is given more than once.")
            found[name.removeprefix(PARAMETER_PREFIX)] = values[0]
    return valid_metadata(found)


def label(metadata: Mapping[str, str]) -> str:
    return ", ".join(f"{key}={value}" for key, value in sorted(metadata.items()))


def matches(metadata: Mapping[str, str], wanted: Mapping[str, str]) -> bool:
    return wanted.items() <= metadata.items()


def matching(wanted: Mapping[str, str]) -> Q:
    """`matches` as a filter on rows that have a `metadata` column."""
    return Q(metadata__has_pairs=dict(wanted)) if wanted else Q()


@JSONField.register_lookup
class HasPairs(Lookup):
    """Django's own lookups read a key such as "0" as an index, and on SQLite a value such as "true" as JSON."""

    lookup_name = "has_pairs"
    prepare_rhs = False

    def as_sqlite(self, compiler: Any, connection: Any) -> tuple[str, list[Any]]:
        column, own = self.process_lhs(compiler, connection)
        test = f"EXISTS (SELECT 1 FROM json_each({column}) AS pair WHERE pair.key = %s AND pair.value = %s)"
        parameters = [each for pair in self.rhs.items() for each in (*own, *pair)]
        return " AND ".join([test] * len(self.rhs)), parameters

    def as_postgresql(self, compiler: Any, connection: Any) -> tuple[str, list[Any]]:
        column, own = self.process_lhs(compiler, connection)
        return f"{column} @> %s::jsonb", [*own, json.dumps(self.rhs)]
