"""Each request begins with the one before, so that a vendor can serve most of it from its cache."""

import json
from itertools import pairwise

from memoryhub.harness.conversation import UPDATE
from tests.harness.scripts import call, calls, said
from tests.harness.support import Bench, define
from tests.scripted_model import Reply
from tests.support import remember

PAGE = "Words fill this page.\n" * 300


def as_sent(request):
    """A request's input in the order in which a vendor reads it, without the marks that ask for caching."""
    body = json.loads(json.dumps(request.body), object_hook=lambda item: item | {"cache_control": None})
    parts = [body.get("tools"), body.get("system"), body.get("instructions")]
    return "".join(map(json.dumps, [*parts, *(body.get("messages") or body["input"])]))


def busy_steps():
    for number in range(1, 6):
        yield call("todos_add", todos=[{"title": f"Step {number}"}])
        yield call("file_memory_write", file_name=f"{number}.md", content="Notes. " * 40, description="Notes")
        yield call("write_memory", topic="Orders", memory=f"Order {number} went to {'ABCDE'[number - 1]}.")
        yield call("todos_complete", items=[{"id": number, "reason": "Done."}])


def test_in_a_run_of_twenty_steps_each_request_begins_with_the_one_before(bench, alice):
    remember(alice, "Is vegetarian.", "Owns a bike.")
    assert bench.run(*busy_steps(), input="What do I eat?", mode="execute")["steps"] == 21
    sent = list(map(as_sent, bench.requests))
    assert all(later.startswith(earlier) for earlier, later in pairwise(sent))
    repeated = sum(map(len, sent[:-1])) / sum(map(len, sent))
    print(f"Repeated: {repeated:.1%}")
    assert repeated >= 0.9
    assert bench.last.text.count("Is vegetarian.") == bench.requests[0].text.count("Is vegetarian.") > 0


def test_a_pause_a_joined_message_and_the_next_run_only_append(bench, alice):
    remember(alice, "Is vegetarian.")
    run = bench.run(call("file_access_write", file_name="a.md", content="A"), mode="execute", session="s")
    bench.api.post(f"/runs/{run['id']}/messages", {"input": "And hurry."})
    bench.decide(run)
    bench.run(session="s")
    first, second, third = map(as_sent, bench.requests)
    assert second.startswith(first) and third.startswith(second)


def test_a_change_to_the_todos_arrives_with_the_tools_result_and_only_once(bench):
    adding, removing = call("todos_add", todos=[{"title": "Send"}]), call("todos_remove", ids=[1])
    bench.run(adding, call("mode_get"), removing, call("mode_get"))
    updates = [
        message["content"].partition(UPDATE)[2] for message in bench.last.chat if message["role"] == "tool"
    ]
    assert updates == [
        "Your todos:\n- 1 [open] Send",
        "",
        "(Nothing is left of what todos showed earlier.)",
        "",
    ]


def test_a_later_run_is_not_shown_a_recalled_fact_that_has_changed(bench, alice):
    (fact,) = remember(alice, "Lives in Berlin.")
    bench.run(input="Where do I live?", session="s")
    bench.api.ok("PATCH", f"/facts/{fact.id}", {"text": "Lives in Lisbon.", "version": fact.version})
    bench.run(input="And now?", session="s")
    assert "Berlin" not in bench.last.text and "Lisbon" in said(bench.last)[-1]


def test_compaction_leaves_out_older_todo_lists_and_keeps_the_latest(bench):
    define(context_tokens=20_000)
    steps = [
        calls(("todos_add", {"todos": [{"title": f"Step {n}", "description": PAGE[:600]}]}))
        for n in range(14)
    ]
    assert bench.run(*steps)["status"] == "done"
    assert bench.last.text.count("Your todos:") < 10 and "- 14 [open]" in bench.last.last_text


def test_anthropic_is_asked_to_cache_a_run_but_no_single_question(api, hosted):
    bench = Bench(api, hosted, "claude")
    assert bench.run(Reply("Done.", input_tokens=900, cached_tokens=800))["cached_tokens"] == 800
    assert ["cache_control" in json.dumps(request.body) for request in bench.model.requests] == [True, False]
