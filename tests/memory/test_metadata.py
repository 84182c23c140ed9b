"""Metadata keeps projects apart: in writes, reads, tools, consolidation, history, erasure and imports."""

import json
from unittest import mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from memoryhub.memory import contexts, facts, recall
from memoryhub.memory.verifying import problems
from tests.support import fresh, run_jobs, scope_of, write
from tests.sweep import database, rolled_back

FARM, BANK = {"project": "farm"}, {"project": "bank"}


def put(api, text, metadata=None, topic="Stack", **more):
    return api.post("/facts", {"topic": topic, "text": text, "metadata": metadata}, **more)


def tool(api, name, metadata, **arguments):
    return api.call("POST", f"/tools/{name}", {"arguments": arguments, "metadata": metadata})


def texts(items):
    return sorted(item["text"] for item in items)


def test_the_same_text_with_other_metadata_is_another_fact_and_one_tombstone_stops_both(api):
    outcomes = [put(api, "Deploys on Fridays.", each)["outcome"] for each in (FARM, BANK, None, FARM)]
    assert outcomes == ["stored", "stored", "stored", "duplicate"]
    first = api.items("/facts")[0]
    assert first["metadata"] == FARM
    api.post(f"/facts/{first['id']}/forget")
    assert api.items("/facts") == []
    assert put(api, "Deploys on Fridays.", {"project": "new"})["outcome"] == "refused"


@pytest.mark.parametrize("key, value", [("0", "true"), ('a."b"__c', "1"), ("größe", "ü &=%"), ("items", "")])
def test_a_filter_matches_exactly_whatever_the_key_and_the_value(api, reviewer, alice, key, value):
    put(api, "Uses SQLite.", {key: value, "team": "red"})
    put(api, "Uses Redis.", {key: f"{value}0", "team": "red"})
    put(api, "Uses Kafka.")
    query = {f"metadata.{key}": value, "metadata.team": "red"}
    assert (
        texts(api.items("/facts", **query))
        == texts(api.items("/search", q="Uses", **query))
        == ["Uses SQLite."]
    )
    assert texts(api.items("/facts", as_of="2100-01-01T00:00:00Z", **query)) == ["Uses SQLite."]
    page = reviewer.get(f"/owners/{alice.owner.id}/facts/", query).text
    assert "Uses SQLite." in page and "Uses Redis." not in page and "Uses Kafka." not in page


def test_a_filtered_context_and_the_tools_tell_nothing_of_another_project(api):
    put(api, "The database is SQLite.", FARM)
    other = put(api, "The database is Oracle.", BANK)["fact"]
    api.ok("PATCH", f"/facts/{other['id']}", {"version": 1, "pinned": True})
    put(api, "Audits are in Zurich.", BANK, topic="Audits")
    topic = api.get(f"/topics/{other['topic_id']}")
    api.ok("PATCH", f"/topics/{topic['id']}", {"version": topic["version"], "summary": "SQLite and Oracle."})
    said = [{"role": "user", "text": "The database is Oracle."}]
    api.post("/messages", {"session": "s", "messages": said, "metadata": BANK})

    context = api.post("/context", {"query": "Which database?", "metadata": FARM})["text"]
    assert "- Stack (1): The database is SQLite.\n</memory>" in context
    told = context + "".join(
        tool(api, name, FARM, **arguments).content.decode()
        for name, arguments in [
            ("list_memory_topics", {}),
            ("read_memory_topic", {"topic": "Stack"}),
            ("search_memory", {"query": "database"}),
            ("search_memory_transcripts", {"query": "database"}),
        ]
    )
    assert "Oracle" not in told and "Audits" not in told
    assert tool(api, "read_memory_topic", FARM, topic="Audits").status_code == 404
    assert tool(api, "forget_memory", FARM, fact_id=other["id"]).status_code == 404
    assert (
        tool(api, "write_memory", FARM, topic="Stack", memory="Hi.").json()["result"]["outcome"] == "stored"
    )
    assert api.items("/facts")[-1]["metadata"] == FARM
    by_a_model = {"arguments": {"topic": "Stack", "memory": "Ho.", "metadata": BANK}}
    assert api.call("POST", "/tools/write_memory", by_a_model).status_code == 422


