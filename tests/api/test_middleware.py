import json
import threading

import httpx
import pytest
from django.test import Client

from memoryhub.memory.models import Change, Fact, Message
from memoryhub.owners import tokens
from memoryhub.owners.models import Owner, Token
from memoryhub.owners.scope import Actor
from tests.support import Api, remember

FACT = {"topic": "Notes", "text": "Likes tea."}


@pytest.mark.parametrize(
    "key", ["", " ", "/etc", "\\share", "C:\\x", "..", "a/../b", "a\\..", "a\nb", "a\0b", "x" * 501]
)
def test_a_bad_owner_key_is_refused(db, key):
    assert Api(None, "agent").call("POST", "/facts", FACT, owner=key).status_code == 422
    assert not Owner.objects.exists()


def test_the_owner_is_required_case_sensitive_and_made_by_its_first_write(db, models):
    api = Api(None, "agent")
    assert api.call("GET", "/facts").status_code == 422
    assert (
        api.client.get("/api/v1/facts?owner=%ff").status_code
        == api.client.get("/api/v1/facts?owner=a&owner=b").status_code
        == 422
    )
    assert (
        api.items("/facts", owner="Ann"),
        api.items("/search", owner="Ann", q="tea"),
        api.items("/owners"),
    ) == ([], [], [])
    api.post("/facts", FACT, owner="Ann")
    assert (api.items("/facts", owner="ann"), api.items("/owners")) == ([], [{"key": "Ann"}])


def test_a_token_is_stored_hashed_and_stops_working_when_revoked(api):
    assert api.secret not in str(list(Token.objects.values()))
    assert api.call("GET", "/facts").status_code == 200
    tokens.revoke(api.token, actor=Actor("command", "tests"))
    assert api.call("GET", "/facts").status_code == Client().get("/api/v1/facts").status_code == 401


