"""A worker dies just before each of its commits. The real runner is interrupted, and its lease then ends."""

import itertools
import re
from contextlib import contextmanager

import pytest
from django.db import connection
from django.utils import timezone

from memoryhub.core import transactions
from memoryhub.exchange.exporting import Export
from memoryhub.harness.models import Agent, FileVersion, HostedSession, Run
from memoryhub.jobs import sweeper
from memoryhub.jobs.models import Job
from memoryhub.memory.models import Change, Message
from memoryhub.owners.removal import remove_owner
from tests.exchange.support import OPERATOR, bring
from tests.harness.scripts import aside, by_input, call, calls, results, start_task, wait_for
from tests.harness.support import Bench, define
from tests.support import Api, recalled, run_jobs, scope_of

SCRIPTS = {
    "Go.": [
        call("mode_set", "The plan.", mode="execute"),
        calls(
            ("todos_add", {"todos": [{"title": "One"}]}),
            ("write_memory", {"topic": "Pets", "memory": "Has a cat."}),
            ("file_memory_write", {"file_name": "n", "content": "a"}),
            ("file_memory_replace", {"file_name": "n", "old_string": "a", "new_string": "aa"}),
            start_task("Help."),
            wait_for(1),
        ),
        call("file_access_write", file_name="a.md", content="A"),
        "Done.",
    ],
    "Help.": [call("todos_add", todos=[{"title": "Mine"}]), "Helped."],
}
sent = []


class Killed(BaseException):
    pass


def send(to: str) -> str:
    sent.append(to)
    if len(sent) == 1:
        raise Killed
    return "Sent."


@pytest.fixture
def dying(monkeypatch):
    """Call it with a test of a commit's number. A worker whose commit fails that test dies instead."""
    real, numbers = transactions._atomic_with_writer_lock, itertools.count(1)

    def arm(survives):
        outside = len(connection.savepoint_ids)

        @contextmanager
        def committing():
            outermost = len(connection.savepoint_ids) == outside and transactions._fence.get()
            with real():
                yield
                ours = Job.objects.filter(status="running", name__startswith="harness.")
                if outermost and ours.exists() and not survives(next(numbers)):
                    raise Killed

        monkeypatch.setattr(transactions, "_atomic_with_writer_lock", committing)

    return arm


def restarted():
    """Run the jobs, with a new worker after each death. Gives how many there were."""
    for deaths in range(500):
        try:
            run_jobs()
            return deaths
        except Killed:
            Job.objects.filter(status="running").update(lease_until=timezone.now())
            sweeper.recover()
    raise AssertionError("It makes no progress.")


def played(owner, hosted):
    scope, bench = scope_of(owner), Bench(Api(owner, "reviewer"), hosted)
    bench.script = by_input(SCRIPTS)
    bench.api.post("/runs", {"input": "Go."})
    deaths = restarted()
    while pending := bench.pending():
        bench.api.post(f"/approvals/{pending[0]['id']}/decision", {"decision": "allow"})
        deaths += restarted()
    messages = scope.rows(Message).order_by("session_id", "number").values_list("role", "text")
    state = {
        "messages": [(role, re.sub(r"\w{18}", "ID", text)) for role, text in messages],
        "runs": list(
            scope.rows(Run).order_by("id").values_list("status", "output", "steps", "input_tokens", "closed")
        ),
        "states": list(scope.rows(HostedSession).order_by("id").values_list("mode", "states")),
        "files": list(scope.rows(FileVersion).order_by("id").values_list("file__path", "content")),
        "memory": (recalled(scope), scope.rows(Change).count()),
        "approvals": [approval["action"] for approval in bench.api.items("/approvals")],
    }
    return state, deaths, len(bench.requests)


def test_dying_before_every_commit_gives_the_same_final_state(db, models, hosted, dying):
    calm, _, asked = played("calm", hosted)
    assert calm["runs"][0][:2] == ("done", "Done.") and calm["files"] == [
        ("n", "a"),
        ("n", "aa"),
        ("a.md", "A"),
    ]
    # Each step dies once with all of its work done, and then the next worker dies just after it has committed.
    dying(lambda number: number % 2 == 0)
    stormy, deaths, asked_again = played("stormy", hosted)
    assert stormy == calm and deaths > 20
    assert asked_again == 2 * asked  # Only a reply that was lost with its worker is asked for again.


@pytest.mark.parametrize(
    ("decision", "times", "told"), [("deny", 1, "may or may not"), ("allow", 2, "Sent.")]
)
def test_after_dying_in_an_outside_call_a_person_says_whether_to_repeat_it(
    bench, settings, tmp_path, decision, times, told
):
    settings.TOOLS = str(file := tmp_path / "tools.toml")
    file.write_text(f'[local]\nfunctions = ["{__name__}.send"]')
    sent.clear()
    bench.allow("*")
    bench.replies = [call("local__send", to="ann")]
    run = bench.api.post("/runs", {"input": "Go.", "mode": "execute"})
    assert (restarted(), sent) == (1, ["ann"])
    assert bench.pending()[0]["arguments"]["arguments"] == {"to": "ann"}
    assert (bench.decide(run, decision)["status"], len(sent)) == ("done", times) and told in results(
        bench.last
    )[0]


def test_a_run_that_gets_on_outlives_any_number_of_workers_and_summaries(bench, dying, monkeypatch):
    monkeypatch.setattr(sweeper, "MAX_INTERRUPTIONS", 5)
    define(context_tokens=12_000)

    def answer(request):
        done = max(map(int, re.findall(r"Part (\d+)", request.text)), default=0)
        return aside(request) or (
            call("mode_get", f"Part {done + 1}\n" + "Words.\n" * 900) if done < 6 else "Done."
        )

    bench.script = answer
    dying(lambda number: number % 2 == 0)
    run = bench.api.post("/runs", {"input": "Go."})
    assert restarted() > 10
    assert bench.settled(run)["steps"] == 7 and "The summary." in bench.last.text


@pytest.mark.django_db(transaction=True)
def test_a_parked_run_goes_on_after_an_export_and_a_restore(bench, alice, tmp_path):
    define(instructions="Be brief.")
    bench.script = by_input(SCRIPTS)
    run = bench.decide(bench.run())
    first = Export(OPERATOR, "json").to_path(tmp_path / "first.json")
    remove_owner(alice.owner)
    Agent.objects.all().delete()
    bring(first)
    assert Export(OPERATOR, "json").to_path(tmp_path / "second.json").read_bytes() == first.read_bytes()
    bench.api = Api("alice", "reviewer")
    assert (bench.decide(run)["output"], bench.shared()) == ("Done.", {"a.md": "A"})
    assert all(text in bench.last.text for text in ("Be brief.", "1 [open] One", "1 [completed] A task"))
