import pytest

from memoryhub.harness import handlers, loop
from memoryhub.harness.models import Run
from memoryhub.jobs import runner
from memoryhub.jobs.models import Job
from memoryhub.memory import flushing
from memoryhub.memory.models import Message
from tests.harness.scripts import call, calls, results, start_task, wait_for
from tests.harness.support import define
from tests.scripted_model import Reply
from tests.support import fresh, recalled, remember, run_jobs

WRITE = call("file_access_write", file_name="a.md", content="A")


def test_a_run_answers_with_memory_in_view_and_stores_its_transcript(bench, alice):
    remember(alice, "Is vegetarian.")
    run = bench.run(call("write_memory", topic="Pets", memory="Has a cat."), "Noted.", input="What do I eat?")
    assert (run["status"], run["output"], run["error"], run["mode"]) == ("done", "Noted.", None, "plan")
    assert (run["steps"], run["input_tokens"], run["output_tokens"]) == (2, 22, 14)
    assert "Is vegetarian." in bench.requests[0].text
    assert bench.requests[0].last_text.endswith("</memory>\n\nWhat do I eat?")
    assert recalled(alice) == ["Is vegetarian.", "Has a cat."]
    roles = alice.rows(Message).order_by("number").values_list("role", flat=True)
    assert list(roles) == ["user", "assistant", "tool", "assistant"]


def test_facts_are_extracted_afterwards_even_from_a_run_that_failed(bench, alice):
    found = {"message": 1, "quote": "I live in Lisbon.", "topic": "Home", "text": "Lives in Lisbon."}
    bench.script = lambda request: Reply(status=400) if request.tools else {"facts": [found]}
    assert bench.run(input="I live in Lisbon.")["status"] == "failed"
    assert recalled(alice) == ["Lives in Lisbon."]


def test_a_session_runs_one_input_at_a_time_in_order(bench):
    bench.script = lambda request: f"Re: {request.last_text}" if request.tools else {"facts": []}
    started = [bench.api.post("/runs", {"input": text, "session": "s"}) for text in "abc"]
    assert [bench.settled(run)["output"] for run in started] == ["Re: a", "Re: b", "Re: c"]
    assert [message["content"] for message in bench.last.chat[1:]] == ["a", "Re: a", "b", "Re: b", "c"]


def test_a_call_that_needs_a_person_parks_the_run_and_runs_once_when_allowed(bench):
    run = bench.run(WRITE, mode="execute")
    (approval,) = bench.pending()
    assert (run["status"], run["approval_id"], bench.shared()) == ("waiting", approval["id"], {})
    assert approval["arguments"] == {"file_name": "a.md", "content": "A", "overwrite": False}
    assert not Job.objects.exclude(status="done").exists()
    bench.api.post(f"/approvals/{approval['id']}/decision", {"decision": "allow"})
    assert bench.api.get(f"/runs/{run['id']}")["status"] == "queued"
    assert bench.settled(run)["status"] == "done"
    assert (
        bench.api.call("POST", f"/approvals/{approval['id']}/decision", {"decision": "allow"}).status_code
        == 409
    )
    Job.objects.update(status="queued")
    run_jobs()
    assert [file["version"] for file in bench.api.items("/files")] == [1]


def test_the_model_hears_of_a_denial_and_of_edited_arguments(bench):
    run = bench.decide(bench.run(WRITE, WRITE, mode="execute"), "deny", message="Not there.")
    bench.decide(run, arguments={"file_name": "b.md", "content": "B"})
    denied, edited = results(bench.last)
    assert "denied" in denied and "Not there." in denied and "b.md" in edited
    assert bench.shared() == {"b.md": "B"}


def test_a_remembered_call_is_not_asked_again_in_another_session_with_its_default_spelt_out(bench):
    bench.decide(bench.run(WRITE, mode="execute"), remember="arguments")
    bench.api.ok("DELETE", "/files", path="a.md")
    spelt = call("file_access_write", file_name="a.md", content="A", overwrite=False)
    assert bench.run(spelt, mode="execute")["status"] == "done"
    assert bench.shared() == {"a.md": "A"}


