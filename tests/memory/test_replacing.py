"""Replacing a fact, saying it again, and writing what a person has corrected."""

from datetime import UTC, datetime, timedelta

import pytest
from django.utils import timezone

from memoryhub.approvals import rules
from memoryhub.core.errors import Conflict, NotFound
from memoryhub.memory import contexts, facts, recall, topics
from memoryhub.memory.models import Change, Fact
from memoryhub.memory.undoing import changes, writers
from memoryhub.memory.verifying import problems
from memoryhub.memory.write import Draft, NewFact, commit
from memoryhub.tools import gate
from tests.support import fresh, recalled, remember, write

JANUARY, MARCH, JUNE = (datetime(2024, month, 10, tzinfo=UTC) for month in (1, 3, 6))
LEEDS, PORTO, OSLO = "Lives in Leeds.", "Moved to Porto.", "Lives in Oslo."


def undo_last(scope):
    changes.undo(scope, scope.rows(Change).latest("number").id)


def call(scope, memory, **more):
    return gate.call(scope, "write_memory", {"topic": "Home", "memory": memory, **more})


def test_a_replaced_fact_keeps_its_period_and_one_undo_brings_it_back(alice, agent_api):
    old = write(alice, LEEDS, "Home", observed_at=JANUARY).fact
    body = {"topic": "News", "text": PORTO, "observed_at": JUNE.isoformat(), "replaces": [old.id]}
    new = agent_api.post("/facts", body)["fact"]

    assert [hit["id"] for hit in agent_api.items("/search", q="Does the user live in Leeds or Porto?")] == [
        new["id"]
    ]
    assert "Leeds" not in agent_api.post("/context", {"query": "Where does the user live?"})["text"]
    (then,) = agent_api.items("/facts", valid_at=MARCH.isoformat())
    assert (then["id"], then["status"], then["replaced_by"]) == (old.id, "superseded", new["id"])
    assert fresh(old).valid_to == JUNE
    assert [fact["id"] for fact in agent_api.items("/facts", valid_at=JUNE.isoformat())] == [new["id"]]

    undo_last(alice)
    assert (recalled(alice), fresh(old).valid_to, fresh(old).replaced_by) == ([LEEDS], None, "")
    assert list(problems(fresh(alice.owner))) == []


def test_the_tool_names_what_may_be_replaced_and_a_second_call_replaces_it(alice, agent):
    old, *_ = remember(alice, LEEDS, "The build uses Gradle.", "Is allergic to cats.")
    first = call(agent, PORTO)
    assert [each["fact_id"] for each in first["may_replace"]] == [old.id]

    second = call(agent, PORTO, replaces=[old.id])
    assert (second["outcome"], second["fact_id"], second["replaced"]) == (
        "duplicate",
        first["fact_id"],
        [old.id],
    )
    assert LEEDS not in recalled(alice)
    assert call(agent, PORTO, replaces=[old.id])["outcome"] == "duplicate"
    with pytest.raises(Conflict, match=first["fact_id"]):
        call(agent, OSLO, replaces=[old.id])


def test_the_tool_takes_an_end_and_can_give_one_to_a_known_fact(alice, agent):
    known = call(agent, "Is in Rome.")["fact_id"]
    friday = timezone.now() + timedelta(days=3)
    answer = call(agent, "Is in Rome.", valid_to=friday.isoformat(), replaces=[known])
    assert Fact.objects.get(status="active", pk=answer["fact_id"]).valid_to == friday
    assert recalled(alice) == ["Is in Rome."]


def test_a_refused_or_held_text_replaces_nothing(alice, agent):
    old, gone = remember(alice, LEEDS, "Owns a boat.")
    facts.forget(alice, gone.id)
    assert write(agent, "Owns a boat.", replaces=[old.id]).outcome == "refused"
    assert write(agent, "The password is hunter2!x", replaces=[old.id]).outcome == "held"
    assert recalled(alice) == [LEEDS]


@pytest.mark.parametrize("is_known", [False, True])
def test_replacing_a_verified_fact_waits_for_a_person(alice, agent, is_known):
    old = write(alice, LEEDS, observed_at=JANUARY).fact
    facts.edit(alice, old.id, version=None, verified=True)
    if is_known:
        write(agent, PORTO, observed_at=JUNE)
    held = write(agent, PORTO, observed_at=JUNE, replaces=[old.id])
    assert (held.outcome, fresh(old).status) == ("held", "active")
    assert write(agent, PORTO, observed_at=JUNE, replaces=[old.id]).fact == held.fact

    facts.edit(alice, held.fact.id, version=None, status="active")
    assert (recalled(alice), fresh(old).valid_to) == ([PORTO], JUNE)
    undo_last(alice)
    assert fresh(old).status == "active"