def test_a_fact_is_never_offered_to_or_replaced_by_one_with_other_metadata(api):
    old = put(api, "The database is SQLite.", FARM)["fact"]
    new = {"topic": "Stack", "memory": "The database is Oracle."}
    for metadata in (BANK, None, FARM | {"env": "test"}):
        assert old["id"] not in tool(api, "write_memory", metadata, **new).content.decode()
        body = {
            "topic": "Stack",
            "text": "The database is Db2.",
            "metadata": metadata,
            "replaces": [old["id"]],
        }
        response = api.call("POST", "/facts", body)
        assert response.status_code == 422 and "other metadata" in response.json()["detail"]
    assert tool(api, "write_memory", BANK, **new, replaces=[old["id"]]).status_code == 404
    (offered,) = tool(api, "write_memory", FARM, **new).json()["result"]["may_replace"]
    assert tool(api, "write_memory", FARM, **new, replaces=[offered["fact_id"]]).status_code == 200
    assert texts(api.items("/facts", **{"metadata.project": "farm"})) == ["The database is Oracle."] * 2


def test_a_correction_in_one_project_holds_nothing_in_another(api, agent_api):
    fact = put(agent_api, "The database is SQLite.", FARM)["fact"]
    api.ok("PATCH", f"/facts/{fact['id']}", {"version": 1, "text": "The database is Oracle."})
    assert [put(agent_api, fact["text"], each)["outcome"] for each in (BANK, FARM)] == ["stored", "held"]


def test_a_call_that_waits_for_a_person_keeps_its_metadata(api):
    put(api, "The database is SQLite.", FARM)
    put(api, "The database is Oracle.", BANK)
    asked = [
        tool(api, "delete_memory_topic", each, topic="Stack").json()["result"] for each in (FARM, BANK, FARM)
    ]
    assert asked[0]["approval_id"] == asked[2]["approval_id"] != asked[1]["approval_id"]
    api.post(f"/approvals/{asked[0]['approval_id']}/decision", {"decision": "allow"})
    run_jobs()
    assert texts(api.items("/facts")) == ["The database is Oracle."]


def test_a_change_of_metadata_is_a_version_that_can_be_undone(api, reviewer, alice):
    fact = put(api, "Uses SQLite.", FARM)["fact"]
    assert texts(api.items("/search", q="SQLite", **{"metadata.project": "farm"})) == ["Uses SQLite."]
    assert api.ok("PATCH", f"/facts/{fact['id']}", {"version": 1, "metadata": BANK})["fact"]["version"] == 2
    assert api.items("/search", q="SQLite", **{"metadata.project": "farm"}) == []
    assert "metadata: project=bank" in reviewer.get(f"/owners/{alice.owner.id}/facts/{fact['id']}").text
    api.post(f"/changes/{api.items('/changes')[0]['id']}/undo")
    assert api.get(f"/facts/{fact['id']}")["metadata"] == FARM
    assert list(problems(fresh(alice.owner))) == []


def test_no_consolidation_merges_across_metadata_and_a_rewrite_keeps_it(api):
    put(api, "Is a vegetarian.", FARM)
    put(api, "Follows a vegetarian diet.", BANK)
    api.post("/consolidations", {})
    run_jobs()
    assert api.items("/proposals") == []

    (topic,) = api.items("/topics")
    body = {"topic_id": topic["id"], "version": topic["version"]}
    (drop,) = api.post("/proposals", body | {"facts": ["Is a vegetarian."]})["hunks"]
    assert drop["before"][0]["flags"] == ["lost"]
    proposal = api.post("/proposals", body | {"facts": ["Eats a vegetarian diet."]})
    assert all(len(hunk["before"]) == 1 for hunk in proposal["hunks"])
    api.post(f"/proposals/{proposal['id']}/decision", {"accept": [hunk["id"] for hunk in proposal["hunks"]]})
    left = sorted((fact["metadata"]["project"], fact["text"]) for fact in api.items("/facts"))
    assert left == [("bank", "Eats a vegetarian diet."), ("farm", "Eats a vegetarian diet.")]


