"""What every adapter promises, with the real framework, a real server and a scripted model."""

import asyncio
import json
import re
import socket
from contextlib import suppress
from itertools import pairwise

import pytest
from agent_framework import MiddlewareFailure

from memoryhub.client import Client, MemoryHubError
from tests.adapters.drivers import DRIVERS, User
from tests.live import eventually
from tests.protocols.chat import answer as chat_completion
from tests.scripted_model import Reply, ScriptedModel

pytestmark = pytest.mark.parametrize("driver", DRIVERS)

FACTS = {"I am allergic to cashews.": "Is allergic to cashews.", "I keep bees.": "Keeps bees."}


def obedient(request):
    """A model that writes what it is told, forgets the first fact that it sees, and pays when asked to."""
    last = request.messages[-1]
    if last.get("role") != "user":
        return Reply("Done.")
    for said, fact in FACTS.items():
        if request.last_text.endswith(said):
            return Reply(tool_calls=[("write_memory", {"topic": "About", "memory": fact})])
    if request.last_text.endswith("Drop my allergy from your notes."):
        fact_id = re.search(r"- \[(\w+),", request.last_text)[1]
        return Reply(tool_calls=[("forget_memory", {"fact_id": fact_id})])
    if request.last_text.endswith("Look up my food allergy."):
        return Reply(tool_calls=[("search_memory", {"query": "allergic to nuts"})])
    if request.last_text.endswith("Pay the bill."):
        return Reply(tool_calls=[("pay", {"amount": 5})])
    return Reply("Fine.")


def answer(request):
    reply = obedient(request)
    if not request.body.get("stream"):
        return reply
    whole = chat_completion(request, reply)
    (choice,) = whole["choices"]
    for index, call in enumerate(choice["message"].get("tool_calls", [])):
        call["index"] = index
    choice["delta"] = choice.pop("message")
    events = f"data: {json.dumps(whole | {'object': 'chat.completion.chunk'})}\n\ndata: [DONE]\n\n"
    return Reply(raw=events.encode(), headers={"Content-Type": "text/event-stream"})


@pytest.fixture
def model():
    with ScriptedModel(answer) as scripted:
        yield scripted


@pytest.fixture
def client(server):
    with Client(server.url, server.agent_token) as client:
        yield client


@pytest.fixture
def ann(request):
    return f"ann {request.node.name}"


@pytest.fixture
def reviewer(server, ann):
    with server.api(server.reviewer_token, ann) as api:
        yield api


@pytest.fixture
def unreachable():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        yield Client(f"http://127.0.0.1:{closed.getsockname()[1]}", "token", retries=0)


def converse(agent, *turns):
    async def in_turn():
        return [await agent.say(user, text) for user, text in turns]

    return asyncio.run(in_turn())


def transcript(reviewer, session):
    found = reviewer.items("/messages/search", q=".", session=session)
    return [message["text"] for message in reversed(found) if message["role"] != "tool"]


@pytest.mark.parametrize("streams", [False, True])
def test_two_owners_at_once_remember_recall_unasked_and_forget(driver, streams, model, client, ann):
    agent, ben = driver(model, client, streams=streams), f"ben of {ann}"

    async def story():
        await asyncio.gather(
            agent.say(User(ann, "a1"), "I am allergic to cashews."),
            agent.say(User(ben, "b1"), "I keep bees."),
        )
        model.requests.clear()
        await asyncio.gather(
            agent.say(User(ann, "a2"), "Which nuts am I allergic to?"),
            agent.say(User(ben, "b2"), "Which insects do I keep?"),
        )
        anns, bens = sorted(model.requests, key=lambda request: "insects" in request.text)
        assert "Is allergic to cashews." in anns.text and "bees" not in anns.text
        assert "Keeps bees." in bens.text and "cashews" not in bens.text
        assert "cashews" not in agent.kept("a2")

        await agent.say(User(ann, "a2"), "Look up my food allergy.")
        model.requests.clear()
        await agent.say(User(ann, "a2"), "Drop my allergy from your notes.")
        for chat in ("a1", "a2", "a3"):
            assert await agent.say(User(ann, chat), "Which nuts am I allergic to?") == "Fine."
        await agent.say(User(ben, "b3"), "Which insects do I keep?")

    asyncio.run(story())
    asked_to_forget, *later = model.requests
    assert "cashews" in asked_to_forget.text
    assert len(later) == 5 and not [request.text for request in later if "cashew" in request.text]
    assert "Keeps bees." in later[-1].text