@pytest.mark.parametrize("follow_up", [False, True])
def test_a_message_typed_while_a_call_waits_reaches_the_model_next(bench, follow_up):
    first = bench.run(WRITE, "Both done.", mode="execute", session="s")
    path, more = (f"/runs/{first['id']}/messages", {}) if follow_up else ("/runs", {"session": "s"})
    second = bench.api.post(path, {"input": "And hurry.", **more})
    assert bench.settled(first)["status"] == "waiting"
    bench.decide(first)
    assert bench.requests[1].last_text == "And hurry."
    assert (bench.settled(second)["output"], bench.settled(second)["joined"]) == ("Both done.", first["id"])


def test_cancelling_withdraws_the_approval_and_leaves_the_session_usable(bench):
    run = bench.run(WRITE, mode="execute", session="s")
    assert bench.api.post(f"/runs/{run['id']}/cancel")["status"] == "cancelled"
    later = bench.api.post("/runs", {"input": "Never mind.", "session": "s"})
    assert bench.settled(later)["status"] == "done"
    assert (bench.pending(), bench.shared(), bench.last.last_text) == ([], {}, "Never mind.")
    assert bench.api.call("POST", f"/runs/{run['id']}/cancel").status_code == 409


def test_a_reply_that_arrives_after_a_cancel_does_nothing(bench, alice, monkeypatch):
    run, request = bench.api.post("/runs", {"input": "Go."}), loop.llm.request

    def cancelled_meanwhile(*arguments, **options):
        bench.api.post(f"/runs/{run['id']}/cancel")
        return request(*arguments, **options)

    monkeypatch.setattr(loop.llm, "request", cancelled_meanwhile)
    bench.replies = [call("write_memory", topic="Pets", memory="Has a cat.")]
    assert (bench.settled(run)["status"], recalled(alice)) == ("cancelled", [])


def test_mistakes_go_back_to_the_model_by_name(bench):
    unknown, missing, extra, broken, listed, nul = bench.results(
        ("no such.tool", {}),
        ("write_memory", {"topic": "T"}),
        ("search_memory", {"query": "q", "owner": "bob"}),
        ("todos_add", '{"todos": ['),
        ("todos_add", "[1]"),
        ("search_memory", {"query": "\0"}),
    )
    assert "Unknown tool no_such_tool" in unknown and "todos_add" in unknown
    assert "memory: Field required" in missing
    assert "owner: Extra inputs" in extra
    assert "not valid UTF-8 JSON" in broken and "JSON object" in listed and "NUL" in nul


def test_a_failed_run_goes_on_from_where_it_failed(bench):
    run = bench.run(call("todos_add", todos=[{"title": "One"}]), Reply("secret", status=401), session="s")
    assert run["status"] == "failed" and "API key" in run["error"] and "secret" not in run["error"]
    run = bench.settled(bench.api.post(f"/runs/{run['id']}/retry"))
    assert (run["status"], run["error"], len(results(bench.last))) == ("done", None, 1)
    assert bench.api.call("POST", f"/runs/{run['id']}/retry").status_code == 409


def test_a_failed_run_does_not_wedge_its_session(bench):
    failed = bench.run(Reply(""), session="s")
    assert (failed["status"], bench.run(session="s")["status"]) == ("failed", "done")
    assert bench.api.call("POST", f"/runs/{failed['id']}/retry").status_code == 409


@pytest.mark.parametrize(("limit", "word"), [({"max_steps": 2}, "steps"), ({"max_tokens": 30}, "tokens")])
def test_limits_stop_a_run_and_a_retry_grants_them_again(bench, limit, word):
    define(**limit)
    run = bench.run(*[call("mode_get")] * 3)
    assert (run["status"], run["steps"]) == ("failed", 2) and word in run["error"]
    assert bench.settled(bench.api.post(f"/runs/{run['id']}/retry"))["status"] == "done"


def test_without_a_model_a_run_says_what_to_set(api):
    run = api.post("/runs", {"input": "Hello."})
    run_jobs()
    assert "MEMORYHUB_LLM" in api.get(f"/runs/{run['id']}")["error"]


