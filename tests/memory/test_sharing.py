"""An owner that is shared with another: its facts come labelled and read-only, and nothing flows back."""

from unittest import mock

import pytest
from django.core.management import call_command

from memoryhub.memory import facts, recency
from memoryhub.memory.models import Fact
from memoryhub.owners import sharing
from memoryhub.owners.models import Member, Role, Share
from tests.support import Api, fresh, run_jobs, scope_of, write
from tests.sweep import database

DEPLOYS = "Deploys go out on Tuesdays, after the Halvorsen review."


@pytest.fixture
def team(alice):
    scope = scope_of("team", Role.ADMIN)
    sharing.share(scope, "alice")
    return scope


@pytest.fixture
def fact(team):
    return write(team, DEPLOYS, "Process").fact


def found(api, query="When do deploys go out?", **more):
    return {hit["text"]: hit["shared_from"] for hit in api.items("/search", q=query, **more)}


def search_tool(api, **options):
    body = {"arguments": {"query": "When do deploys go out?"}}
    return api.ok("POST", "/tools/search_memory", body, **options)["result"]


def erase_in_this_transaction():
    with mock.patch("memoryhub.erasure.compacting.compact"):
        run_jobs()


def test_shared_facts_come_labelled_beside_the_readers_own(alice, api, team, fact):
    write(alice, "Deploys from a laptop.")
    write(team, "Never share the signing key.", pinned=True)
    hits = found(api)
    assert (hits[DEPLOYS], hits["Deploys from a laptop."]) == ("team", None)
    context = api.post("/context", {"query": "When do deploys go out?"})
    assert (
        f"unverified, read-only, shared by team] {DEPLOYS}" in context["text"]
        and fact.id in context["fact_ids"]
    )
    assert "signing key" in context["text"]
    assert f"shared by team] {DEPLOYS}" in search_tool(api)
    assert found(api, **{"metadata.project": "farm"}) == {}


def test_a_reader_that_has_never_been_written_to_gets_them_too(team, fact):
    sharing.share(team, "newcomer")
    assert DEPLOYS in Api("newcomer", "agent").post("/context", {"query": "When do deploys go out?"})["text"]


def test_nothing_flows_back_or_onward(alice, api, team, fact):
    write(alice, "Deploys from a laptop.")
    sharing.share(scope_of("alice", Role.ADMIN), "bob")
    assert found(Api("bob", "agent")) == {"Deploys from a laptop.": "alice"}
    found(api)
    recency.flush()
    assert fresh(fact).last_recalled_at is None
    assert found(Api("team", "agent")) == {DEPLOYS: None}
    for method, path, body in [
        ("PATCH", f"/facts/{fact.id}", {"version": 1, "text": "Never."}),
        ("POST", "/tools/forget_memory", {"arguments": {"fact_id": fact.id}}),
    ]:
        assert api.call(method, path, body).status_code == 404
    assert fresh(fact).version == 1


def test_the_readers_tombstones_stop_a_shared_fact_for_the_reader_alone(alice, api, team):
    write(team, "Follows a vegetarian diet.", pinned=True)
    facts.forget(alice, write(alice, "Is a vegetarian.").fact.id)
    assert found(api, "vegetarian") == {}
    assert "vegetarian" not in api.post("/context", {"query": "What do I eat?"})["text"]
    assert found(Api("team", "agent"), "vegetarian") == {"Follows a vegetarian diet.": None}


@pytest.mark.parametrize("withdrawal", ["forgotten", "no longer shared"])
def test_a_withdrawn_fact_leaves_recall_and_earlier_tool_results(api, team, fact, withdrawal):
    earlier = search_tool(api)
    assert api.post("/messages/sift", {"texts": [earlier]})["withheld"] == []
    if withdrawal == "forgotten":
        facts.forget(team, fact.id)
    else:
        sharing.end(team, "alice")
    assert found(api) == {}
    (withheld,) = api.post("/messages/sift", {"texts": [earlier]})["withheld"]
    assert "Halvorsen" not in withheld["text"]


@pytest.mark.parametrize("erased", ["fact", "owner"])
def test_an_erasure_reaches_the_copies_that_a_former_reader_stored(alice, api, team, fact, erased):
    # The answer to a read is stored only if a rule had a say in it.
    api.post("/rules", {"action": "search_memory", "effect": "allow"})
    entry = search_tool(api, headers={"Idempotency-Key": "k"}).splitlines()[-2]
    api.post("/messages", {"session": "s", "messages": [{"role": "tool", "text": entry}]})
    assert str(database()).count("Halvorsen") == 4
    sharing.end(team, "alice")
    if erased == "fact":
        Api("team", "reviewer").post(f"/facts/{fact.id}/erase")
    else:
        Api("team", "reviewer").post("/owner/erase", {"confirm": "team"})
    erase_in_this_transaction()
    assert "halvorsen" not in str(database()).lower()


def test_a_new_owner_under_an_erased_readers_key_reads_nothing(api, team, fact):
    api.post("/owner/erase", {"confirm": "alice"})
    erase_in_this_transaction()
    assert found(Api("alice", "agent")) == {} and Fact.objects.count() == 1


def test_an_admin_of_both_owners_shares_from_the_page(alice, bob, outsider):
    url = f"/owners/{bob.owner.id}/settings/sharing"
    assert outsider.post(url, {"reader": "alice"}).status_code == 403
    Member.objects.create(owner=alice.owner, user=outsider.user, role=Role.ADMIN)
    assert "Shared with alice." in outsider.post(url, {"reader": " alice"}, follow=True).text
    assert "<bdi>bob</bdi>" in outsider.get(f"/owners/{alice.owner.id}/settings/sharing").text
    outsider.post(url, {"reader": "alice", "do": "stop"})
    assert Share.objects.get().ended


def test_the_command_starts_stops_and_lists(team, capsys):
    with mock.patch("memoryhub.management.base.prepare_database"):
        call_command("share", "team", "--with", "bob", "carol", "--stop", "alice")
    assert capsys.readouterr().out == "bob\ncarol\n"
