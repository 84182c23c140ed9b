import pytest

from tests.harness.scripts import by_input, call, calls, results, start_task, wait_for
from tests.harness.support import define
from tests.support import recalled, remember

WRITE = ("file_access_write", {"file_name": "a.md", "content": "A"})
LEAVE = call("mode_set", "1. Write a.md.", mode=" Execute ")
NOTICE = "switched the mode"


def test_plan_mode_neither_offers_nor_runs_a_tool_that_changes_things(bench, alice):
    remember(alice, "Has a cat.")
    bench.allow("*")
    bench.allow("memory.*")
    refused = bench.results(WRITE, ("delete_memory_topic", {"topic": "Notes"}), mode="plan")
    assert all("not available in plan mode" in text for text in refused)
    assert (bench.shared(), recalled(alice), bench.pending()) == ({}, ["Has a cat."], [])
    offered = set(bench.last.tools)
    assert {"write_memory", "forget_memory", "file_memory_write", "todos_add", "file_access_read"} <= offered
    assert not offered & {
        "file_access_write",
        "file_access_delete",
        "delete_memory_topic",
        "consolidate_memories",
    }


def test_the_model_cannot_leave_plan_mode_by_itself(bench):
    bench.allow("*")
    run = bench.run(LEAVE, calls(WRITE))
    (plan,) = bench.pending()
    assert (plan["action"], plan["arguments"]) == (
        "plan.approve",
        {"mode": "execute", "plan": "1. Write a.md."},
    )
    run = bench.decide(run, "deny", message="Too vague.")
    assert (run["mode"], bench.shared()) == ("plan", {})
    assert "Too vague." in results(bench.last)[0]


def test_an_approved_plan_unlocks_the_tools_without_a_notice(bench):
    bench.allow()
    run = bench.decide(bench.run(LEAVE, calls(WRITE), call("mode_set", mode="plan")))
    assert (run["status"], run["mode"], bench.shared()) == ("done", "plan", {"a.md": "A"})
    assert "file_access_write" in bench.requests[1].tools and NOTICE not in bench.last.text


def test_a_switch_from_outside_injects_one_notice(bench):
    run = bench.run(session="s")
    bench.api.post(f"/runs/{run['id']}/mode", {"mode": "execute"})
    bench.run(call("mode_get"), session="s")
    assert [request.text.count(NOTICE) for request in bench.requests] == [0, 1, 1]
    assert results(bench.last) == ['{"mode": "execute"}']


def test_switching_back_to_plan_stops_a_call_that_was_waiting(bench, agent_api):
    run = bench.run(calls(WRITE), mode="execute")
    agent_api.post(f"/runs/{run['id']}/mode", {"mode": "plan"})
    assert agent_api.call("POST", f"/runs/{run['id']}/mode", {"mode": "execute"}).status_code == 403
    assert (bench.settled(run)["status"], bench.pending(), bench.shared()) == ("done", [], {})


def test_a_sub_agent_stays_in_plan_mode_even_without_modes_of_its_own(bench):
    define(sub_agents=["assistant", "bare"])
    define("bare", providers=["file_access"])
    bench.allow("*")
    bench.script = by_input(
        {
            "Go.": [calls(start_task("Try."), start_task("Try.", "bare"), wait_for(1), wait_for(2)), "Done."],
            "Try.": [calls(("mode_set", {"mode": "execute"}), WRITE), "Tried."],
        }
    )
    run = bench.run()
    assert (run["status"], run["mode"], bench.shared(), bench.pending()) == ("done", "plan", {}, [])
    assert sum("not available in plan mode" in request.text for request in bench.requests) == 2


def test_a_session_cannot_change_to_an_agent_without_modes(bench):
    define("bare", providers=["file_access"])
    bench.run(session="s")
    assert bench.api.call("POST", "/runs", {"input": "x", "session": "s", "agent": "bare"}).status_code == 409


def test_modes_can_be_configured(bench):
    modes = [
        {"name": name, "restricted": True, "instructions": f"Be {name}."} for name in ("curious", "strict")
    ]
    define(modes=modes)
    run = bench.run(call("mode_set", mode="execute"), call("mode_set", mode="strict"))
    assert (run["status"], run["mode"]) == ("done", "strict")
    assert "The modes are curious, strict" in results(bench.last)[0] and "Be strict." in bench.last.text


def test_questions_wait_for_a_persons_answers_whatever_the_rules(bench):
    bench.allow("*")
    questions = [{"question": "Which city?", "options": ["Rome"]}]
    run = bench.run(
        call("ask_user", questions=questions, answers=["Rome"]), call("ask_user", questions=questions)
    )
    bench.decide(run, arguments={"questions": questions, "answers": ["Oslo"]})
    forged, answered = results(bench.last)
    assert "the user's to give" in forged and answered.startswith('{"answers": ["Oslo"]}')


def test_todos_keep_their_reasons_and_never_reuse_an_id(bench):
    _, completed, removed, added, left, every = bench.results(
        ("todos_add", {"todos": [{"title": "Read"}, {"title": "Write", "description": "A page"}]}),
        ("todos_complete", {"items": [{"id": 1, "reason": "It was short."}, {"id": 9, "reason": "?"}]}),
        ("todos_remove", {"ids": [2, 9]}),
        ("todos_add", {"todos": [{"title": "Send"}]}),
        ("todos_get_remaining", {}),
        ("todos_get_all", {}),
        session="s",
    )
    assert (completed, removed, added[0]["id"], left) == ({"completed": 1}, {"removed": 1}, 3, added)
    assert every[0] == {
        "id": 1,
        "title": "Read",
        "description": None,
        "is_complete": True,
        "reason": "It was short.",
    }
    bench.run(session="s")
    assert "3 [open] Send" in bench.last.text


def test_a_bad_batch_of_todos_fails_whole(bench):
    *faults, every = bench.results(
        ("todos_add", {"todos": []}),
        ("todos_add", {"todos": [{"title": "Fine"}, {"title": " "}]}),
        ("todos_complete", {"items": [{"id": 1, "reason": ""}]}),
        ("todos_get_all", {}),
    )
    assert [fault.split(". ")[1].split(":")[0] for fault in faults] == [
        "todos",
        "todos.1.title",
        "items.0.reason",
    ]
    assert every == []


@pytest.mark.parametrize(
    ("finishes", "mode", "steps"), [(True, "execute", 4), (False, "execute", 12), (False, "plan", 2)]
)
def test_an_agent_can_be_kept_going_while_todos_are_open(bench, finishes, mode, steps):
    define(finish_todos=True)
    later = [call("todos_complete", items=[{"id": 1, "reason": "Did it."}])] * finishes
    run = bench.run(call("todos_add", todos=[{"title": "One"}]), "Enough.", *later, mode=mode)
    assert (run["status"], run["steps"]) == ("done", steps)


@pytest.mark.parametrize(
    ("mode", "change", "writes"),
    [
        ("execute", {"modes": [{"name": "execute", "restricted": True, "instructions": ""}]}, False),
        ("execute", {"modes": [{"name": "other", "restricted": False, "instructions": ""}]}, False),
        ("plan", {"providers": ["file_access", "sub_agents"]}, True),
    ],
)
def test_a_change_to_an_agents_modes_reaches_its_sessions_and_their_tasks(bench, mode, change, writes):
    define("helper")
    bench.run(session="s", mode=mode)
    define(sub_agents=["helper"], **change)
    before = len(bench.requests)
    bench.run(calls(start_task("Help.", "helper"), wait_for(1)), session="s")
    assert ["file_access_write" in request.tools for request in bench.requests[before:]] == [writes] * 3
