"""A model's reasoning goes back to it, until a forgetting or an erasure casts doubt on that."""

import json

import pytest

from memoryhub import llm
from memoryhub.erasure import requests
from memoryhub.harness.models import StepRecord
from memoryhub.llm import servers
from memoryhub.memory import facts, transcripts
from memoryhub.owners.models import Share
from tests.harness.scripts import call
from tests.harness.support import Bench
from tests.harness.test_forgetting import FACT, stored
from tests.scripted_model import Reply
from tests.support import remember, run_jobs

# No sieve would match this with the fact.
THOUGHT = "Mind the sugar, given what I know."
WRITE = ("file_access_write", {"file_name": "a.md", "content": "A"})


@pytest.fixture(params=["gemini", "deepseek", "gpt", "claude"])
def vendor(request, api, hosted, monkeypatch):
    # Extraction is left out, since DeepSeek refuses its first request.
    monkeypatch.setattr(transcripts, "extract_later", lambda *arguments: None)
    return Bench(api, hosted, request.param)


def thinking(*calls, text="", thought=THOUGHT):
    return Reply(text, tool_calls=list(calls) or [("mode_get", {})], reasoning=thought)


def carries(request, thought=THOUGHT):
    """Whether the request has the thought, readable or within a signature."""
    return thought in request.text or thought.encode().hex() in request.text


def test_reasoning_is_sent_back_after_a_pause_and_in_the_next_run(vendor):
    run = vendor.run(thinking(WRITE, ("mode_get", {}), text="Writing."), mode="execute", session="s")
    assert vendor.decide(run)["status"] == "done" and carries(vendor.last)
    assert vendor.run(session="s")["status"] == "done" and carries(vendor.last)
    assert vendor.model.refusals == []
    if vendor.last.path == "/v1/responses":
        assert [item["phase"] for item in vendor.last.messages if "phase" in item] == [
            "commentary",
            "final_answer",
        ]


def test_forgetting_drops_earlier_reasoning_in_a_way_that_the_vendor_accepts(vendor, alice):
    (fact,) = remember(alice, FACT)
    forgetting = thinking(("forget_memory", {"fact_id": fact.id}))
    run = vendor.run(thinking(), forgetting, thinking(thought="A later thought."))
    assert (run["status"], vendor.model.refusals) == ("done", [])
    assert [carries(request) for request in vendor.requests] == [False, True, False, False]
    assert "diabetes" not in vendor.last.text and carries(vendor.last, "A later thought.")


def test_a_run_that_was_parked_without_reasoning_goes_on_in_a_new_process(vendor):
    """So does a run of release 0.1.0, which kept none."""
    run = vendor.run(thinking(WRITE), mode="execute")
    StepRecord.objects.all().delete()
    servers._server.cache_clear()
    assert vendor.decide(run)["status"] == "done" and vendor.shared() == {"a.md": "A"}


def test_a_run_goes_on_after_a_switch_of_mode_has_changed_its_start(vendor):
    run = vendor.run(thinking(("mode_set", {"mode": "execute"}), text="My plan."), thinking(), thinking())
    assert vendor.decide(run)["status"] == "done" and len(vendor.model.refusals) <= 1


@pytest.mark.parametrize(("typed", "thought"), [(FACT, THOUGHT), ("Hello.", f"Let me see.\n{FACT}")])
def test_later_reasoning_that_may_state_what_was_forgotten_is_dropped(api, hosted, alice, typed, thought):
    bench = Bench(api, hosted, "gemini" if typed == FACT else "deepseek")
    api.post(f"/facts/{remember(alice, FACT)[0].id}/forget")
    assert bench.run(thinking(thought=thought), input=typed, session="s")["status"] == "done"
    bench.run(session="s")
    assert not any(carries(request, thought) for request in bench.requests)


@pytest.mark.django_db(transaction=True)
def test_erasing_a_fact_removes_reasoning_and_recalled_facts(api, hosted, alice):
    bench = Bench(api, hosted, "claude")
    (fact,) = remember(alice, FACT)
    bench.run(thinking(), input="What type am I?", session="s")
    assert "harness.StepRecord" in stored("diabetes")
    job = api.post(f"/facts/{fact.id}/erase")
    run_jobs()
    assert stored("diabetes") == stored("sugar") == stored(THOUGHT.encode().hex()) == []
    assert api.get(f"/jobs/{job['id']}")["result"]["counts"]["reasoning and briefings"] == 2
    assert bench.run(session="s")["status"] == "done"


@pytest.mark.django_db(transaction=True)
def test_erasing_a_session_removes_its_reasoning_alone(bench, alice):
    bench.run(thinking(thought="An okapi."), session="gone")
    bench.run(thinking(), session="kept")
    requests.erase_session(alice, transcripts.session_named(alice, "gone").id)
    run_jobs()
    assert stored("okapi") == stored(b"okapi".hex()) == []
    assert StepRecord.objects.count() == 2


@pytest.mark.django_db(transaction=True)
def test_a_shared_fact_that_is_forgotten_mid_run_leaves_the_readers_requests_and_is_erased(
    api, hosted, bob, monkeypatch
):
    bench, (fact,) = Bench(api, hosted, "gemini"), remember(bob, FACT)
    Share.objects.create(owner=bob.owner, reader_key="alice")
    forgotten, request = [fact], llm.request

    def forgotten_meanwhile(*arguments, **options):
        reply = request(*arguments, **options)
        if len(bench.requests) == 2 and forgotten:
            facts.forget(bob, forgotten.pop().id)
        return reply

    monkeypatch.setattr(llm, "request", forgotten_meanwhile)
    assert bench.run(thinking(), thinking(), input="What type of diabetes?")["status"] == "done"
    assert [(FACT in each.text, carries(each)) for each in bench.requests] == [
        (True, False),
        (True, True),
        (False, False),
    ]
    requests.erase_fact(bob, fact.id)
    run_jobs()
    assert stored("type 2") == stored(THOUGHT.encode().hex()) == []


def test_reasoning_with_a_secret_is_not_sent_in_later_runs(api, hosted):
    bench, thought = Bench(api, hosted, "deepseek"), "The card is 4111 1111 1111 1111."
    bench.run(thinking(thought=thought), session="s")
    assert carries(bench.last, thought)
    assert bench.run(session="s")["status"] == "done" and "4111" not in bench.last.text


def test_recalled_facts_and_reasoning_are_not_searched_or_extracted(bench, alice):
    remember(alice, "Is vegetarian.")
    bench.run(thinking(), input="What do I eat?")
    (extraction,) = [request for request in bench.model.requests if request.wants_json]
    assert "<memory>" not in json.dumps(json.loads(extraction.last_text)["messages"]) and not carries(
        extraction
    )
    assert (
        bench.api.items("/messages/search", q="vegetarian")
        == bench.api.items("/messages/search", q="sugar")
        == []
    )


def test_a_record_that_cannot_be_read_is_done_without(bench):
    bench.run(call("mode_get"), session="s")
    StepRecord.objects.update(reply='{"kind": "of a later version"}')
    assert bench.run(session="s")["status"] == "done"
