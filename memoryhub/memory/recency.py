"""When each fact was last recalled, and how often. Reads only note it; the process's timer writes the notes."""

import threading
from collections import Counter, defaultdict
from collections.abc import Iterable

from django.db.models import F, Q
from django.utils import timezone

from memoryhub.core.transactions import writing
from memoryhub.memory.models import Fact

SECONDS = 10
# The inbox puts what concerns such facts before the rest.
OFTEN_RECALLED = Q(times_recalled__gte=10)

_noted: Counter[str] = Counter()
_lock = threading.Lock()


def note(fact_ids: Iterable[str]) -> None:
    with _lock:
        _noted.update(fact_ids)


def flush() -> None:
    by_times = defaultdict(list)
    with _lock:
        for fact_id, times in sorted(_noted.items()):
            by_times[times].append(fact_id)
        _noted.clear()
    for times, fact_ids in by_times.items():
        for start in range(0, len(fact_ids), 200):
            _count(fact_ids[start : start + 200], times)


def _count(fact_ids: list[str], times: int) -> None:
    with writing():
        # Locked rows are skipped, since this must never deadlock with a write that matters.
        free = Fact.objects.filter(pk__in=fact_ids).select_for_update(skip_locked=True)
        Fact.objects.filter(pk__in=free.values("id")).update(
            last_recalled_at=timezone.now(), times_recalled=F("times_recalled") + times
        )
