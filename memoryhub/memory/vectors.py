"""Making the vectors that facts lack: those just written, or written without the models or by another."""

from collections import deque
from collections.abc import Mapping

import numpy as np
from django.db import connection
from django.db.models import BinaryField, Q, QuerySet
from django.db.models.functions import Substr

from memoryhub.core.queues import take
from memoryhub.core.transactions import writing
from memoryhub.meaning.models import Embedder
from memoryhub.memory.model_loader import loader
from memoryhub.memory.models import Fact
from memoryhub.owners.scope import Scope

BATCH = 500
_SET_VECTOR = """
    UPDATE memory_fact SET vector = %s WHERE id IN (SELECT id FROM memory_fact WHERE id = %s AND text = %s{skip})
"""

_waiting: deque[tuple[str, str]] = deque(maxlen=20_000)


def lacking(facts: QuerySet[Fact], embedder: Embedder) -> QuerySet[Fact]:
    """Those of the facts that have a text, but no vector of this model."""
    tag = Substr("vector", 1, len(embedder.tag), output_field=BinaryField())
    return facts.exclude(text="").alias(tag=tag).filter(Q(vector=None) | ~Q(tag=embedder.tag))


def embed_missing(scope: Scope, embedder: Embedder) -> int:
    """Give each of the owner's facts a vector of this model. Returns how many were made."""
    count, last = 0, ""
    rows = lacking(scope.rows(Fact), embedder).order_by("id").values_list("id", "text")
    while batch := dict(rows.filter(id__gt=last)[:BATCH]):
        count += _store(batch, embedder, embedder.embed(list(batch.values())))
        last = max(batch)
    return count


def make_later(texts: Mapping[str, str]) -> None:
    """Have the process's timer give vectors to these facts, by id. An index that needs them sooner makes its own."""
    _waiting.extend(texts.items())


def flush() -> None:
    while _waiting and (embedder := loader.embedder):
        batch = dict(take(_waiting, BATCH))
        _store(batch, embedder, embedder.embed_again(list(batch.values())))


def _store(texts: dict[str, str], embedder: Embedder, vectors: np.ndarray) -> int:
    """A fact that has been reworded or erased meanwhile is left alone."""
    rows = [(embedder.pack(vector), *fact) for fact, vector in zip(texts.items(), vectors, strict=True)]
    # A locked row is skipped, since this must never deadlock with a write. Its index then asks again.
    skip = " FOR NO KEY UPDATE SKIP LOCKED" if connection.features.has_select_for_update_skip_locked else ""
    with writing(), connection.cursor() as cursor:
        cursor.executemany(_SET_VECTOR.format(skip=skip), rows)
        return int(cursor.rowcount)
