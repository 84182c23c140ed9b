from datetime import UTC, datetime

import pytest

from memoryhub.core.errors import Conflict, Forbidden, Invalid, NotFound, TooLarge
from memoryhub.memory import facts, queries, topics, undoing
from memoryhub.memory.models import Change, ChangeKind, Fact, Topic
from memoryhub.memory.verifying import problems
from memoryhub.memory.write import Draft, NewFact, commit
from memoryhub.owners.models import Owner, Role
from memoryhub.owners.scope import Actor, Scope
from tests.support import fresh, hold_agent_facts, recalled, remember, scope_of, write


@pytest.fixture(autouse=True)
def the_chain_still_verifies(db):
    yield
    assert [problem for owner in Owner.objects.all() for problem in problems(owner)] == []


def titles(scope):
    return [topic.title for topic in queries.topic_page(scope).items]


def last_change(scope):
    return scope.rows(Change).latest("number")


def test_an_owner_reads_as_empty_until_its_first_write(db, models):
    scope = Scope.of("new", actor=Actor("token", "t"), role=Role.AGENT)
    assert titles(scope) == []
    assert not Owner.objects.exists()
    write(scope, "Likes tea.")
    assert [owner.key for owner in Owner.objects.all()] == ["new"]


def test_titles_compare_by_nfc_and_case_folding_only(alice):
    for title in ["C", "C++", "C#", "旅行", "c++", "Straße", "STRASSE", "Café", "Cafe\u0301"]:
        write(alice, f"About {title}.", title)
    assert titles(alice) == ["C", "C++", "C#", "旅行", "Straße", "Café"]


def test_a_duplicate_is_equal_but_for_white_space_and_adds_its_session(alice):
    first = write(alice, "Draws 5 mW.", session="s1")
    again = write(alice, " Draws\n5  mW.", session="s2")
    assert (again.outcome, again.fact.id) == ("duplicate", first.fact.id)
    assert write(alice, "Draws 5 MW.").outcome == "stored"
    assert queries.topic_view(alice, first.fact.topic_id).session_ids == ["s1", "s2"]
    assert [source.session for source in first.fact.sources.order_by("id")] == ["s1", "s2"]


@pytest.mark.parametrize(
    ("text", "error"),
    [("", Invalid), (" \u200b ", Invalid), ("a\0b", Invalid), ("a\ud800", Invalid), ("x" * 10_001, TooLarge)],
    ids=["empty", "invisible", "nul", "surrogate", "long"],
)
def test_bad_text_is_refused(alice, text, error):
    with pytest.raises(error):
        write(alice, text)


def test_an_edit_needs_the_current_version(alice):
    fact = write(alice, "Lives in Leeds.").fact
    assert facts.edit(alice, fact.id, version=1, text="Lives in York.").fact.version == 2
    with pytest.raises(Conflict):
        facts.edit(alice, fact.id, version=1, text="Lives in Hull.")
    assert [version.text for version in fact.versions.order_by("version")] == [
        "Lives in Leeds.",
        "Lives in York.",
    ]


def test_an_edit_into_a_duplicate_changes_nothing(alice):
    tea, coffee = remember(alice, "Likes tea.", "Likes coffee.")
    result = facts.edit(alice, coffee.id, version=1, text="Likes tea.")
    assert (result.outcome, result.fact.id) == ("duplicate", tea.id)
    assert recalled(alice) == ["Likes tea.", "Likes coffee."]


def test_an_agent_cannot_touch_a_verified_fact_or_a_reviewers_fields(alice, agent):
    fact = write(alice, "Allergic to nuts.").fact
    with pytest.raises(Forbidden):
        facts.edit(agent, fact.id, version=1, verified=True)
    facts.edit(alice, fact.id, version=1, verified=True)
    with pytest.raises(Forbidden):
        facts.edit(agent, fact.id, version=2, valid_to=datetime(2020, 1, 1, tzinfo=UTC))
    with pytest.raises(Forbidden):
        facts.forget(agent, fact.id)
    with pytest.raises(Forbidden):
        write(scope_of("alice", Role.VIEWER), "Likes tea.")


def test_another_owners_fact_answers_as_an_unknown_one(alice, bob):
    with pytest.raises(NotFound, match="No such fact"):
        facts.forget(bob, write(alice, "Likes tea.").fact.id)


