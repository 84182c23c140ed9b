"""Traces go with an erased fact or session, and when they are old."""

from collections.abc import Collection
from datetime import timedelta

from django.conf import settings
from django.utils import timezone

from memoryhub.core.sql import update
from memoryhub.core.transactions import drop
from memoryhub.memory.models import Delivery, Recall, Session
from memoryhub.memory.traces import reading
from memoryhub.owners.scope import Scope, owner_transaction

BATCH = 500


def erase_sessions(scope: Scope, keys: Collection[str]) -> None:
    if not keys:
        return
    # This time stops the traces that still wait in any process.
    with owner_transaction(scope.owner.id):
        scope.rows(Session).filter(key__in=keys).update(erased_at=timezone.now())
    drop(scope.rows(Recall).filter(session__in=keys))
    drop(scope.rows(Delivery).filter(session__in=keys))


def erase_facts(fact_ids: Collection[str]) -> None:
    """Take these facts out of every trace, also of the owners that they were shared with."""
    deliveries = Delivery.objects.filter(fact_id__in=fact_ids)
    for owner_id, fact_id in set(deliveries.values_list("owner_id", "fact_id")):
        rows = reading.giving(Recall.objects.filter(owner_id=owner_id), owner_id, fact_id)
        while recall_ids := list(rows.values_list("id", flat=True)[:BATCH]):
            with owner_transaction(owner_id):
                batch = list(Recall.objects.filter(pk__in=recall_ids))
                for recall in batch:
                    recall.facts = [fact for fact in recall.given if fact.id != fact_id]
                update(batch, ("facts",))
    drop(deliveries)


def drop_old() -> None:
    if settings.KEEP_RECALLS_DAYS:
        oldest = timezone.now() - timedelta(days=settings.KEEP_RECALLS_DAYS)
        drop(Recall.objects.filter(at__lt=oldest))
        drop(Delivery.objects.filter(at__lt=oldest))
