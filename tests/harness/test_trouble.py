"""What model servers do on an ordinary day: overload, empty replies, small contexts and refusals."""

from datetime import timedelta

import pytest
from django.db.models import F
from django.utils import timezone

from memoryhub.harness.models import Run
from memoryhub.jobs.models import Job
from tests.harness.scripts import call, is_summary
from tests.harness.support import Bench, define
from tests.harness.test_forgetting import FACT, stored
from tests.scripted_model import Reply
from tests.support import remember, run_jobs

PAGE = "Words fill this page.\n" * 300
OVERLOADED = Reply("Overloaded", status=529, code="overloaded_error")


def later(bench, run, seconds):
    """Let this much time pass for a parked run."""
    gone = timedelta(seconds=seconds)
    Job.objects.filter(status="queued").update(run_after=F("run_after") - gone)
    Run.objects.update(outage_since=F("outage_since") - gone)
    return bench.settled(run)


def test_an_overloaded_server_parks_the_run_for_minutes_without_a_slot(bench):
    run = bench.run(call("mode_get"), *[OVERLOADED] * 8)
    for _ in range(8):
        assert (run["status"], run["error"]) == ("queued", None) and "529" in run["waiting_for"]
        assert list(Job.objects.exclude(status="done").values_list("status", flat=True)) == ["queued"]
        run = later(bench, run, 61)
    assert (run["status"], run["waiting_for"], run["steps"]) == ("done", None, 2)


def test_a_rate_limit_is_waited_out_for_as_long_as_the_server_asks(bench):
    bench.run(Reply(status=429, headers={"Retry-After": "300"}))
    assert Job.objects.get(status="queued").run_after > timezone.now() + timedelta(seconds=280)


@pytest.mark.parametrize(("reply", "seconds"), [(OVERLOADED, 1000), (Reply(hang_up=True), 20)])
def test_an_outage_that_lasts_fails_the_run_and_a_retry_waits_anew(bench, reply, seconds):
    run = later(bench, bench.run(reply, reply, reply), seconds)
    assert run["status"] == "failed" and "unavailable" in run["error"]
    assert bench.settled(bench.api.post(f"/runs/{run['id']}/retry"))["status"] == "queued"


def test_a_run_that_waits_for_the_server_can_be_cancelled(bench):
    run = bench.run(OVERLOADED)
    bench.api.post(f"/runs/{run['id']}/cancel")
    run = later(bench, run, 61)
    assert (run["status"], run["waiting_for"], len(bench.requests)) == ("cancelled", None, 1)


def test_an_empty_reply_after_a_call_ends_the_run_with_the_models_last_words(bench):
    run = bench.run(
        call("todos_add", "It is on your list.", todos=[{"title": "Milk"}]), Reply(""), session="s"
    )
    assert (run["status"], run["output"]) == ("done", "It is on your list.")
    assert bench.run(session="s")["status"] == "done"


@pytest.mark.parametrize("wire", ["compatible", "gemini", "deepseek", "gpt", "claude"])
def test_each_vendors_too_long_leads_to_compaction(api, hosted, wire):
    define(providers=["modes", "compaction"])
    bench = Bench(api, hosted, wire)
    bench.model.context_tokens = 6000
    assert bench.run(*[call("mode_get", PAGE)] * 5)["status"] == "done"
    assert bench.model.refusals and any(map(is_summary, bench.model.requests))


def test_a_context_size_in_the_settings_brings_compaction_before_any_refusal(bench, settings):
    define(providers=["modes", "compaction"])
    bench.model.context_tokens = settings.LLM_CONTEXT_TOKENS = 6000
    assert bench.run(*[call("mode_get", PAGE)] * 5)["status"] == "done"
    assert any(map(is_summary, bench.model.requests))


def test_a_prompt_that_ollama_has_cut_is_not_taken_for_answered(api, hosted, settings):
    bench = Bench(api, hosted, "compatible")
    settings.LLM_PROVIDER = "ollama"
    bench.script = lambda request: Reply("Who are you?", input_tokens=4096)
    run = bench.run()
    assert run["status"] == "failed" and "OLLAMA_CONTEXT_LENGTH" in run["error"]


@pytest.mark.django_db(transaction=True)
def test_a_refusals_reason_is_for_reviewers_is_never_logged_and_is_erased(bench, alice, agent_api, caplog):
    (fact,) = remember(alice, FACT)
    run = bench.run(Reply(f"Bad text: {FACT}", status=400))
    assert (
        run["error"] == f"The model server rejected the request: HTTP 400. The server said: Bad text: {FACT}"
    )
    assert agent_api.get(f"/runs/{run['id']}")["error"] == "The model server rejected the request: HTTP 400."
    assert "diabetes" not in caplog.text and "jobs.Job" not in stored("diabetes")
    bench.api.post(f"/facts/{fact.id}/erase")
    run_jobs()
    assert stored("diabetes") == []
