"""No request does work without a bound. What is longer comes in pages, or is left to a job."""

import socket
from urllib.parse import quote, urlsplit

from memoryhub.client import Client
from memoryhub.consolidation import checking
from memoryhub.core import limits
from memoryhub.memory import transcripts
from memoryhub.memory.transcripts import NewMessage
from tests.memory.test_forgetting import forget
from tests.support import fresh, recalled, remember, run_jobs


def pages_of(api, path, **query):
    pages = [api.get(path, **query)]
    while pages[-1]["next"]:
        pages.append(api.get(path, cursor=pages[-1]["next"], **query))
    return [page["items"] for page in pages]


def test_a_search_of_messages_reads_a_bounded_number_and_goes_on_from_there(alice, api, monkeypatch):
    monkeypatch.setattr(transcripts, "MESSAGES_SCANNED", 3)
    texts = ["Tea at one.", *["Hello."] * 8, "Tea at two."]
    transcripts.append(alice, "s", [NewMessage(role="user", text=text) for text in texts])
    pages = [[message["text"] for message in page] for page in pages_of(api, "/messages/search", q="tea")]
    assert pages == [["Tea at two."], [], ["Tea at one."]]


def test_a_search_of_messages_sifts_a_bounded_number_of_pages(alice, api, monkeypatch):
    monkeypatch.setattr(transcripts, "PAGES_SIFTED", 2)
    texts = ["Berlin has many lakes.", *["User lives in Berlin."] * 3]
    transcripts.append(alice, "s", [NewMessage(role="user", text=text) for text in texts])
    forget(alice, "User lives in Berlin.")
    pages = pages_of(api, "/messages/search", q="Berlin", limit=1)
    assert [[message["text"] for message in page] for page in pages] == [[], texts[:1]]


def test_a_folder_is_listed_in_pages(api):
    for path in ("b.md", "z/1.md", "a.md", "z/2.md", "c/1.md"):
        api.post("/files", {"path": path, "content": "x"})
    pages = pages_of(api, "/files/children", limit=3)
    assert [[entry["name"] for entry in page] for page in pages] == [["c", "z", "a.md"], ["b.md"]]


def test_a_long_proposal_is_checked_by_a_job_and_only_then_put_to_the_rules(alice, api, monkeypatch):
    monkeypatch.setattr(checking, "TEXTS_IN_A_REQUEST", 2)
    monkeypatch.setattr(checking, "HUNKS_AT_ONCE", 1)
    api.post("/rules", {"action": "memory.rewrite", "effect": "allow"})
    topic = fresh(remember(alice, "Owns a red kayak.", "Is allergic to nuts and to penicillin.")[0].topic)
    rewritten = ["The user owns a red kayak.", "Is allergic to nuts."]
    proposal = api.post("/proposals", {"topic_id": topic.id, "version": topic.version, "facts": rewritten})

    def flags():
        hunks = api.get(f"/proposals/{proposal['id']}")["hunks"]
        return sorted(hunk["before"][0]["flags"] for hunk in hunks)

    assert flags() == [["unsure"], ["unsure"]] and rewritten[0] not in recalled(alice)
    run_jobs()
    assert flags() == [[], ["lost"]] and rewritten[0] in recalled(alice)


def test_a_query_up_to_the_limit_can_be_searched_for_in_any_script(server):
    longest = "猫" * limits.QUERY
    with Client(server.url, server.agent_token, owner="long queries") as client:
        client.remember("Pets", "我有一只猫。")
        assert [hit.text for hit in client.search(longest).items] == ["我有一只猫。"]

    def answer_to(query):
        """httpx refuses such a long address."""
        address = urlsplit(server.url)
        with socket.create_connection((address.hostname, address.port)) as connection:
            head = (
                f"Host: {address.netloc}\r\nAuthorization: Bearer {server.agent_token}\r\nConnection: close"
            )
            target = f"/api/v1/search?owner=long+queries&q={quote(query)}"
            connection.sendall(f"GET {target} HTTP/1.1\r\n{head}\r\n\r\n".encode())
            return connection.makefile(encoding="utf-8").read()

    assert "我有一只猫。" in answer_to(longest)
    assert f"{limits.QUERY:,}" in answer_to(longest + "猫")
    assert f"{limits.QUERY_STRING_BYTES:,}" in answer_to(longest * 2)
