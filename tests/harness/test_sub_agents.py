import json
from datetime import timedelta

from django.utils import timezone

from memoryhub.harness import handlers
from memoryhub.harness.models import Run
from memoryhub.harness.providers import sub_agents
from memoryhub.jobs.models import Job
from memoryhub.memory.models import Session, Source
from tests.harness.scripts import by_input, call, calls, results, start_task, wait_for
from tests.harness.support import define
from tests.scripted_model import Reply
from tests.support import recalled

WRITE = call("file_access_write", file_name="a.md", content="A")


def task(name, **arguments):
    return f"background_agents_{name}", arguments


def test_tasks_are_started_awaited_read_continued_and_cleared(bench):
    bench.script = by_input(
        {
            "Go.": [
                calls(
                    start_task("First.", "ASSISTANT"),
                    start_task("Second."),
                    task("continue_task", task_id=1, text="x"),
                ),
                calls(wait_for(1), wait_for(2), task("get_task_results", task_id=2)),
                calls(
                    task("continue_task", task_id=1, text="More."),
                    wait_for(1),
                    task("get_task_results", task_id=1),
                ),
                calls(task("clear_completed_task", task_id=2), task("get_all_tasks"), wait_for(2)),
                "Done.",
            ],
            "First.": ["One."],
            "Second.": [Reply(status=400)],
            "More.": ["One more."],
        }
    )
    assert bench.run()["status"] == "done"
    first, _, busy, _, _, failed, _, _, more, _, every, gone = results(bench.last)
    assert json.loads(first) == {"task_id": 1} and "still running" in busy and "no task 2" in gone
    assert json.loads(failed)["status"] == "failed" and json.loads(more)["result"] == "One more."
    assert [(each["task_id"], each["status"]) for each in json.loads(every)] == [(1, "completed")]
    continued = next(request for request in bench.requests if request.last_text == "More.")
    assert [message["content"] for message in continued.chat[1:]] == ["First.", "One.", "More."]


def test_a_sub_agent_writes_for_the_same_owner_and_its_input_is_not_extracted(bench, alice):
    remembering = call("write_memory", topic="Pets", memory="Has a cat.")
    bench.script = by_input(
        {"Go.": [calls(start_task("I am a task."), wait_for(1)), "."], "I am a task.": [remembering, "."]}
    )
    bench.run(session="s")
    assert (recalled(alice), alice.rows(Source).get().session) == (["Has a cat."], "s")
    (extraction,) = [request for request in bench.model.requests if not request.tools]
    assert "I am a task." not in extraction.text


def test_a_sessions_rules_and_its_agents_denials_bind_its_sub_agents(bench):
    define(sub_agents=["helper"])
    define("helper")
    bench.api.post("/rules", {"action": "file_access_*", "effect": "allow", "session": "s"})
    bench.api.post("/rules", {"action": "file_access_delete", "effect": "deny", "agent": "assistant"})
    deleting = call("file_access_delete", file_name="a.md")
    bench.script = by_input(
        {"Go.": [calls(start_task("Do.", "helper"), wait_for(1)), "."], "Do.": [WRITE, deleting, "."]}
    )
    assert (bench.run(session="s", mode="execute")["status"], bench.shared()) == ("done", {"a.md": "A"})


def test_a_waiting_parent_holds_no_job_and_cancelling_it_stops_every_level(bench):
    bench.script = by_input(
        {
            "Go.": [calls(start_task("Middle."), wait_for(1))],
            "Middle.": [calls(start_task("Low."), wait_for(1))],
            "Low.": [WRITE],
        }
    )
    run = bench.run(mode="execute")
    assert (run["status"], len(bench.pending())) == ("waiting", 1)
    assert not Job.objects.exclude(status="done").exists()
    bench.settled(bench.api.post(f"/runs/{run['id']}/cancel"))
    assert (list(Run.objects.values_list("status", flat=True)), bench.pending()) == (["cancelled"] * 3, [])


def test_a_parent_can_cancel_a_task(bench):
    bench.script = by_input(
        {"Go.": [calls(start_task("Slow."), task("cancel_task", task_id=1), wait_for(1)), "."]}
    )
    assert bench.run()["status"] == "done"
    assert json.loads(results(bench.last)[-1])["status"] == "cancelled"


def test_depth_and_fan_out_are_limited(bench, monkeypatch):
    monkeypatch.setattr(sub_agents, "MAX_AT_ONCE", 2)
    monkeypatch.setattr(sub_agents, "MAX_PER_RUN", 3)
    leaf = start_task("Leaf.")
    bench.script = by_input(
        {
            "Deep.": [calls(start_task("Deep."), wait_for(1)), "."],
            "Wide.": [
                calls(leaf, leaf, leaf, wait_for(1), wait_for(2), leaf, leaf, start_task("x", "nobody")),
                ".",
            ],
            "Leaf.": ["."],
        }
    )
    assert (bench.run(input="Deep.")["status"], Run.objects.count()) == ("done", 3)
    assert any("2 levels" in request.text for request in bench.requests)
    bench.run(input="Wide.")
    told = next(request.text for request in bench.requests if "No such agent" in request.text)
    assert "2 sub-agents at once" in told and "3 sub-agent runs" in told and Run.objects.count() == 7


def test_a_message_ends_a_parents_wait_and_leaves_its_tasks_running(bench):
    bench.script = by_input(
        {"Go.": [calls(start_task("Slow."), wait_for(1))], "Slow.": [WRITE], "How far?": ["Not far."]}
    )
    assert bench.run(session="s", mode="execute")["status"] == "waiting"
    assert bench.run(session="s", input="How far?")["output"] == "Not far."
    assert json.loads(results(bench.last)[-1])["still_running"] == [1]
    assert len(bench.pending()) == 1


def test_a_wait_for_sub_agents_ends_after_a_day(bench):
    bench.script = by_input(
        {"Go.": [calls(start_task("Write."), wait_for(1)), "Gave up."], "Write.": [WRITE]}
    )
    run = bench.run(mode="execute")
    handlers.end_long_waits()
    assert bench.settled(run)["status"] == "waiting"
    Session.objects.update(updated_at=timezone.now() - timedelta(hours=25))
    handlers.end_long_waits()
    assert bench.settled(run)["output"] == "Gave up."
    assert json.loads(results(bench.last)[-1]) == {"note": sub_agents.TIMED_OUT, "still_running": [1]}
