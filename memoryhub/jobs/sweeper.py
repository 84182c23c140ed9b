"""Beside every worker: send waiting jobs fairly, keep leases alive, and recover lost jobs."""

import logging
import threading
import time
from collections import Counter, defaultdict, deque
from collections.abc import Callable
from datetime import timedelta

from django.db import connection
from django.db.models import F, Q, QuerySet, Window
from django.db.models.functions import RowNumber
from django.utils import timezone

from memoryhub.core.ids import new_id
from memoryhub.core.transactions import writing
from memoryhub.jobs import registry, runner
from memoryhub.jobs.models import Job, LastRun, Worker
from memoryhub.jobs.queue import LEASE, capacity, wake

log = logging.getLogger(__name__)

POLL_SECONDS = 0.1
BEAT_SECONDS = 2
RESEND_AFTER = timedelta(seconds=5)
# After this many interruptions, the job itself is the likely cause of the crashes.
MAX_INTERRUPTIONS = 25


def share(concurrency: int, queues: list[str]) -> dict[str, int]:
    """Split a worker's threads between its queues, so that agent runs cannot crowd out upkeep."""
    if len(queues) == 1:
        return {queues[0]: concurrency}
    upkeep = max(1, concurrency // 4)
    return {registry.UPKEEP: upkeep, registry.RUNS: max(1, concurrency - upkeep)}


def next_jobs(queue: str, slots: int) -> list[str]:
    """The jobs to start now: owners with the fewest in flight first, and never every slot to one owner."""
    now = timezone.now()
    jobs = Job.objects.filter(queue=queue)
    on_its_way = Q(status=Job.Status.QUEUED, lease_until__gt=now)
    in_flight = list(jobs.filter(Q(status=Job.Status.RUNNING) | on_its_way).values_list("owner_id", "key"))
    if len(in_flight) >= slots:
        return []
    busy = Counter(owner for owner, _ in in_flight)
    keys = {key for _, key in in_flight if key}
    due = jobs.filter(status=Job.Status.QUEUED, run_after__lte=now).exclude(on_its_way).exclude(key__in=keys)
    place = Window(RowNumber(), partition_by="owner_id", order_by=("run_after", "id"))
    waiting: dict[str, deque[tuple[str, str]]] = defaultdict(deque)
    foremost = due.annotate(place=place).filter(place__lte=slots).order_by("place", "run_after")
    for owner, job_id, key in foremost.values_list("owner_id", "id", "key")[: slots * slots]:
        waiting[owner].append((job_id, key))
    chosen: list[str] = []
    while waiting and len(in_flight) + len(chosen) < slots:
        owner = min(waiting, key=busy.__getitem__)
        if not waiting[owner] or busy[owner] >= max(1, slots - 1):
            del waiting[owner]
            continue
        job_id, key = waiting[owner].popleft()
        if not key or key not in keys:
            chosen.append(job_id)
            keys.add(key)
            busy[owner] += 1
    return chosen


def recover() -> None:
    """Queue again each job whose worker stopped renewing its lease."""
    expired = Job.objects.filter(status=Job.Status.RUNNING, lease_until__lt=timezone.now())
    for job in expired.all():
        if job.interruptions >= MAX_INTERRUPTIONS:
            runner.fail(
                job, f"Its worker died or lost the database {MAX_INTERRUPTIONS} times while running it."
            )
            continue
        again = {"status": Job.Status.QUEUED, "lease_until": None, "interruptions": F("interruptions") + 1}
        with writing():
            _unless_writing(expired.filter(pk=job.pk)).update(**again)


def _unless_writing(jobs: QuerySet[Job]) -> QuerySet[Job]:
    """A job holds its row while it writes. Waiting for a long write would let the other leases lapse."""
    return Job.objects.filter(pk__in=jobs.select_for_update(no_key=True, skip_locked=True).values("id"))


def _update_running(**fields: object) -> None:
    for job_id, attempt in runner.running.copy().items():
        _unless_writing(runner.this_attempt(Job(id=job_id, attempt=attempt))).update(**fields)


def is_due(name: str, seconds: float) -> bool:
    """True for one caller in the whole installation, once in each interval."""
    now = timezone.now()
    recent = Q(at__gt=now - timedelta(seconds=seconds))
    if LastRun.objects.filter(recent, name=name).exists():
        return False
    with writing():
        _, created = LastRun.objects.get_or_create(name=name, defaults={"at": now})
        return created or bool(LastRun.objects.filter(~recent, name=name).update(at=now))


class Sweeper:
    def __init__(
        self, slots: dict[str, int], send: Callable[[str, str], None], broker_answers: Callable[[], bool]
    ) -> None:
        self.id = new_id()
        self.slots = slots
        self.send = send
        self.broker_answers = broker_answers
        self.capacity = Counter(slots)
        self.stopping = threading.Event()
        self.threads: list[threading.Thread] = []

    def start(self) -> None:
        # Each step has its own thread, so that a slow chore or an absent broker cannot let a lease lapse.
        for step, pause in (
            (self.keep_leases, lambda: self.stopping.wait(BEAT_SECONDS)),
            (self.beat, lambda: self.stopping.wait(BEAT_SECONDS)),
            (self.do_chores, lambda: self.stopping.wait(1)),
            (self.dispatch, lambda: wake.wait(POLL_SECONDS)),
        ):
            self.threads.append(threading.Thread(target=self._repeat, args=(step, pause), daemon=True))
            self.threads[-1].start()

    def stop(self) -> None:
        """Hand back the running jobs, so that the next worker starts them at once."""
        self.stopping.set()
        wake.set()
        for thread in self.threads:
            thread.join(1)
        with writing():
            Worker.objects.filter(pk=self.id).delete()
            _update_running(status=Job.Status.QUEUED, lease_until=None)

    def _repeat(self, step: Callable[[], None], pause: Callable[[], object]) -> None:
        quiet_until = 0.0
        while not self.stopping.is_set():
            try:
                step()
            except Exception:
                if time.monotonic() > quiet_until:
                    log.exception("The sweeper's %s failed and will be tried again.", step.__name__)
                    quiet_until = time.monotonic() + 30
                connection.close()
                self.stopping.wait(1)
            pause()
        connection.close()

    def keep_leases(self) -> None:
        with writing():
            _update_running(lease_until=timezone.now() + LEASE)
        recover()

    def beat(self) -> None:
        """Say that this worker takes jobs. It gets none without its broker, and /health must show that."""
        if not self.broker_answers():
            return
        with writing():
            now = timezone.now()
            Worker.objects.update_or_create(pk=self.id, defaults={"slots": self.slots, "seen_at": now})
            Worker.objects.filter(seen_at__lt=now - 10 * LEASE).delete()
        self.capacity = capacity()

    def do_chores(self) -> None:
        for chore, seconds in registry.chores().items():
            if is_due(f"{chore.__module__}.{chore.__name__}", seconds):
                chore()

    def dispatch(self) -> None:
        wake.clear()
        now = timezone.now()
        unsent = Job.objects.filter(status=Job.Status.QUEUED, run_after__lte=now).exclude(lease_until__gt=now)
        if not unsent.exists():
            return
        for queue in self.slots:
            for job_id in next_jobs(queue, self.capacity[queue]):
                with writing():
                    claimed = unsent.filter(pk=job_id).update(lease_until=timezone.now() + RESEND_AFTER)
                if claimed:
                    self.send(job_id, queue)
