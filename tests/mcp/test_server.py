import asyncio
import json
from concurrent.futures import ThreadPoolExecutor

import httpx
import httpx2
import pytest
from mcp import Client
from mcp.client.streamable_http import streamable_http_client


def run(coroutine):
    # In a thread of its own, since Playwright may have a loop running in this one.
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(asyncio.run, coroutine).result()


def in_a_session(url, headers, work):
    async def session():
        async with (
            httpx2.AsyncClient(headers=headers, timeout=60) as http,
            Client(streamable_http_client(url, http_client=http)) as client,
        ):
            return await work(client)

    return run(session())


def call(server, path, name, **arguments):
    headers = {"Authorization": f"Bearer {server.agent_token}"}
    return in_a_session(server.url + path, headers, lambda client: client.call_tool(name, arguments))


def test_a_fact_written_in_one_session_is_found_in_another_and_by_no_other_owner(server):
    written = call(
        server, "/mcp?owner=mcp-ann&session=s1", "write_memory", topic="Music", memory="Plays the cello."
    )
    assert json.loads(written.content[0].text)["outcome"] == "stored"
    assert (
        "Plays the cello."
        in call(server, "/mcp/?owner=mcp-ann", "search_memory", query="instrument").content[0].text
    )
    assert (
        "cello" not in call(server, "/mcp?owner=mcp-ben", "search_memory", query="instrument").content[0].text
    )
    missing = call(server, "/mcp?owner=mcp-ben", "read_memory_topic", topic="Music")
    assert (missing.is_error, missing.content[0].text) == (True, "No topic has this title.")


def test_tools_say_whether_they_only_read_or_destroy(server):
    headers = {"Authorization": f"Bearer {server.agent_token}"}
    tools = in_a_session(f"{server.url}/mcp?owner=x", headers, lambda client: client.list_tools()).tools
    assert {tool.name for tool in tools if tool.annotations.read_only_hint} == {
        "list_memory_topics",
        "read_memory_topic",
        "search_memory",
        "search_memory_transcripts",
    }
    assert {tool.name for tool in tools if tool.annotations.destructive_hint} == {
        "update_memory",
        "forget_memory",
        "delete_memory_topic",
    }


@pytest.mark.parametrize(
    ("query", "headers", "status"),
    [
        ("?owner=x", {"Authorization": "Bearer wrong"}, 401),
        ("", {}, 422),
        ("?owner=..", {}, 422),
        ("?owner=x", {"Origin": "https://example.org"}, 403),
        ("?owner=x", {"Host": "example.org"}, 403),
    ],
)
def test_a_call_needs_a_token_an_owner_and_an_allowed_host(server, query, headers, status):
    headers = {"Authorization": f"Bearer {server.agent_token}"} | headers
    assert httpx.post(f"{server.url}/mcp{query}", json={}, headers=headers).status_code == status


def test_a_written_fact_cites_the_message_of_its_session_that_arrives_later(server):
    call(server, "/mcp?owner=mcp-cy&session=s", "write_memory", topic="Music", memory="Plays the cello.")
    api = server.api(server.agent_token, "mcp-cy")
    said = ["Which train goes to Leeds?", "Hello again. I took up the cello last spring.", "Thank you."]
    api.ok(
        "POST", "/messages", {"session": "s", "messages": [{"role": "user", "text": text} for text in said]}
    )
    ((source,),) = [fact["sources"] for fact in api.items("/facts")]
    assert (source["quote"], source["inferred"]) == ("I took up the cello last spring.", True)


def test_metadata_in_the_address_marks_writes_and_filters_reads_and_a_misspelt_name_is_refused(server):
    farm, bank = (f"/mcp?owner=projects&metadata.project={name}" for name in ("farm", "bank"))
    call(server, farm, "write_memory", topic="Stack", memory="The database is SQLite.")
    told = [str(call(server, path, "search_memory", query="Which database?")) for path in (farm, bank)]
    assert ["SQLite" in text for text in told] == [True, False]
    headers = {"Authorization": f"Bearer {server.agent_token}"}
    refused = httpx.post(server.url + farm.replace("metadata", "metdata"), headers=headers)
    assert refused.status_code == 422 and "metdata.project" in refused.text