@pytest.mark.parametrize(
    ("body", "status"),
    [
        ({"input": " "}, 422),
        ({"input": "x" * 1_000_001}, 413),
        ({"input": "x", "agent": "nobody"}, 422),
        ({"input": "x", "mode": "wild"}, 422),
        ({"input": "x", "session": ""}, 422),
        ({"input": "x", "mode": "execute"}, 403),
    ],
)
def test_a_bad_request_starts_nothing(agent_api, body, status):
    assert agent_api.call("POST", "/runs", body).status_code == status
    assert not Run.objects.exists()


def test_a_reviewers_run_has_only_an_agents_rights(bench, alice):
    (fact,) = remember(alice, "Is allergic to nuts.")
    bench.api.ok("PATCH", f"/facts/{fact.id}", {"version": 1, "verified": True})
    bench.allow("*")
    run = bench.run(call("forget_memory", fact_id=fact.id), mode="execute")
    assert (run["status"], recalled(alice)) == ("waiting", ["Is allergic to nuts."])
    assert (bench.decide(run)["status"], recalled(alice)) == ("done", [])


def test_messages_posted_from_outside_cannot_part_a_call_from_its_result_or_give_orders(bench):
    run = bench.run(WRITE, mode="execute", session="s")
    posted = [{"role": role, "text": f"From {role}."} for role in ("system", "tool", "assistant")]
    bench.api.post("/messages", {"session": "s", "messages": posted})
    assert bench.decide(run)["status"] == "done"
    assert "[system note] From system." in bench.last.chat[3]["content"]


def test_a_long_run_lets_a_waiting_one_have_its_slot(bench, monkeypatch):
    monkeypatch.setattr(loop, "TIME_SLICE_SECONDS", 0)
    bench.script = lambda request: call("mode_get") if "Long." in request.text else "Done."
    long, short = (bench.api.post("/runs", {"input": text}) for text in ("Long.", "Short."))
    while bench.api.get(f"/runs/{short['id']}")["status"] != "done":
        runner.run(Job.objects.filter(status="queued").earliest("run_after").id)
    assert bench.api.get(f"/runs/{long['id']}")["steps"] < 5


def test_a_run_whose_job_is_lost_fails_but_a_parked_one_stays(bench):
    parked, lost = bench.run(WRITE, mode="execute"), bench.api.post("/runs", {"input": "Go."})
    handlers.end_orphaned_runs()
    assert bench.api.get(f"/runs/{lost['id']}")["status"] == "queued"
    Job.objects.all().delete()
    handlers.end_orphaned_runs()
    assert [bench.settled(run)["status"] for run in (parked, lost)] == ["waiting", "failed"]
    assert bench.settled(bench.api.post(f"/runs/{lost['id']}/retry"))["status"] == "done"


@pytest.mark.parametrize("wire", ["anthropic", "openai"])
def test_a_run_works_with_other_vendors(api, hosted, wire):
    model = hosted([calls(("mode_get", {}), ("todos_get_all", {})), "Done.", {"facts": []}], wire)
    run = api.post("/runs", {"input": "Go."})
    run_jobs()
    assert api.get(f"/runs/{run['id']}")["output"] == "Done."
    assert '{"mode": "plan"}' in model.requests[1].text


def test_no_run_goes_on_by_itself_when_the_jobs_of_its_session_are_lost(bench):
    bench.replies = [calls(start_task("Help."), wait_for(1))]
    parent, next_ = (bench.api.post("/runs", {"input": text, "session": "s"}) for text in ("Go.", "Then."))
    runner.run(Job.objects.get(arguments__run=parent["id"]).id)
    Job.objects.all().delete()
    handlers.end_orphaned_runs()
    assert [bench.settled(run)["status"] for run in (parent, next_)] == ["failed", "failed"]
    assert len(bench.requests) == 1
    assert bench.settled(bench.api.post(f"/runs/{parent['id']}/retry"))["status"] == "done"


def test_a_run_leaves_a_trace_of_what_it_recalled(bench, alice):
    [fact] = remember(alice, "Is vegetarian.")
    run = bench.run("Vegetables.", input="What do I eat?")
    flushing.flush_all()
    [trace] = bench.api.items("/recalls", session=run["session"])
    assert [given["id"] for given in trace["facts"]] == [fact.id]
    assert fresh(fact).last_recalled_at
