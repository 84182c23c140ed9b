import json

import pytest
from django.apps import apps

from memoryhub.erasure import requests
from memoryhub.harness import loop
from memoryhub.harness.models import FileVersion, HostedSession
from memoryhub.memory import transcripts
from tests.erasure.support import previewed
from tests.harness.scripts import aside, by_input, call, calls, is_summary, start_task, wait_for
from tests.harness.support import define
from tests.support import remember, run_jobs

FACT, REWORDED = "The user has type 2 diabetes.", "The user suffers from type 2 diabetes."
NOTES = f"Likes tea.\r\n{FACT}\r\nOwns a bike.\r\n{REWORDED}\r\n"
PAGE = "Words fill this page.\n" * 300
READING = calls(
    ("file_memory_read", {"file_name": "notes.md"}),
    ("file_memory_ls", {}),
    ("file_access_read_lines", {"file_name": "shared.md", "start_line": 2}),
    ("file_access_grep", {"regex_pattern": "type|tea"}),
    ("file_access_ls", {}),
    ("todos_get_all", {}),
    ("background_agents_get_task_results", {"task_id": 1}),
    ("search_memory_transcripts", {"query": "type"}),
    ("read_memory_topic", {"topic": "Notes"}),
)
SPREADING = calls(
    ("file_memory_write", {"file_name": "notes.md", "content": NOTES, "description": FACT}),
    ("file_access_write", {"file_name": "shared.md", "content": NOTES}),
    ("file_access_write", {"file_name": "shared.md", "content": NOTES + "More.", "overwrite": True}),
    ("file_access_write", {"file_name": "the_user_has_type_2_diabetes.md", "content": "x"}),
    ("todos_add", {"todos": [{"title": FACT}, {"title": "Buy tea", "description": REWORDED}]}),
    ("todos_complete", {"items": [{"id": 1, "reason": REWORDED}]}),
    ("background_agents_start_task", {"agent_name": "assistant", "input": FACT, "description": FACT}),
    wait_for(1),
    text=f"I see. {FACT}",
)


@pytest.fixture
def fact(bench, alice):
    """A fact that a session has copied into everything that runs store."""
    fact, _ = remember(alice, FACT, "Likes tea.")
    define(context_tokens=24_000)
    bench.allow()
    replies = [SPREADING, *[call("mode_get", PAGE)] * 8, READING, FACT]

    def answer(request):
        if is_summary(request):
            return f"Tea was discussed.\n{REWORDED}"
        return aside(request) or (replies.pop(0) if "mode_set" in request.tools else REWORDED)

    bench.script = answer
    assert bench.run(input=f"Hello. {FACT}", session="s", mode="execute")["output"] == FACT
    assert "Tea was discussed" in bench.last.text
    bench.script = None
    return fact


def stored(word):
    """The tables in which the word stands."""
    rows = {model._meta.label: list(model.objects.values()) for model in apps.get_models()}
    return [label for label, values in rows.items() if word in json.dumps(values, default=str).lower()]


def test_a_fact_forgotten_mid_session_is_in_no_later_request(bench, fact, agent_api):
    continuing = calls(("background_agents_continue_task", {"task_id": 1, "text": REWORDED}), wait_for(1))
    before = len(bench.model.requests)
    more = [call("mode_get", PAGE)] * 6
    run = bench.run(call("forget_memory", fact_id=fact.id), READING, continuing, "Fine.", *more, session="s")
    first, *later = bench.model.requests[before:]
    assert run["status"] == "done" and "diabetes" in first.text and any(map(is_summary, later))
    assert [line for request in later for line in request.text.split("\n") if "diabetes" in line] == []
    assert all(text in later[1].text for text in ("Owns a bike.", "Buy tea", "Tea was discussed."))
    answers = [
        agent_api.get("/runs"),
        agent_api.get("/files"),
        agent_api.get("/files/content", path="shared.md"),
    ]
    assert "diabetes" not in json.dumps(answers)


def test_only_the_users_current_message_passes_as_typed(bench, alice):
    (fact,) = remember(alice, FACT)
    bench.api.post(f"/facts/{fact.id}/forget")
    bench.run(calls(start_task(FACT), wait_for(1)), input=FACT, session="s")
    bench.run(session="s")
    assert [request.text.count("diabetes") for request in bench.requests] == [1, 0, 1, 0]


def test_a_run_waits_for_the_local_models_once_something_is_forgotten(bench, alice, request):
    bench.api.post(f"/facts/{remember(alice, FACT)[0].id}/forget")
    request.getfixturevalue("without_models")
    assert (bench.run()["status"], bench.requests) == ("running", [])


@pytest.mark.django_db(transaction=True)
def test_erasure_covers_all_that_runs_store_and_files_lose_only_their_lines(bench, alice, fact):
    bench.api.post("/rules", {"action": "file_access_write", "effect": "ask"})
    parked = bench.run(call("file_access_write", file_name="late.md", content=FACT), session="s")
    assert {"harness.Run", "harness.HostedSession", "harness.File", "harness.FileVersion"} <= set(
        stored("diabetes")
    )
    guesses = previewed(alice, fact)["guesses"]
    job = bench.api.post(f"/facts/{fact.id}/erase", {"also": [*guesses["messages"], *guesses["texts"]]})
    assert bench.settled(parked)["status"] == "done" and "late.md" not in bench.shared()
    assert bench.api.get(f"/jobs/{job['id']}")["status"] == "done" and stored("diabetes") == []
    kept = (
        FileVersion.objects.filter(file__path="shared.md")
        .order_by("number")
        .values_list("content", flat=True)
    )
    assert list(kept) == ["Likes tea.\r\nOwns a bike.\r\n", "Likes tea.\r\nOwns a bike.\r\nMore."]
    assert "Buy tea" in bench.last.text and "Tea was discussed." in bench.last.text