def test_history_proposals_and_tombstones_are_closed_to_agents(alice, agent_api):
    (fact,) = remember(alice, "Likes tea.")
    change = Change.objects.get()
    for path in ("/changes", "/proposals", "/tombstones", "/facts?status=forgotten", "/facts?status=held"):
        assert agent_api.call("GET", path).status_code == 403, path
    for path in (f"/changes/{change.id}/undo", f"/facts/{fact.id}/restore", f"/facts/{fact.id}/erase"):
        assert agent_api.call("POST", path).status_code == 403, path
    assert agent_api.call("DELETE", f"/topics/{fact.topic_id}").status_code == 403


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        (b"{", 422, "not valid"),
        (b'{"topic": "a", "text": "\xff"}', 422, "UTF-8"),
        (b'{"topic": "a", "text": "\\ud800"}', 422, "not valid"),
        (b'{"topic": "a", "text": "a\\u0000"}', 422, "NUL"),
        (b"[" * 20_000 + b"]" * 20_000, 422, "limit is 64"),
        (b"", 422, "required"),
        (b"[]", 422, "body"),
        ({"topic": "a"}, 422, "text: Field required"),
        (FACT | {"valid_too": "2030-01-01"}, 422, "valid_too"),
        (FACT | {"confidence": 2}, 422, "between 0 and 1"),
        (FACT | {"valid_from": "2030-01-01", "valid_to": "2020-01-01"}, 422, "later than"),
        (FACT | {"text": "x" * 1_000_000}, 413, "limit is 10,000"),
        (FACT | {"topic": "x" * 100_000}, 413, "limit is 500"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_names_its_cause_and_stores_nothing(api, body, status, cause):
    response = api.call("POST", "/facts", body)
    assert (response.status_code, Fact.objects.count()) == (status, 0)
    assert cause in response.json()["detail"]


def test_a_batch_answers_in_order_and_one_bad_item_refuses_it_whole(api):
    api.post(f"/facts/{api.post('/facts', {'topic': 'A', 'text': 'Owns a canoe.'})['fact']['id']}/forget")
    batch = [FACT | {"session": "a"}, {"topic": "B", "text": "owns a canoe"}, FACT | {"session": "b"}]
    assert (
        "facts.3"
        in api.call("POST", "/facts/batch", {"facts": [*batch, FACT | {"text": " "}]}).json()["detail"]
    )
    assert api.call("POST", "/facts/batch", {"facts": [FACT] * 1001}).status_code == 413
    assert Fact.objects.count() == 1
    assert [item["outcome"] for item in api.post("/facts/batch", {"facts": batch})["items"]] == [
        "stored",
        "refused",
        "duplicate",
    ]


def test_lists_page_without_gaps_and_refuse_a_bad_cursor_or_limit(alice, api):
    texts = [f"Has locker {number}." for number in range(5)]
    remember(alice, *texts)
    seen, query = [], {}
    while True:
        page = api.get("/facts", limit=2, **query)
        seen += [fact["text"] for fact in page["items"]]
        if not (query := {"cursor": page["next"]})["cursor"]:
            break
    assert seen == texts
    for path in (
        "/facts",
        "/topics",
        "/changes",
        "/owners",
        "/search",
        "/messages/search",
        "/proposals",
        "/tools",
    ):
        for bad in ({"cursor": "junk"}, {"limit": 0}, {"limit": 1001}, {"limit": "x"}):
            assert api.call("GET", path, q="a", **bad).status_code == 422, (path, bad)


def test_a_retry_with_the_same_key_repeats_nothing(api):
    body, key = {"session": "s", "messages": [{"role": "user", "text": "Hi."}]}, {"Idempotency-Key": "k"}
    first, again = (api.call("POST", "/messages", body, key) for _ in range(2))
    assert (first.json(), Message.objects.count()) == (again.json(), 1)
    assert api.call("POST", "/messages", body | {"session": "t"}, key).status_code == 422
    assert Api("bob", "agent").call("POST", "/messages", body, key).json() != first.json()


def test_a_failed_write_does_not_use_up_its_key_and_a_read_is_never_replayed(api):
    key = {"Idempotency-Key": "k"}
    assert api.call("POST", "/facts", FACT | {"text": ""}, key).status_code == 422
    fact = api.call("POST", "/facts", FACT, key).json()["fact"]
    assert "tea" in api.call("POST", "/context", {"query": "tea"}, {"Idempotency-Key": "r"}).json()["text"]
    api.post(f"/facts/{fact['id']}/forget")
    assert (
        "tea" not in api.call("POST", "/context", {"query": "tea"}, {"Idempotency-Key": "r"}).json()["text"]
    )


def test_simultaneous_retries_write_once_even_for_a_new_owner(server):
    answers = []

    def send():
        with server.api(server.agent_token, "simultaneous") as api:
            answers.append(api.post("/facts", json=FACT, headers={"Idempotency-Key": "k"}).json())

    threads = [threading.Thread(target=send) for _ in range(8)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert [answer["outcome"] for answer in answers] == ["stored"] * 8
    assert len({answer["fact"]["id"] for answer in answers}) == 1


def test_a_chunked_body_is_read_and_an_oversized_one_refused(server):
    with server.api(server.agent_token, "chunks") as api:
        raw = json.dumps(FACT).encode()
        assert api.post("/facts", content=iter([raw[:9], raw[9:]])).json()["outcome"] == "stored"
        for content in (b" " * 17 * 2**20, iter([b" " * 2**20] * 17)):
            response = api.post("/facts", content=content)
            assert (response.status_code, "limit" in response.json()["detail"]) == (413, True)


def test_the_reference_page_loads_nothing_from_elsewhere(server, page):
    requested = []
    page.on("request", lambda request: requested.append(request.url))
    page.goto(f"{server.url}/api/v1/docs")
    page.get_by_text("/api/v1/facts/batch").wait_for()
    assert all(url.startswith((server.url, "data:")) for url in requested)
    assert httpx.get(f"{server.url}/api/v1/openapi.json").json()["info"]["title"] == "memoryhub"


def test_a_replay_does_not_repeat_what_was_forgotten_since(api, agent_api):
    fact = agent_api.post("/facts", FACT)["fact"]
    patch = ("PATCH", f"/facts/{fact['id']}", {"version": 1, "confidence": 0.5}, {"Idempotency-Key": "k"})
    assert "tea" in agent_api.call(*patch).text
    api.post(f"/facts/{fact['id']}/forget")
    replay = agent_api.call(*patch)
    assert (replay.json()["fact"]["id"], "tea" in replay.text) == (fact["id"], False)
    assert agent_api.items("/facts", topic=fact["topic_id"]) == []


def test_odd_but_harmless_parameters_are_taken(api):
    api.post("/facts", FACT | {"valid_from": "0001-01-01T00:00:00+10:00", "valid_to": "9999-12-31"})
    api.post("/messages", {"session": "s", "messages": [{"role": "user", "text": "Hi."}]})
    assert len(api.items("/facts", topic="", status="", as_of="", valid_at="", cursor="")) == 1
    assert api.items("/messages/search", q="x" * 60_000) == []


def test_the_prefix_alone_is_no_call(api):
    assert api.call("GET", "/").status_code == 404


def test_an_empty_owner_is_one_that_was_left_out(api):
    api.post("/facts", FACT, owner="")
    assert len(api.items("/facts", owner="")) == len(api.items("/facts")) == 1
    assert Api(None, "reviewer").call("GET", "/facts", owner="").status_code == 422
