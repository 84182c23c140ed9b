"""Saving and deleting an agent loses nothing unseen."""

import re

from memoryhub.harness import agents
from memoryhub.harness.models import Run
from memoryhub.jobs.models import Job
from tests.conftest import signed_in
from tests.harness.scripts import by_input, call, calls, results, start_task, wait_for
from tests.harness.support import define

FORM = {
    "providers": ["modes", "file_access"],
    "mode_name": ["execute"],
    "mode_instructions": [""],
    "mode_tools": ["all"],
    "max_steps": 5,
    "max_tokens": 100_000,
    "context_tokens": 8000,
}
WRITE = call("file_access_write", file_name="a.md", content="A")


def hidden_fields(client, name):
    """Return what the page's forms send by themselves, apart from what every form sends."""
    page = client.get(f"/agents/{name}/").text
    return dict(re.findall(r'type="hidden" name="(version|live_runs|parents)" value="(.*?)"', page))


def test_the_later_of_two_saves_is_refused_and_names_the_earlier(admin):
    colleague = signed_in("colleague")
    for instructions in ("First.", "Second."):  # The first save stores the built-in agent.
        loaded = hidden_fields(admin, "assistant")
        colleague.post("/agents/assistant/", FORM | loaded | {"instructions": instructions})
        for stale in (FORM, {"delete": 1}):
            refused = admin.post("/agents/assistant/", stale | loaded)
            assert refused.status_code == 409 and "colleague changed this agent" in refused.text
        assert agents.find("assistant").instructions == instructions


def test_a_new_agent_cannot_take_the_built_in_ones_name(admin):
    assert admin.post("/agents/new", FORM | {"name": " Assistant"}).status_code == 409
    assert agents.find("assistant").instructions == agents.built_in().instructions


def test_the_forms_errors_use_its_own_words(admin):
    refused = admin.post("/agents/new", FORM | {"name": "a", "max_steps": 0, "sub_agents": ["gone"]}).text
    assert "Steps a run: Give a whole number from 1 to 100,000." in refused
    assert "gone no longer exists" in refused


def test_deleting_an_agent_cancels_its_runs_and_frees_its_parents(bench, admin):
    define("scout", sub_agents=[])
    define("boss", sub_agents=["scout", "assistant"])
    loaded_while_idle = hidden_fields(admin, "scout")
    bench.script = by_input(
        {"Go.": [calls(start_task("Look.", "scout"), wait_for(1)), "."], "Look.": [WRITE]}
    )
    parent = bench.run(agent="boss", mode="execute")
    bench.run(input="Look.", agent="scout", mode="execute")

    assert admin.post("/agents/scout/", loaded_while_idle | {"delete": 1}).status_code == 409
    assert "Deleting it cancels 2 runs under way" in admin.get("/agents/scout/").text
    page = admin.post("/agents/scout/", hidden_fields(admin, "scout") | {"delete": 1}, follow=True).text
    assert "2 runs were cancelled. It is no longer a sub-agent of boss." in page
    assert (bench.settled(parent)["status"], bench.pending()) == ("done", [])
    assert "cancelled" in results(bench.last)[-1]
    assert agents.find("boss").sub_agents == ["assistant"]
    assert not Run.objects.filter(closed=False) and not Job.objects.filter(status="failed")


def test_restricting_a_mode_withdraws_the_writes_that_wait_in_it(bench, admin):
    run = bench.run(WRITE, mode="execute")
    admin.post(
        "/agents/assistant/", FORM | hidden_fields(admin, "assistant") | {"mode_tools": ["restricted"]}
    )
    assert (bench.pending(), bench.settled(run)["status"], bench.shared()) == ([], "done", {})