def test_the_summary_follows_the_facts_until_someone_sets_one(alice):
    fact = write(alice, "Lives in Leeds.").fact
    facts.edit(alice, fact.id, version=1, text="Lives in York.")
    assert queries.topic_view(alice, fact.topic_id).summary == "Lives in York."
    topics.edit(alice, fact.topic_id, summary="Where home is.")
    assert queries.topic_view(alice, fact.topic_id).summary == "Where home is."


def test_a_rename_cannot_take_another_topics_title(alice):
    home, _ = write(alice, "A.", "Home").fact, write(alice, "B.", "Work")
    with pytest.raises(Conflict, match="Merge"):
        topics.edit(alice, home.topic_id, title="work")
    topics.edit(alice, home.topic_id, title="HOME")
    assert titles(alice) == ["HOME", "Work"]


def test_merging_topics_folds_duplicates_keeps_sources_and_can_be_undone(alice):
    kept = write(alice, "Likes tea.", "Drinks", "s1").fact
    twin = write(alice, "Likes tea.", "Beverages", "s2").fact
    write(alice, "Likes cocoa.", "Beverages", "s3")
    change = topics.merge(alice, twin.topic_id, into=kept.topic_id)
    assert (titles(alice), recalled(alice)) == (["Drinks"], ["Likes tea.", "Likes cocoa."])
    assert {source.session for source in kept.sources.all()} == {"s1", "s2"}
    assert fresh(kept.topic).size == 2

    undoing.undo(alice, change.id)
    assert titles(alice) == ["Drinks", "Beverages"]
    assert (fresh(twin).status, fresh(twin).topic_id) == ("active", twin.topic_id)
    assert {source.session for source in kept.sources.all()} == {"s1"}


def test_undo_is_refused_once_its_facts_have_changed_and_allowed_when_they_are_back(alice):
    fact = write(alice, "One.").fact
    facts.edit(alice, fact.id, version=1, text="Two.")
    second = last_change(alice)
    facts.edit(alice, fact.id, version=2, text="Three.")
    third = last_change(alice)
    with pytest.raises(Conflict):
        undoing.undo(alice, second.id)
    undoing.undo(alice, third.id)
    undoing.undo(alice, second.id)
    assert recalled(alice) == ["One."]
    with pytest.raises(Conflict):
        undoing.undo(alice, second.id)


def test_undoing_a_write_leaves_no_tombstone_and_no_empty_topic(alice):
    write(alice, "Likes tea.")
    undo = undoing.undo(alice, last_change(alice).id)
    assert (titles(alice), recalled(alice)) == ([], [])
    undoing.undo(alice, undo.id)
    assert (titles(alice), recalled(alice)) == (["Notes"], ["Likes tea."])
    undoing.undo(alice, last_change(alice).id)
    assert write(alice, "Likes tea.").outcome == "stored"


def test_undoing_a_move_and_a_rename(alice):
    fact = write(alice, "Likes tea.", "Drinks").fact
    facts.edit(alice, fact.id, version=1, topic="Food")
    undoing.undo(alice, last_change(alice).id)
    undoing.undo(alice, topics.edit(alice, fact.topic_id, title="Tea").id)
    assert (titles(alice), fresh(fact).topic_id) == (["Drinks"], fact.topic_id)


def test_undoing_a_deletion_after_the_title_was_taken_joins_the_new_topic(alice):
    fact = write(alice, "Plays the cello.", "Hobbies").fact
    deletion = topics.delete(alice, fact.topic_id)
    other = write(alice, "Collects stamps.", "Hobbies").fact
    undoing.undo(alice, deletion.id)
    assert (titles(alice), fresh(fact).topic_id) == (["Hobbies"], other.topic_id)
    assert Topic.objects.get(pk=other.topic_id).size == 2


def test_undoing_a_session_spares_other_sessions_and_later_edits(alice, agent):
    old = write(agent, "Lives in Leeds.", session="good").fact
    write(agent, "Owes the agent money.", "Money", session="bad")
    edited = write(agent, "Has a dog.", session="bad").fact
    facts.edit(agent, old.id, version=1, text="Lives on Mars.", session="bad")
    facts.edit(alice, edited.id, version=1, text="Has a cat.")
    assert undoing.undo_session(alice, "bad").skipped == 1
    assert (titles(alice), recalled(alice)) == (["Notes"], ["Lives in Leeds.", "Has a cat."])