def test_an_agent_replaces_three_facts_at_once_and_a_person_more(alice, agent):
    ids = [fact.id for fact in remember(alice, *(f"Owns bike {n}." for n in range(7)))]
    assert write(agent, "Sold four bikes.", replaces=ids[:4]).outcome == "held"
    assert write(agent, "Sold three bikes.", replaces=ids[4:]).outcome == "stored"
    assert write(alice, "Owns no bike.", replaces=ids[:4]).outcome == "stored"
    assert recalled(alice) == ["Sold three bikes.", "Owns no bike."]


def test_a_rule_against_correcting_also_stops_replacing(alice, agent):
    (old,) = remember(alice, LEEDS)
    rules.create(alice, action="update_memory", effect="deny")
    assert call(agent, PORTO, replaces=[old.id])["outcome"] == "held"
    assert recalled(alice) == [LEEDS]


def test_another_owners_fact_is_as_unknown_as_none(alice, agent, bob):
    (theirs,) = remember(bob, LEEDS)
    for fact_id in (theirs.id, "nothing"):
        with pytest.raises(NotFound, match="No such fact to replace"):
            write(agent, PORTO, replaces=[fact_id])
    assert (recalled(alice), recalled(bob)) == ([], [LEEDS])


def test_a_change_that_is_still_to_come_leaves_no_gap(alice):
    (old,) = remember(alice, LEEDS)
    soon = timezone.now() + timedelta(days=30)
    write(alice, OSLO, valid_from=soon, replaces=[old.id])
    assert [hit.fact.text for hit in recall.search(alice, "Lives where?")] == [LEEDS]
    assert fresh(old).valid_to == soon


def test_the_successor_of_a_pinned_fact_is_pinned_and_a_summary_does_not_keep_the_old_one(alice, agent):
    old = write(alice, LEEDS, pinned=True).fact
    topics.edit(alice, old.topic_id, version=None, summary="Lives in Leeds.")
    assert write(agent, PORTO, replaces=[old.id]).fact.pinned
    assert "Leeds" not in contexts.build(agent, "").text


def test_restoring_a_replaced_fact_opens_its_period_again(alice):
    (old,) = remember(alice, LEEDS)
    write(alice, PORTO, replaces=[old.id])
    restored = facts.restore(alice, old.id)
    assert (restored.status, restored.valid_to, restored.replaced_by) == ("active", None, "")


def test_an_agent_does_not_read_a_replaced_copy_of_a_forgotten_fact(alice, agent_api):
    old = write(alice, LEEDS, observed_at=JANUARY).fact
    write(alice, PORTO, observed_at=JUNE, replaces=[old.id])
    facts.forget(alice, write(alice, "The user lives in Leeds.", "Other").fact.id)
    assert agent_api.items("/facts", valid_at=MARCH.isoformat()) == []


@pytest.mark.parametrize("order", [("second", "third"), ("third", "second")])
def test_undoing_sessions_in_any_order_ends_with_the_first_fact(alice, agent, order):
    first = write(agent, LEEDS, session="first").fact
    second = write(agent, PORTO, session="second", replaces=[first.id]).fact
    write(agent, OSLO, session="third", replaces=[second.id])
    writers.undo_session(alice, order[0])
    assert recalled(alice) == [{"second": OSLO, "third": PORTO}[order[0]]]
    writers.undo_session(alice, order[1])
    assert (recalled(alice), fresh(first).valid_to) == ([LEEDS], None)


def test_undoing_a_session_takes_back_its_replacement_by_a_known_fact(alice, agent):
    old, _ = remember(alice, LEEDS, PORTO)
    write(agent, PORTO, session="s", replaces=[old.id])
    assert Change.objects.latest("number").kind == "replace"
    writers.undo_session(alice, "s")
    assert recalled(alice) == [LEEDS, PORTO]


def test_a_repeated_fact_takes_its_latest_date_until_that_is_undone(alice, agent):
    fact = write(agent, LEEDS, observed_at=MARCH).fact
    assert write(agent, LEEDS, observed_at=JANUARY).fact.observed_at == MARCH
    assert write(agent, LEEDS, session="s", observed_at=JUNE).fact.observed_at == JUNE
    assert Change.objects.latest("number").kind == "repeat"
    writers.undo_session(alice, "s")
    assert fresh(fact).observed_at == MARCH