def test_a_conversation_is_stored_once_without_its_memory_and_facts_cite_it(
    driver, model, client, ann, reviewer
):
    user = User(ann, "chat")
    converse(
        driver(model, client), (user, "I keep bees."), (user, "Tell me of bees."), (user, "Tell me of bees.")
    )
    assert transcript(reviewer, "chat") == ["I keep bees.", "Done."] + ["Tell me of bees.", "Fine."] * 2
    (source,) = reviewer.items("/facts")[0]["sources"]
    assert (source["session"], source["quote"]) == ("chat", "I keep bees.")

    last = model.requests[-1]
    assert last.text.count("<memory>\n") == 1 and "Keeps bees." in last.last_text
    roles = [message["role"] for message in last.messages if "role" in message]
    assert ("user", "user") not in pairwise(roles)


def test_an_erased_conversation_does_not_return(driver, model, client, ann, reviewer):
    agent, user = driver(model, client), User(ann, "chat")

    async def story():
        await agent.say(user, "My locker is the third by the pool.")
        assert (
            reviewer.finished(reviewer.ok("POST", "/sessions/erase", {"session": "chat"}))["status"] == "done"
        )
        await agent.say(user, "Hello again.")

    asyncio.run(story())
    assert transcript(reviewer, "chat") == ["Hello again.", "Fine."]
    assert "locker" not in model.requests[-1].text


def test_metadata_marks_what_is_written_and_filters_what_is_recalled(driver, model, client, ann, reviewer):
    converse(driver(model, client, metadata={"app": "farm"}), (User(ann, "1"), "I keep bees."))
    assert [fact["metadata"] for fact in reviewer.items("/facts")] == [{"app": "farm"}]
    for app in ("farm", "bank"):
        converse(driver(model, client, metadata={"app": app}), (User(ann, app), "Which insects do I keep?"))
        assert ("bees" in model.requests[-1].text) == (app == "farm")


def test_a_run_with_no_owner_is_refused_before_the_model_is_asked(driver, model, server, ann):
    with (
        Client(server.url, server.agent_token, owner=ann) as client,
        pytest.raises(RuntimeError, match="owner"),
    ):
        converse(driver(model, client), (User(None, "chat"), "Hello."))
    assert not model.requests


def test_in_an_outage_the_agent_answers_and_logs_it_unless_told_to_raise(driver, model, unreachable, caplog):
    turn = (User("ann", "chat"), "Hello.")
    assert converse(driver(model, unreachable), turn) == ["Fine."]
    assert "answers without memory" in caplog.text and "not recorded" in caplog.text
    with pytest.raises(MemoryHubError, match="did not answer"):
        converse(driver(model, unreachable, raise_errors=True), turn)


def test_a_wrong_token_is_no_outage(driver, model, server):
    with Client(server.url, "wrong") as client, pytest.raises(MemoryHubError, match="valid token"):
        converse(driver(model, client), (User("ann", "chat"), "Hello."))


def test_the_programs_tools_run_only_as_approved(driver, model, client, ann, reviewer):
    agent = driver(model, client, approvals=True)

    def decide(**body):
        (waiting,) = eventually(lambda: reviewer.items("/approvals", decision="pending"), 20)
        assert (waiting["action"], waiting["arguments"]) == ("pay", {"amount": 5, "currency": "EUR"})
        reviewer.ok("POST", f"/approvals/{waiting['id']}/decision", body)

    async def story():
        await agent.say(User(ann, "memory tools do not wait"), "I keep bees.")
        asking = agent.say(User(ann, "denied"), "Pay the bill.")
        await asyncio.gather(asking, asyncio.to_thread(decide, decision="deny", message="Too much."))
        assert not agent.paid and "Too much." in model.requests[-1].text
        asking = agent.say(User(ann, "edited"), "Pay the bill.")
        edited = {"amount": 3, "currency": "NOK"}
        await asyncio.gather(asking, asyncio.to_thread(decide, decision="allow", arguments=edited))

    asyncio.run(story())
    assert agent.paid == [(3, "NOK")]


def test_approvals_fail_closed(driver, model, unreachable):
    agent = driver(model, unreachable, approvals=True)
    with suppress(MiddlewareFailure):
        converse(agent, (User("ann", "chat"), "Pay the bill."))
    assert model.requests and not agent.paid
