"""Cancelling, retrying and switching modes do all that they say, and nothing goes on unseen."""

import pytest

from memoryhub.harness.contract import Turn
from memoryhub.harness.models import Run
from memoryhub.harness.providers.todos import Todos
from memoryhub.jobs.models import Job
from tests.harness.scripts import by_input, call, calls, results, start_task, wait_for
from tests.scripted_model import Reply
from tests.support import recalled, run_jobs

WRITE = call("file_access_write", file_name="a.md", content="A")
PLAN = call("mode_set", "A plan.", mode="execute")
REMEMBER = call("write_memory", topic="Pets", memory="Has a cat.")


def statuses():
    return list(Run.objects.order_by("id").values_list("status", flat=True))


@pytest.mark.parametrize("begun", [True, False])
def test_cancelling_drops_the_messages_that_wait_for_the_run(bench, alice, reviewer, begun):
    bench.script = by_input({"Go.": [WRITE], "More.": [REMEMBER, "."]})
    run = bench.api.post("/runs", {"input": "Go.", "mode": "execute"})
    if begun:
        run_jobs()
    for _ in range(2):
        bench.api.post(f"/runs/{run['id']}/messages", {"input": "More."})
    page = reviewer.post(f"/owners/{alice.owner.id}/runs/{run['id']}", {"cancel": 1}, follow=True)
    run_jobs()
    assert (statuses(), recalled(alice)) == (["cancelled"] * 3, [])
    assert "Cancelled the run and 2 queued messages." in page.text


def test_cancelling_one_queued_message_leaves_the_run_and_the_others(bench):
    run = bench.run(WRITE, mode="execute")
    first, _ = (bench.api.post(f"/runs/{run['id']}/messages", {"input": text}) for text in ("One.", "Two."))
    bench.api.post(f"/runs/{first['id']}/cancel")
    assert bench.decide(run)["status"] == "done"
    assert "Two." in bench.last.text and "One." not in bench.last.text


@pytest.mark.parametrize(("ending", "status"), [("Bye.", "done"), (Reply(status=400), "failed")])
def test_sub_agents_that_outlast_their_run_are_listed_and_stop_together(
    bench, alice, reviewer, ending, status
):
    bench.script = by_input(
        {
            "Go.": [calls(start_task("Middle."), start_task("Low.")), ending],
            "Middle.": [calls(start_task("Low."), wait_for(1))],
            "Low.": [WRITE],
        }
    )
    run = bench.run(mode="execute")
    listing = f"/owners/{alice.owner.id}/runs/"
    assert (run["status"], len(bench.pending())) == (status, 2)
    assert "Its sub-agents go on" in reviewer.get(f"{listing}?status=live").text
    assert "Stop its sub-agents" in reviewer.get(f"{listing}{run['id']}").text

    assert bench.settled(bench.api.post(f"/runs/{run['id']}/cancel"))["status"] == status
    assert (statuses(), bench.pending()) == ([status, *["cancelled"] * 3], [])
    assert run["id"] not in reviewer.get(f"{listing}?status=live").text
    assert bench.api.call("POST", f"/runs/{run['id']}/cancel").status_code == 409


def test_stopping_an_earlier_runs_sub_agents_leaves_those_of_a_later_one(bench):
    bench.script = by_input({"Go.": [calls(start_task("Low.")), "Bye."], "Low.": [WRITE]})
    earlier = bench.run(session="s", mode="execute")
    bench.run(session="s")
    bench.settled(bench.api.post(f"/runs/{earlier['id']}/cancel"))
    assert statuses() == ["done", "cancelled", "done", "waiting"]


def failed_job():
    return Job.objects.get(status="failed")


def test_retrying_a_failed_runs_job_retries_the_run(bench):
    run = bench.run(Reply(status=400))
    bench.api.post(f"/jobs/{failed_job().id}/retry")
    assert bench.settled(run)["status"] == "done"


def test_a_job_whose_run_cannot_be_retried_keeps_its_cause(bench):
    bench.run(Reply(status=400), session="s")
    bench.run(session="s")
    assert bench.api.call("POST", f"/jobs/{failed_job().id}/retry").status_code == 409
    assert "rejected the request" in failed_job().error


def test_a_job_whose_failure_is_final_is_not_retried(bench, monkeypatch):
    monkeypatch.setattr(Todos, "after_run", lambda self, turn: 1 / 0)
    bench.run()
    assert bench.api.call("POST", f"/jobs/{failed_job().id}/retry").status_code == 409


def decision_on(bench, approval, decision):
    return bench.api.call("POST", f"/approvals/{approval['id']}/decision", {"decision": decision})


def switch(bench, run, mode, how):
    if how == "at once":
        bench.api.post(f"/runs/{run['id']}/mode", {"mode": mode})
    else:
        bench.api.post("/runs", {"input": "More.", "session": run["session"], "mode": mode})


@pytest.mark.parametrize("how", ["at once", "with a message"])
@pytest.mark.parametrize("steps", [[WRITE, "."], [calls(start_task("Low."), wait_for(1)), "."]])
def test_a_write_cannot_be_allowed_once_plan_mode_would_refuse_it(bench, steps, how):
    bench.script = by_input({"Go.": steps, "Low.": [WRITE, "."], "More.": ["."]})
    run = bench.run(mode="execute")
    (approval,) = bench.pending()
    switch(bench, run, "plan", how)
    late = decision_on(bench, approval, "allow")
    assert late.status_code == 409 and "switched to plan mode" in late.text
    assert (bench.settled(run)["status"], bench.shared()) == ("done", {})


def test_a_question_stays_open_when_the_mode_is_switched(bench):
    run = bench.run(call("ask_user", questions=[{"question": "Which?"}]), mode="execute")
    for mode in ("plan", "execute"):
        switch(bench, run, mode, "at once")
    assert (bench.settled(run)["status"], len(bench.pending())) == ("waiting", 1)


def test_a_switch_just_before_a_run_parks_leaves_no_request(bench, monkeypatch):
    bench.replies += [WRITE]
    run = bench.api.post("/runs", {"input": "Go.", "mode": "execute"})
    require_permitted = Turn.require_permitted

    def switched_meanwhile(turn, tool):
        require_permitted(turn, tool)
        switch(bench, run, "plan", "at once")

    monkeypatch.setattr(Turn, "require_permitted", switched_meanwhile)
    assert (bench.settled(run)["status"], bench.pending()) == ("done", [])
    assert "not available in plan mode" in results(bench.last)[-1]


@pytest.mark.parametrize("how", ["at once", "with a message"])
def test_a_plan_cannot_be_refused_once_the_session_has_left_plan_mode(bench, how):
    run = bench.run(PLAN)
    (approval,) = bench.pending()
    switch(bench, run, "execute", how)
    late = decision_on(bench, approval, "deny")
    assert late.status_code == 409 and "switched to execute mode" in late.text
    assert bench.settled(run)["status"] == "done"
