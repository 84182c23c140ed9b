"""Every fact that is written in a session cites the user's message behind it."""

import pytest
from django.urls import reverse

from memoryhub.memory import facts
from memoryhub.memory.models import Message, Source
from tests.support import Api, link_sources, write

SAID = [
    "Can you find me a train to Leeds?",
    "Thanks. By the way, the doctors told me last week that I have epilepsy. Anyway, what about a hotel?",
    "Somewhere quiet, please.",
]
FACT, QUOTE = "Has epilepsy.", "By the way, the doctors told me last week that I have epilepsy."


def say(api, *texts, session="s", role="user"):
    messages = [{"role": role, "text": text} for text in texts]
    return api.post("/messages", {"session": session, "messages": messages})["ids"]


def citation(api, fact_id):
    (source,) = api.get(f"/facts/{fact_id}")["sources"]
    return source["message_id"], source["quote"], source["inferred"]


def by_rest(api):
    return api.post("/facts", {"topic": "Health", "text": FACT, "session": "s"})["fact"]["id"]


def by_tool(api):
    body = {"arguments": {"topic": "Health", "memory": FACT}, "session": "s"}
    return api.post("/tools/write_memory", body)["result"]["fact_id"]


@pytest.mark.parametrize("writes", [by_rest, by_tool])
@pytest.mark.parametrize("transcript_first", [True, False])
def test_a_fact_cites_its_message_whichever_arrives_first(agent_api, writes, transcript_first):
    if transcript_first:
        ids, fact_id = say(agent_api, *SAID), writes(agent_api)
    else:
        fact_id, ids = writes(agent_api), say(agent_api, *SAID)
    assert citation(agent_api, fact_id) == (ids[1], QUOTE, True)
    link_sources()
    assert citation(agent_api, fact_id) == (ids[1], QUOTE, True)
    assert not Source.objects.filter(needs_link=True).exists()


def test_the_models_find_a_message_that_shares_no_word_with_its_fact(alice, api):
    ids = say(api, "Ich habe zwei Katzen zu Hause.", "Wann fährt der nächste Zug?", "Danke schön.")
    fact = write(alice, "Owns two cats.", session="s").fact
    link_sources()
    assert citation(api, fact.id)[0] == ids[0]


def test_messages_that_arrive_one_by_one_move_the_link_to_the_best(alice, api):
    fact = write(alice, FACT, session="s").fact
    ids = [say(api, text)[0] for text in SAID]
    link_sources()
    assert citation(api, fact.id)[0] == ids[1]


def test_a_caller_can_name_the_message_and_the_quote(agent_api):
    ids = say(agent_api, *SAID)
    named = agent_api.post("/facts", {"topic": "A", "text": FACT, "message_id": ids[2]})["fact"]
    quoted = agent_api.post(
        "/facts", {"topic": "B", "text": FACT, "message_id": ids[1], "quote": "I have epilepsy"}
    )
    tool = {"arguments": {"topic": "C", "memory": FACT}, "message_id": ids[1]}
    by_call = agent_api.post("/tools/write_memory", tool)["result"]["fact_id"]
    link_sources()
    assert named["sources"][0]["session"] == "s"
    assert citation(agent_api, named["id"]) == (ids[2], SAID[2], False)
    assert citation(agent_api, quoted["fact"]["id"]) == (ids[1], "I have epilepsy", False)
    assert citation(agent_api, by_call) == (ids[1], QUOTE, False)


def test_a_wrong_message_or_quote_is_refused_with_its_cause(api, bob):
    (own,), (foreign,) = say(api, "Hello."), say(Api("bob", "agent"), "Hello.")
    for given, cause in (
        ({"message_id": foreign}, "not the id of one of this owner's"),
        ({"message_id": own, "session": "other"}, "another session"),
        ({"message_id": own, "quote": "Goodbye."}, "does not stand in the message"),
        ({"quote": "Hello."}, "needs the message_id"),
    ):
        answer = api.call("POST", "/facts", {"topic": "A", "text": FACT, **given})
        assert (answer.status_code, cause in answer.json()["detail"]) == (422, True)
    assert api.items("/facts") == []


def test_a_correction_cites_its_own_message(alice, agent, api):
    (first,) = say(api, "I live in Leeds.")
    fact = write(agent, "Lives in Leeds.", session="s").fact
    (second,) = say(api, "Sorry, I meant York, not Leeds.")
    facts.edit(agent, fact.id, version=None, text="Lives in York.", session="s")
    link_sources()
    assert [source["message_id"] for source in api.get(f"/facts/{fact.id}")["sources"]] == [first, second]


def test_a_reviewer_sees_that_a_link_was_inferred_and_can_change_it(alice, api, reviewer):
    ids = say(api, *SAID)
    fact = write(alice, FACT, session="s").fact
    page = reviewer.get(reverse("fact", args=[alice.owner.id, fact.id])).text
    assert QUOTE in page and ">inferred<" in page
    url = reverse("relink", args=[alice.owner.id, fact.sources.get().id])
    assert reviewer.post(url, {"cited": ids[0], "message": ids[2]}).status_code == 409
    reviewer.post(url, {"cited": ids[1], "message": ids[2]})
    say(api, "I have epilepsy, as I said.")
    link_sources()
    assert citation(api, fact.id) == (ids[2], SAID[2], False)

    api.ok("PATCH", f"/sources/{fact.sources.get().id}", {"message_id": None})
    say(api, "Epilepsy.")
    link_sources()
    assert citation(api, fact.id) == ("", "", False)


def test_sources_as_the_first_release_stored_them_are_linked_by_the_job(alice, api):
    ids = say(api, *SAID)
    fact, unsessioned = write(alice, FACT, session="s").fact, write(alice, "Likes tea.").fact
    Source.objects.update(message_id="", quote="", link="", digest="", needs_link=True)
    link_sources()
    assert [citation(api, each.id) for each in (fact, unsessioned)] == [
        (ids[1], QUOTE, True),
        ("", "", False),
    ]


def test_a_link_does_not_move_on_from_a_message_that_is_gone(alice, api):
    ids = say(api, *SAID)
    fact = write(alice, FACT, session="s").fact
    Message.objects.filter(pk=ids[1]).delete()
    say(api, "And a taxi.")
    link_sources()
    assert citation(api, fact.id)[0] == ids[1]
