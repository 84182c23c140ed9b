import threading
from datetime import timedelta

import pytest
from django.db import connection
from django.utils import timezone

from memoryhub.core.errors import Conflict, Invalid
from memoryhub.core.transactions import writing
from memoryhub.jobs import queue, runner, sweeper
from memoryhub.jobs.models import Job
from memoryhub.jobs.queue import enqueue
from memoryhub.jobs.registry import RetryLater
from tests.support import fresh, recalled, run_jobs, write


def raising(error):
    def run(job):
        raise error

    return run


def expire(job):
    Job.objects.filter(pk=job.pk).update(lease_until=timezone.now() - timedelta(seconds=1))


def test_a_job_that_is_delivered_twice_runs_once(alice, handler):
    runs = []
    handler(lambda job: runs.append(job.arguments) or {"answer": 42})
    job = enqueue(alice, "test", {"id": "a"})
    runner.run(job.id)
    runner.run(job.id)
    assert (runs, fresh(job).status, fresh(job).result) == ([{"id": "a"}], "done", {"answer": 42})


def test_an_attempt_that_was_taken_over_writes_nothing(alice, handler):
    def run(job):
        if job.attempt == 1:
            expire(job)
            thief.append(runner.this_attempt(job).update(status="queued"))
        write(job.scope, f"Written by attempt {job.attempt}.")

    thief = []
    handler(run)
    job = enqueue(alice, "test")
    run_jobs()
    assert (thief, recalled(alice), fresh(job).status) == ([1], ["Written by attempt 2."], "done")


def test_a_crash_is_stored_without_its_message_and_a_refusal_with_it(alice, handler):
    causes = []
    for error in (ValueError("Has a zebrafish."), Invalid("The topic is empty.")):
        handler(raising(error), on_failure=lambda job, cause: causes.append(cause))
        job = enqueue(alice, "test")
        run_jobs()
        assert (fresh(job).status, fresh(job).error) == ("failed", causes[-1])
    assert "ValueError" in causes[0] and "zebrafish" not in causes[0]
    assert causes[1] == "The topic is empty."


def test_only_a_failed_job_can_be_retried(alice, handler):
    handler(raising(Invalid("No.")))
    job = enqueue(alice, "test")
    run_jobs()
    handler(lambda job: None)
    queue.retry(job)
    run_jobs()
    assert (fresh(job).status, fresh(job).error) == ("done", "")
    with pytest.raises(Conflict):
        queue.retry(job)


def test_a_job_of_another_version_fails_and_says_so(alice):
    job = enqueue(alice, "from.the.future")
    run_jobs()
    assert "knows no job named from.the.future" in fresh(job).error


def test_a_job_that_waits_gives_up_its_slot(alice, handler):
    handler(raising(RetryLater(60)))
    job = enqueue(alice, "test")
    run_jobs()
    assert fresh(job).status == "queued" and sweeper.next_jobs("upkeep", 4) == []


def test_jobs_with_one_key_run_one_at_a_time_and_a_waiting_twin_is_reused(alice, handler):
    handler(lambda job: None)
    first = enqueue(alice, "test", key="k")
    assert enqueue(alice, "test", key="k") == first
    assert runner.claim(first.id)
    second = enqueue(alice, "test", key="k")
    assert second != first and runner.claim(second.id) is None


def test_a_job_that_keeps_killing_its_worker_fails_in_the_end(alice, handler):
    handler(lambda job: None)
    job = enqueue(alice, "test")
    while runner.claim(job.id):
        sweeper.recover()
        assert fresh(job).status == "running"
        expire(job)
        sweeper.recover()
    assert (fresh(job).status, fresh(job).interruptions) == ("failed", sweeper.MAX_INTERRUPTIONS)


@pytest.mark.django_db(transaction=True)
def test_one_jobs_long_write_does_not_hold_up_the_other_leases(alice, bob, handler, monkeypatch):
    if connection.vendor == "sqlite":
        pytest.skip("SQLite has one writer, so nobody can take a job over meanwhile.")
    begun, renewed, in_time = threading.Event(), threading.Event(), []

    def slow(job):
        with writing():
            begun.set()
            in_time.append(renewed.wait(10))

    handler(slow)
    other, long = runner.claim(enqueue(bob, "test").id), enqueue(alice, "test")
    monkeypatch.setitem(runner.running, other.id, other.attempt)
    expire(other)
    thread = threading.Thread(target=lambda: (runner.run(long.id), connection.close()))
    thread.start()
    begun.wait(10)
    sweeper.Sweeper({}, print, bool).keep_leases()
    renewed.set()
    thread.join()
    assert in_time == [True] and fresh(other).lease_until > timezone.now()
