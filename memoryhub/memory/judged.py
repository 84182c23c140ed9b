"""The stored verdicts and vectors of texts. They are noted at once, and stored by the process's timer."""

from collections import deque
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from django.conf import settings
from django.db.models import F
from django.utils import timezone

from memoryhub.core import ids
from memoryhub.core.digests import keyed
from memoryhub.core.queues import take
from memoryhub.core.sql import insert, values
from memoryhub.core.transactions import drop, writing
from memoryhub.memory.models import TextVector, Verdict
from memoryhub.owners.models import Owner

# Other writers wait for no more than this many rows at a time.
BATCH = 500
KEPT_DAYS = 30

# Each row, with the owner's generation from before its text was read.
_waiting: deque[tuple[int, Verdict | TextVector]] = deque(maxlen=50_000)


@dataclass(frozen=True)
class Store:
    """One owner's rows, for one similarity model."""

    owner_id: str
    secret: str
    generation: int
    model_name: str

    def verdicts(self, digests: Sequence[str]) -> dict[str, tuple[int, str]]:
        """By digest, the number of each verdict and the id of the tombstone that it names."""
        rows = self._read(Verdict, ("digest", "number", "stopped_by"), digests)
        return {digest: (number, stopped_by) for digest, number, stopped_by in rows}

    def keep_verdict(self, digest: str, number: int, stopped_by: str) -> None:
        row = Verdict(owner_id=self.owner_id, digest=digest, number=number, stopped_by=stopped_by)
        _waiting.append((self.generation, row))

    def vectors(self, texts: Sequence[str]) -> list[bytes | None]:
        digests = [self._vector_digest(text) for text in texts]
        found = dict(self._read(TextVector, ("digest", "vector"), digests))
        return [found.get(digest) for digest in digests]

    def keep_vectors(self, vectors: Mapping[str, bytes]) -> None:
        for text, vector in vectors.items():
            row = TextVector(owner_id=self.owner_id, digest=self._vector_digest(text), vector=vector)
            _waiting.append((self.generation, row))

    def _vector_digest(self, text: str) -> str:
        return keyed(self.secret, f"{self.model_name} {text}")

    def _read(
        self, model: type[Verdict | TextVector], names: tuple[str, ...], digests: Sequence[str]
    ) -> list[list[Any]]:
        rows = []
        for start in range(0, len(digests), BATCH):
            some = list(digests[start : start + BATCH])
            rows += values(model, names, "owner_id = %s AND digest IN (%s)", self.owner_id, some)
        return rows


def flush() -> None:
    while batch := take(_waiting, BATCH):
        owners = Owner.objects.filter(pk__in={row.owner_id for _, row in batch})
        with writing():
            # An erasure raises the generation, so what was worked out before it is never stored after it.
            locked = owners.select_for_update(no_key=True, skip_locked=True)
            generations = dict(locked.values_list("id", "generation"))
            rows = [row for generation, row in batch if generations.get(row.owner_id) == generation]
            insert([row for row in rows if isinstance(row, TextVector)], skip_existing=True)
            latest = {(row.owner_id, row.digest): row for row in rows if isinstance(row, Verdict)}
            Verdict.objects.bulk_create(
                latest.values(),
                update_conflicts=True,
                unique_fields=["owner", "digest"],
                update_fields=["number", "stopped_by"],
            )


def erase(owner_ids: Collection[str]) -> None:
    """Delete all of these owners' rows, since a row does not tell which text it came from."""
    with writing():
        Owner.objects.filter(pk__in=owner_ids).update(generation=F("generation") + 1)
        Verdict.objects.filter(owner_id__in=owner_ids).delete()
        TextVector.objects.filter(owner_id__in=owner_ids).delete()


def drop_old() -> None:
    """A row is kept no longer than a transcript is."""
    days = min(KEPT_DAYS, settings.KEEP_TRANSCRIPTS_DAYS or KEPT_DAYS)
    oldest = ids.first_at(timezone.now() - timedelta(days=days))
    drop(Verdict.objects.filter(id__lt=oldest))
    drop(TextVector.objects.filter(id__lt=oldest))
