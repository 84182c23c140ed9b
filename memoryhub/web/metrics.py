"""The figures of the whole installation, for Prometheus."""

from collections.abc import Iterator, Mapping
from datetime import datetime
from typing import Any

from django.db.models import Aggregate, Count, Min, OuterRef, QuerySet, Subquery
from django.utils import timezone
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from memoryhub.inbox.kinds import KINDS
from memoryhub.jobs.models import Job, Spending
from memoryhub.jobs.queue import capacity
from memoryhub.jobs.registry import QUEUES
from memoryhub.memory.models import Change, Fact, Pair


def _gauge(name: str, meaning: str, label: str, values: Mapping[Any, float]) -> Metric:
    family = GaugeMetricFamily(f"memoryhub_{name}", meaning, labels=[label])
    for key, value in values.items():
        family.add_metric([key], value)
    return family


def _age(since: datetime | None) -> float:
    return max(0, (timezone.now() - since).total_seconds()) if since else 0


def _waiting_since(rows: QuerySet[Any]) -> datetime | None:
    if rows.model is Fact:  # A fact may be far older than the change that put it in the inbox.
        change = Change.objects.filter(owner=OuterRef("owner"), number=OuterRef("number"))
        rows = rows.annotate(created_at=Subquery(change.values("at")))
    return rows.aggregate(since=Min("found_at" if rows.model is Pair else "created_at"))["since"]


class Installation:
    """What the database knows, so every web process reports the same. No label names an owner."""

    def collect(self) -> Iterator[Metric]:
        yield from self._queues()
        yield from self._inbox()
        spent = CounterMetricFamily(
            "memoryhub_model_tokens", "Hosted model tokens.", labels=["job_name", "direction"]
        )
        for row in Spending.objects.all():
            spent.add_metric([row.name, "input"], row.input_tokens)
            spent.add_metric([row.name, "output"], row.output_tokens)
        yield spent

    def _queues(self) -> Iterator[Metric]:
        def by_queue(rows: QuerySet[Job], measure: Aggregate) -> dict[str, Any]:
            return dict.fromkeys(QUEUES, 0) | dict(rows.values_list("queue").annotate(measure))

        due = Job.objects.filter(status=Job.Status.QUEUED, run_after__lte=timezone.now())
        yield _gauge("queue_depth", "Jobs that are due and wait.", "queue", by_queue(due, Count("id")))
        ages = {queue: _age(since) for queue, since in by_queue(due, Min("run_after")).items()}
        yield _gauge("queue_age_seconds", "How long the oldest has been due.", "queue", ages)
        for status in (Job.Status.RUNNING, Job.Status.FAILED):
            counts = by_queue(Job.objects.filter(status=status), Count("id"))
            yield _gauge(f"queue_{status}", f"Jobs whose status is {status}.", "queue", counts)
        slots = capacity()
        yield _gauge(
            "queue_slots", "Jobs that the live workers take at once.", "queue", {q: slots[q] for q in QUEUES}
        )

    def _inbox(self) -> Iterator[Metric]:
        counts = {kind.name: float(kind.waiting().count()) for kind in KINDS}
        yield _gauge("inbox_items", "Items that wait for a person.", "kind", counts)
        ages = {kind.name: _age(_waiting_since(kind.waiting())) for kind in KINDS}
        yield _gauge("inbox_age_seconds", "How long the oldest has waited.", "kind", ages)
