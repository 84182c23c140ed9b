"""The hash that ties each change to the one before. It covers digests, not text, so it survives erasure."""

import hmac
import json
from collections.abc import Iterable
from datetime import UTC, datetime

from memoryhub.core.digests import keyed
from memoryhub.memory.models import Change, FactVersion, TopicVersion, fact_fields
from memoryhub.memory.models.topics import TopicState

# New changes are written in this format. A stored change is always hashed in the format that it names.
FORMAT = max(field.chained_from or 1 for field in fact_fields.FIELDS)

# Every format so far hashes these fields of a change and of a topic's version.
_CHANGE_FIELDS = ("id", "number", "at", "actor", "kind", "reason_digest", "session", "batch", "detail")
_TOPIC_FIELDS = ("id", "topic_id", "version", "key", "digest", "gone")


def topic_digest(secret: str, topic: TopicState) -> str:
    return keyed(secret, f"{topic.title}\n{topic.summary}")


def link(
    secret: str, previous: str, change: Change, facts: Iterable[FactVersion], topics: Iterable[TopicVersion]
) -> str:
    """The hash of a change with its versions, given the hash of the change before it."""
    fact_names = ("id", "fact_id", *fact_fields.chained(change.format))
    content = [
        previous,
        _values(change, _CHANGE_FIELDS),
        [_values(version, fact_names) for version in sorted(facts, key=lambda version: version.id)],
        [_values(version, _TOPIC_FIELDS) for version in sorted(topics, key=lambda version: version.id)],
    ]
    encoded = json.dumps(content, sort_keys=True, default=_utc_time).encode()
    return hmac.digest(secret.encode(), encoded, "sha256").hex()


def _values(row: object, names: tuple[str, ...]) -> list[object]:
    values = []
    for name in names:
        value = getattr(row, name)
        if name == "confidence" and value is not None:
            # The database returns 1 as 1.0, and may return -0.0 as 0.0.
            value = repr(abs(float(value)))
        values.append(value)
    return values


def _utc_time(value: datetime) -> str:
    return value.astimezone(UTC).isoformat()
