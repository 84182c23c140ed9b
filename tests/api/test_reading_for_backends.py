import json

from memoryhub.memory import facts, transcripts
from memoryhub.memory.transcripts import NewMessage
from tests.support import write
from tests.sweep import text_of
from tests.world import populate


def test_the_inbox_lists_each_waiting_item_once_across_its_pages(alice, agent, api):
    ids = populate(alice)
    forgotten = facts.forget(agent, write(agent, "Keeps bees.").fact.id)
    whole = api.items("/inbox")
    assert sorted(item["kind"] for item in whole) == ["approval", "held", "proposal", "tombstone"]
    assert (whole[0]["id"], whole[-1]["id"]) == (ids["approval_id"], forgotten.id)
    pages = [api.get("/inbox", limit=1)]
    while pages[-1]["next"]:
        pages.append(api.get("/inbox", limit=1, cursor=pages[-1]["next"]))
    assert [page["items"] for page in pages] == [[item] for item in whole]
    assert api.items("/inbox", kind="proposal") == [item for item in whole if item["kind"] == "proposal"]


def test_sessions_and_their_messages_come_in_order(alice, bob, api):
    for scope, key in ((alice, "a/1"), (alice, "b"), (bob, "c")):
        transcripts.append(scope, key, [NewMessage(role="user", text=f"{key} {n}") for n in range(3)])
    assert [(session["key"], session["length"]) for session in api.items("/sessions")] == [
        ("b", 3),
        ("a/1", 3),
    ]
    first = api.get("/sessions/messages", session="a/1", limit=2)
    rest = api.items("/sessions/messages", session="a/1", cursor=first["next"])
    assert [message["text"] for message in first["items"] + rest] == ["a/1 0", "a/1 1", "a/1 2"]
    assert api.call("GET", "/sessions/messages", session="c").status_code == 404


def test_an_export_is_one_owners_file(alice, bob, api):
    write(alice, "Plays the cello.")
    write(bob, "Keeps bees.")
    exported = json.dumps(json.loads(text_of(api.call("GET", "/export"))))
    assert "Plays the cello." in exported and "bees" not in exported
    assert api.call("GET", "/export", format="pdf").status_code == 422