@pytest.mark.django_db(transaction=True)
def test_a_reply_that_was_on_its_way_during_an_erasure_is_not_stored(bench, alice, monkeypatch):
    (fact,) = remember(alice, FACT)
    erasures, request = [fact], loop.llm.request

    def erased_meanwhile(*arguments, **options):
        reply = request(*arguments, **options)
        if erasures:
            requests.erase_fact(alice, erasures.pop().id)
            run_jobs()
        return reply

    monkeypatch.setattr(loop.llm, "request", erased_meanwhile)
    assert (bench.run(FACT, "I know nothing.")["output"], stored("diabetes")) == ("I know nothing.", [])


@pytest.mark.django_db(transaction=True)
def test_erasing_a_session_takes_its_sub_agents_todos_and_working_files(bench, alice):
    noting = calls(
        ("file_memory_write", {"file_name": "okapi.md", "content": "okapi", "description": "okapi"}),
        ("todos_add", {"todos": [{"title": "okapi"}]}),
    )
    parking = call("file_access_write", file_name="okapi", content="okapi")
    bench.script = by_input(
        {"An okapi.": [noting, calls(start_task("The okapi."), wait_for(1))], "The okapi.": [noting, parking]}
    )
    run = bench.run(input="An okapi.", session="s", mode="execute")
    requests.erase_session(alice, transcripts.session_named(alice, "s").id)
    assert (bench.settled(run)["status"], stored("okapi"), HostedSession.objects.count()) == (
        "cancelled",
        [],
        2,
    )
    bench.script = None
    assert bench.run(session="s")["status"] == "done"


@pytest.mark.django_db(transaction=True)
def test_the_title_of_a_topic_that_forgetting_emptied_leaves_the_earlier_calls(bench, models):
    written, *_ = bench.results(
        ("write_memory", {"topic": "Diabetes", "memory": FACT}),
        ("write_memory", {"topic": "Drinks", "memory": "Likes tea."}),
        session="s",
    )
    bench.results(
        ("list_memory_topics", {}),
        ("read_memory_topic", {"topic": "diabetes"}),
        ("search_memory", {"query": "DIABETES"}),
        session="s",
    )
    bench.results(("forget_memory", {"fact_id": written["fact_id"]}), session="s")
    assert "diabetes" not in bench.last.text.lower()
    assert '"topic": "Drinks"' in bench.last.text
    bench.api.post(f"/facts/{written['fact_id']}/erase")
    run_jobs()
    bench.run(session="s")
    assert "diabetes" not in bench.last.text.lower()


@pytest.mark.django_db(transaction=True)
def test_a_run_knows_the_message_behind_a_fact_and_forgetting_takes_its_whole_turn(bench, agent_api):
    """No model would match the message with the fact, so only the link can find it."""
    bench.run("The 9:15.", input="Which train goes to Leeds?", session="s")
    noting = calls(
        ("write_memory", {"topic": "Health", "memory": "Broke a wrist while skiing in Norway."}),
        ("todos_add", {"todos": [{"title": "Ask how the wrist is"}]}),
    )
    bench.run(
        noting, "Good news about the cast!", input="The cast came off today, at long last.", session="s"
    )
    (fact,) = agent_api.items("/facts")
    assert [(source["quote"], source["inferred"]) for source in fact["sources"]] == [
        ("The cast came off today, at long last.", False)
    ]
    agent_api.post(f"/facts/{fact['id']}/forget")
    bench.run(session="s")
    assert "Leeds" in bench.last.text
    assert [word for word in ("cast ", "cast!", "wrist", "Norway") if word in bench.last.text] == []
    assert agent_api.items("/messages/search", q="cast") == []
    bench.api.post(f"/facts/{fact['id']}/erase")
    run_jobs()
    assert stored("cast came") == stored("norway") == []
    assert [suspect["text"] for suspect in bench.api.items("/suspects")] == ["Ask how the wrist is"]
    bench.run(session="s")
    assert "wrist" not in bench.last.text


def test_a_parked_run_s_messages_meet_a_new_tombstone_before_its_next_step(bench, alice, meetings):
    fact, _ = remember(alice, FACT, "Likes tea.")
    earlier = ["I suffer from type 2 diabetes.", "The weather is lovely today."]
    transcripts.append(alice, "s", [transcripts.NewMessage(role="user", text=text) for text in earlier])
    run = bench.run(call("file_access_write", file_name="a.md", content="x"), session="s", mode="execute")
    assert run["status"] == "waiting"
    bench.api.post(f"/facts/{fact.id}/forget")
    run_jobs()
    meetings.clear()
    assert bench.decide(run)["status"] == "done"
    assert "diabetes" not in bench.last.text and earlier[1] in bench.last.text
    judged = {text for text, _ in meetings}
    assert judged and set(earlier).isdisjoint(judged)
