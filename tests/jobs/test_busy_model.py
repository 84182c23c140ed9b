"""Extraction and consolidation wait for a busy model server, and hold no slot meanwhile."""

from datetime import timedelta

import pytest
from django.db.models import F
from django.utils import timezone

from memoryhub.consolidation import passes
from memoryhub.jobs.models import Job
from tests.extraction.test_extracting import FACT, SAID, finding, post
from tests.scripted_model import Reply
from tests.support import recalled, run_jobs, write

OVERLOADED = Reply("Overloaded", status=529, code="overloaded_error", headers={"Retry-After": "0.01"})
ANSWER = {"facts": [], "summary": ""}


def after(seconds):
    """Let this much time pass, and return the job."""
    gone = timedelta(seconds=seconds)
    Job.objects.update(run_after=F("run_after") - gone, outage_since=F("outage_since") - gone)
    run_jobs()
    return Job.objects.get()


@pytest.fixture(params=["extraction", "consolidation"])
def start(request, alice, api):
    def start():
        if request.param == "extraction":
            post(api, SAID)
        else:
            write(alice, FACT)
            passes.request(alice)
            run_jobs()
        return Job.objects.get()

    return start


def test_an_overloaded_server_is_waited_out_for_minutes(start, hosted):
    replies = [OVERLOADED]
    hosted(lambda request: replies[-1])
    job = start()
    for _ in range(5):
        assert (job.status, job.error) == ("queued", "") and "529" in job.waiting_for
        job = after(120)
    assert job.run_after > timezone.now() + timedelta(seconds=15)
    replies.append(ANSWER)
    assert after(120).status == "done"


def test_a_rate_limits_pause_is_not_spent_in_the_slot(start, hosted):
    model = hosted([Reply(status=429, headers={"Retry-After": "30"})])
    job = start()
    assert (job.status, len(model.requests)) == ("queued", 1)
    assert job.run_after > timezone.now() + timedelta(seconds=20)


def test_overload_that_lasts_fails_the_job_and_a_retry_waits_anew(start, api, hosted):
    hosted(lambda request: OVERLOADED)
    start()
    job = after(1000)
    assert job.status == "failed" and "529" in job.error
    api.post(f"/jobs/{job.id}/retry")
    assert after(0).status == "queued"


def test_a_pass_that_makes_progress_waits_anew_and_repeats_no_topic(alice, hosted):
    limited = Reply(status=429, headers={"Retry-After": "30"})
    model = hosted([limited, ANSWER, limited, ANSWER])
    write(alice, FACT, "Diet")
    write(alice, "Runs a bakery.", "Work")
    passes.request(alice)
    assert [after(seconds).status for seconds in (0, 890, 890)] == ["queued", "queued", "done"]
    assert len(model.requests) == 4


def test_what_was_said_during_an_overload_is_learned(alice, api, hosted):
    hosted([OVERLOADED] * 3 + [finding()])
    post(api, SAID)
    after(61)
    assert recalled(alice) == [FACT]