def test_an_extracted_fact_inherits_its_messages_metadata(api, hosted):
    def extractor(request):
        shown = json.loads(request.last_text)["messages"]
        return {
            "facts": [
                {"message": each["id"], "quote": each["user"], "topic": "Stack", "text": each["user"]}
                for each in shown
            ]
        }

    hosted(extractor)
    for text, metadata in (("I use SQLite.", FARM), ("I use Oracle.", BANK)):
        api.post(
            "/messages", {"session": "s", "messages": [{"role": "user", "text": text}], "metadata": metadata}
        )
    run_jobs()
    assert {fact["text"]: fact["metadata"] for fact in api.items("/facts")} == {
        "I use SQLite.": FARM,
        "I use Oracle.": BANK,
    }


def test_erasure_takes_a_facts_metadata_and_any_value_that_has_its_words(api, alice):
    secret, marks = "Visits the Karlsbad clinic every month.", {"case": "zq-4417"}
    said = {"session": "s", "messages": [{"role": "user", "text": secret}], "metadata": marks}
    (message_id,) = api.post("/messages", said)["ids"]
    body = {"topic": "Health", "text": secret, "metadata": marks, "message_id": message_id}
    fact = api.ok("POST", "/facts", body, headers={"Idempotency-Key": "k"})["fact"]
    other = put(api, "Uses SQLite.", {"note": secret} | FARM)["fact"]
    api.post(f"/facts/{fact['id']}/erase")
    with mock.patch("memoryhub.erasure.compacting.compact"):
        run_jobs()
    stored = str(database())
    assert "zq-4417" not in stored and "Karlsbad" not in stored
    assert api.get(f"/facts/{other['id']}")["metadata"] == {"note": "[erased]"} | FARM
    assert list(problems(fresh(alice.owner))) == []


@pytest.mark.parametrize(
    "metadata, status",
    [({"n": 1}, 422), ({"a": {"b": "c"}}, 422), ({" ": "x"}, 422), ({"k": "x" * 1001}, 413), ("k=v", 422)],
)
def test_metadata_that_is_no_flat_object_of_strings_is_refused(api, metadata, status):
    for path, body in (("/facts", {"topic": "T", "text": "Hi."}), ("/context", {"query": "hi"})):
        response = api.call("POST", path, body | {"metadata": metadata})
        assert response.status_code == status and "metadata" in response.json()["detail"]


MARKS = st.sampled_from([{"a": "x", "b": "y"}, {"a": "x"}, {"a": "y", "b": "y"}, {}])
STEPS = st.lists(
    st.tuples(st.sampled_from(["add", "mark", "move", "hold"]), st.integers(0, 9), MARKS), max_size=12
)


def test_a_filter_that_is_kept_up_to_date_answers_as_the_database_does(alice):
    @settings(max_examples=15)
    @given(STEPS, st.sampled_from([{"a": "x"}, {"a": "x", "b": "y"}]))
    def check(steps, wanted):
        with rolled_back():
            scope, known = scope_of("changing"), []
            for action, number, marks in steps:
                if action == "add" or not known:
                    known.append(write(scope, f"Note {len(known)}.", f"T{number % 2}", metadata=marks).fact)
                else:
                    change = {
                        "mark": {"metadata": marks},
                        "move": {"topic": "T2"},
                        "hold": {"status": "held"},
                    }
                    facts.edit(scope, known[number % len(known)].id, version=None, **change[action])
                matching = [
                    fact
                    for fact in map(fresh, known)
                    if fact.status == "active" and wanted.items() <= fact.metadata.items()
                ]
                context = contexts.build(scope.within(wanted), "Note")
                assert set(context.fact_ids) <= {fact.id for fact in matching}
                assert {hit.fact.id for hit in recall.search(scope.within(wanted), "Note", limit=20)} == {
                    fact.id for fact in matching
                }
                for title in ("T0", "T1", "T2"):
                    inside = [fact.text for fact in matching if fact.topic.title == title]
                    line = f"- {title} ({len(inside)}): {' '.join(inside[:2])}\n"
                    assert line in context.text if inside else f"- {title} (" not in context.text

    check()
