"""A recall only notes its trace in this process. A timer stores the notes in one go, off the request's path."""

import threading
from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Protocol

from django.db import connection
from django.utils import timezone

from memoryhub.core import ids
from memoryhub.core.sql import insert
from memoryhub.core.transactions import writing
from memoryhub.memory import recency, validation
from memoryhub.memory.models import Delivery, Fact, Given, Recall, Session, Status
from memoryhub.owners.models import Owner
from memoryhub.owners.scope import Scope

# While the database cannot be written, the oldest notes past this number are lost.
MOST_WAITING = 20_000
# Other writers wait for no more than this many traces at a time.
BATCH = 100

_DELIVER = f"""
    INSERT INTO {Delivery._meta.db_table} (id, owner_id, session, fact_id, version, recall_id, at)
    VALUES (%s, %s, %s, %s, %s, %s, %s)
    ON CONFLICT (owner_id, session, fact_id, version) DO UPDATE SET recall_id = excluded.recall_id, at = excluded.at
"""


class Versioned(Protocol):
    @property
    def id(self) -> str: ...
    @property
    def owner_id(self) -> str: ...
    @property
    def version(self) -> int: ...


@dataclass
class Trace:
    id: str
    at: datetime
    owner_id: str
    kind: str
    session: str
    actor: str
    facts: list[Given]


_waiting: deque[Trace] = deque(maxlen=MOST_WAITING)
_flushing = threading.Lock()


def note(
    scope: Scope,
    kind: Recall.Kind,
    session: str,
    facts: Sequence[Versioned],
    scores: Mapping[str, float] | None = None,
) -> None:
    """Every way in which facts reach an agent calls this, with the facts that it really gave."""
    validation.valid_session(session)
    if not scope.exists:
        return
    scores = scores or {}
    given = [Given(fact.id, fact.version, scores.get(fact.id)) for fact in facts]
    owner_id = scope.owner.id
    _waiting.append(Trace(ids.new_id(), timezone.now(), owner_id, kind, session, str(scope.actor), given))
    # A shared fact's owner learns nothing of what its readers recall.
    recency.note(fact.id for fact in facts if fact.owner_id == owner_id)


def flush() -> None:
    """Store the traces that wait. Those that cannot be stored now wait for the next time."""
    with _flushing:
        traces = [_waiting.popleft() for _ in range(len(_waiting))]
        put_off: list[Trace] = []
        try:
            while traces:
                put_off += _store(traces[:BATCH])
                del traces[:BATCH]
        finally:
            _waiting.extendleft(reversed(put_off + traces))


def _store(traces: list[Trace]) -> list[Trace]:
    """Returns the traces whose owners are being written. Waiting for one would hold up all the others."""
    owners = Owner.objects.filter(pk__in={trace.owner_id for trace in traces}).values_list("id", flat=True)
    with writing():
        locked = set(owners.select_for_update(no_key=True, skip_locked=True))
        busy = set(owners) - locked
        kept = _without_erased([trace for trace in traces if trace.owner_id in locked])
        # A session may be known from its recalls alone, and still needs a page.
        named = {(trace.owner_id, trace.session) for trace in kept if trace.session}
        sessions = [Session(owner_id=owner_id, key=key, unconsolidated=False) for owner_id, key in named]
        insert(sessions, skip_existing=True)
        insert([Recall(**vars(trace)) for trace in kept])
        _store_deliveries(kept)
    return [trace for trace in traces if trace.owner_id in busy]


def _without_erased(traces: list[Trace]) -> list[Trace]:
    """An erasure may have ended while these traces waited."""
    sessions = Session.objects.filter(
        owner_id__in={trace.owner_id for trace in traces},
        key__in={trace.session for trace in traces},
        erased_at__isnull=False,
    )
    erased_at = {(session.owner_id, session.key): session.erased_at for session in sessions}
    given = Fact.objects.filter(pk__in={fact.id for trace in traces for fact in trace.facts})
    erased_facts = set(given.filter(status=Status.ERASED).values_list("id", flat=True))
    kept = []
    for trace in traces:
        erased = erased_at.get((trace.owner_id, trace.session))
        if erased is None or erased < trace.at:
            trace.facts = [fact for fact in trace.facts if fact.id not in erased_facts]
            kept.append(trace)
    return kept


def _store_deliveries(traces: list[Trace]) -> None:
    """This is plain SQL, since the ORM would take longer over these rows than the recalls took."""
    latest = {}
    for trace in traces:
        at = connection.ops.adapt_datetimefield_value(trace.at)
        for fact in trace.facts:
            latest[trace.owner_id, trace.session, fact.id, fact.version] = (trace.id, at)
    with connection.cursor() as cursor:
        cursor.executemany(_DELIVER, [(ids.new_id(), *key, *recall) for key, recall in latest.items()])
