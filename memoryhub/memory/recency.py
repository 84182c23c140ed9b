"""When each fact was last recalled. Reads only note it; the timer of the traces writes the notes in one go."""

import threading
from collections.abc import Iterable

from django.utils import timezone

from memoryhub.core.transactions import writing
from memoryhub.memory.models import Fact

SECONDS = 10

_noted: set[str] = set()
_lock = threading.Lock()


def note(fact_ids: Iterable[str]) -> None:
    with _lock:
        _noted.update(fact_ids)


def flush() -> None:
    with _lock:
        fact_ids = sorted(_noted)
        _noted.clear()
    for start in range(0, len(fact_ids), 200):
        with writing():
            # Locked rows are skipped, since this must never deadlock with a write that matters.
            free = Fact.objects.filter(pk__in=fact_ids[start : start + 200]).select_for_update(
                skip_locked=True
            )
            Fact.objects.filter(pk__in=free.values("id")).update(last_recalled_at=timezone.now())