def test_a_repeat_makes_a_change_only_if_it_can_alter_the_order(alice):
    berlin, lisbon = remember(alice, "Lives in Berlin.", "Lives in Lisbon.")
    assert write(alice, lisbon.text).fact.version == 1
    assert write(alice, berlin.text).fact.observed_at > lisbon.observed_at


def test_a_repeat_does_not_stand_in_the_way_of_an_earlier_undo(alice):
    fact = write(alice, LEEDS, observed_at=MARCH).fact
    facts.edit(alice, fact.id, version=None, pinned=True)
    pinning = Change.objects.latest("number")
    write(alice, LEEDS, observed_at=JUNE)
    changes.undo(alice, pinning.id)
    assert (fresh(fact).pinned, fresh(fact).observed_at) == (False, JUNE)


@pytest.mark.parametrize(("dated", "expected"), [(None, MARCH), (JUNE, JUNE)])
def test_an_import_renews_a_date_only_if_it_has_one(alice, dated, expected):
    fact = write(alice, LEEDS, observed_at=MARCH).fact
    again = NewFact(topic="Notes", text=LEEDS, observed_at=dated)
    commit(Draft(alice, facts.ChangeKind.IMPORT, match_history=True, new_facts=[again]))
    assert fresh(fact).observed_at == expected


@pytest.mark.parametrize(
    "again", [LEEDS, "lives in leeds", "The user's home is in Leeds.", "Wohnt in Leeds."]
)
def test_a_corrected_wording_is_held_beside_the_correction(alice, agent, again):
    fact = write(agent, LEEDS).fact
    facts.edit(alice, fact.id, version=None, text="Lives in York.")
    held = write(agent, again, "Elsewhere")
    assert (held.outcome, held.fact.cause, held.fact.replaces) == ("held", "corrected", [fact.id])
    assert write(agent, "Works in Leeds.").outcome == "stored"


def test_an_agent_cannot_edit_a_correction_back(alice, agent):
    fact = write(agent, LEEDS).fact
    facts.edit(alice, fact.id, version=None, text="Lives in York.")
    assert facts.edit(agent, fact.id, version=None, text=LEEDS).outcome == "held"
    assert recalled(alice) == ["Lives in York."]


def test_only_a_standing_correction_by_a_person_holds_anything(alice, agent):
    fact = write(agent, LEEDS).fact
    facts.edit(agent, fact.id, version=None, text="Lives in York.")
    assert write(agent, LEEDS, "First").outcome == "stored"
    facts.edit(alice, fact.id, version=None, verified=True)
    assert write(agent, LEEDS, "Second").outcome == "held"
    assert write(alice, LEEDS, "Third").outcome == "held"  # It is the item that waits already.

    cat = write(agent, "Has a cat.").fact
    facts.edit(alice, cat.id, version=None, text="Has a dog.")
    undo_last(alice)
    assert write(agent, "Has a cat.", "Pets").outcome == "stored"


def test_the_pages_link_both_ways_and_the_timeline_shows_the_periods(alice, viewer):
    old = write(alice, LEEDS, "Home", observed_at=JANUARY).fact
    new = write(alice, PORTO, "Home", observed_at=JUNE, replaces=[old.id]).fact
    home = f"/owners/{alice.owner.id}"
    assert f'Replaced by <a href="{home}/facts/{new.id}">' in viewer.get(f"{home}/facts/{old.id}").text
    assert f'Replaces <a href="{home}/facts/{old.id}">' in viewer.get(f"{home}/facts/{new.id}").text
    timeline = viewer.get(f"{home}/topics/{old.topic_id}/timeline").text
    assert timeline.index("From 10 Jun 2024") < timeline.index("First said 10 Jan 2024 · until 9 Jun 2024")


def test_the_timeline_pages_through_facts_of_one_moment(alice, viewer):
    written = remember(alice, *(f"Owns bike {n}." for n in range(120)))
    address, seen, query = f"/owners/{alice.owner.id}/topics/{written[0].topic_id}/timeline", [], {}
    while query is not None:
        page = viewer.get(address, query).context["page"]
        seen += [period.fact.id for period in page.items]
        query = page.next and {"cursor": page.next}
    assert seen == [fact.id for fact in reversed(written)]