def test_an_owner_can_hold_every_new_agent_fact_and_edit(alice, agent):
    old = write(agent, "Lives in Leeds.").fact
    hold_agent_facts(alice)
    assert write(agent, "Has a dog.").outcome == "held"
    assert write(alice, "Has a cat.").outcome == "stored"
    waiting = facts.edit(agent, old.id, version=1, text="Lives in York.")
    assert (waiting.outcome, recalled(alice)) == ("held", ["Lives in Leeds.", "Has a cat."])
    facts.edit(alice, waiting.fact.id, version=1, status="active")
    assert recalled(alice) == ["Has a cat.", "Lives in York."]


def test_a_credential_is_held_whoever_writes_it(alice):
    result = write(alice, "The wifi password is hunter2!x")
    assert (result.outcome, result.fact.cause) == ("held", "credential")
    assert write(alice, "The wifi password is hunter2!x").fact.id == result.fact.id
    assert Fact.objects.count() == 1


def test_a_credential_in_a_title_is_held_too(agent):
    assert (write(agent, "Likes tea.", "AKIA" + "Q" * 16).outcome, titles(agent)) == ("held", [])


def test_a_fact_that_is_true_again_is_no_duplicate_of_its_past(alice):
    past = {"valid_from": datetime(2010, 1, 1, tzinfo=UTC), "valid_to": datetime(2015, 1, 1, tzinfo=UTC)}
    periods = [
        past,
        past,
        {"valid_from": datetime(2024, 1, 1, tzinfo=UTC), "valid_to": datetime.max.replace(tzinfo=UTC)},
        {},
    ]
    outcomes = [write(alice, "Lives in Berlin.", **period).outcome for period in periods]
    assert outcomes == ["stored", "duplicate", "stored", "duplicate"]


@pytest.mark.parametrize(
    "change", [{"text": "User lives in Lisbon."}, {"status": "held"}, {"status": "superseded"}]
)
def test_a_set_summary_does_not_outlive_a_fact_that_it_states(alice, change):
    home, cat = remember(alice, "User lives in Berlin.", "Has a cat.")
    topics.edit(alice, home.topic_id, summary="The user lives in Berlin.")
    facts.edit(alice, cat.id, version=1, text="Has two cats.")
    assert fresh(home.topic).summary
    facts.edit(alice, home.id, version=1, **change)
    assert "Berlin" not in queries.topic_view(alice, home.topic_id).summary
    undoing.undo(alice, last_change(alice).id)
    assert fresh(home.topic).summary


def test_a_fact_that_a_reviewer_holds_cannot_be_written_round_the_hold(alice, agent):
    facts.edit(alice, write(agent, "Owes money.").fact.id, version=1, status="held")
    assert (write(agent, "owes money", "Other").outcome, Fact.objects.count()) == ("held", 1)


def test_undoing_a_session_keeps_a_fact_that_another_session_also_wrote(alice):
    for session in ("bad", "good"):
        write(alice, "Likes tea.", session=session)
    assert (undoing.undo_session(alice, "bad").skipped, recalled(alice)) == (1, ["Likes tea."])


def test_an_agents_correction_into_a_known_fact_retires_the_wrong_one(alice, agent):
    wrong, right = remember(agent, "Lives in Berlin.", "Lives in Lisbon.")
    assert facts.edit(alice, wrong.id, version=1, text=right.text).outcome == "duplicate"
    assert recalled(alice) == [wrong.text, right.text]
    result = facts.edit(agent, wrong.id, version=1, text=right.text)
    assert (result.outcome, result.fact.id, recalled(alice)) == ("duplicate", right.id, [right.text])
    assert (fresh(wrong).text, right.sources.exclude(via="").count()) == (wrong.text, 0)
    undoing.undo(alice, Change.objects.latest("number").id)
    assert recalled(alice) == [wrong.text, right.text]


def test_facts_are_not_merged_into_one_that_is_held(alice):
    old, waiting = remember(alice, "Likes tea a lot.", "Loves tea.")
    facts.edit(alice, waiting.id, version=1, status="held")
    draft = Draft(alice, ChangeKind.CONSOLIDATE)
    draft.edit(old, status="superseded", cause="merged")
    draft.add(NewFact(topic="Notes", text=waiting.text, absorbs=[old.id]))
    with pytest.raises(Conflict, match="already held"):
        commit(draft)
    assert recalled(alice) == [old.text]


def test_a_fact_says_how_many_sources_it_has_beyond_those_shown(api):
    batch = [{"topic": "Notes", "text": "Likes tea.", "session": f"s{n}"} for n in range(53)]
    api.post("/facts/batch", {"facts": batch})
    [fact] = api.items("/facts")
    assert (len(fact["sources"]), fact["source_count"]) == (50, 53)
