"""Undo goes by who gave what. test_undo_model.py tries the same rule on random histories."""

import pytest
from django.urls import reverse

from memoryhub.consolidation import deciding, proposing
from memoryhub.consolidation.models import Proposal
from memoryhub.core.errors import Invalid
from memoryhub.memory import facts, topics, undoing
from memoryhub.memory.models import Change, Fact, Source, Topic
from memoryhub.memory.verifying import problems
from tests.support import fresh, hold_agent_facts, recalled, remember, write

TEA, CELLO = "Likes tea.", "Plays the cello."


def accept_rewrite(scope, texts):
    topic = Topic.objects.get(gone="")
    proposal = proposing.from_outside(scope, topic_id=topic.id, version=topic.version, facts=texts)
    return deciding.decide(scope, proposal.id, accept=[hunk.id for hunk in proposal.hunks.all()])


def test_a_sessions_fact_goes_after_a_proposal_has_reworded_it(alice, agent):
    write(agent, "Is fond of drinking tea.", session="s")
    accept_rewrite(alice, ["Likes drinking tea."])
    assert undoing.undo_session(alice, "s").skipped == 0
    assert recalled(alice) == []


@pytest.mark.parametrize("edit", [{"status": "disputed"}, {"pinned": True}, {"topic": "Drinks"}])
def test_a_sessions_fact_goes_after_a_reviewer_has_only_marked_or_moved_it(alice, agent, edit):
    facts.edit(alice, write(agent, TEA, session="s").fact.id, version=None, **edit)
    undoing.undo_session(alice, "s")
    assert recalled(alice) == []


def test_a_fact_of_two_sessions_goes_with_the_second_and_so_does_its_topic(alice, agent, api):
    fact = write(agent, TEA, session="a").fact
    write(agent, TEA, session="b")
    first = api.post("/sessions/undo", {"session": "a"})
    assert first["kept"] == [{"id": fact.id, "why": "A session also wrote it."}]
    assert [source["undone"] for source in api.get(f"/facts/{fact.id}")["sources"]] == [True, False]
    undoing.undo_session(alice, "b")
    assert (recalled(alice), topics.live(alice).count()) == ([], 0)

    undoing.undo(alice, first["change"]["id"])
    assert recalled(alice) == [TEA]
    assert list(problems(fresh(alice.owner))) == []


def test_a_session_that_writes_a_fact_again_after_its_undo_gives_it_again(alice, agent):
    for session in "ab":
        write(agent, TEA, session=session)
    undoing.undo_session(alice, "a")
    write(agent, TEA, session="a")
    undoing.undo_session(alice, "b")
    assert recalled(alice) == [TEA]


@pytest.mark.parametrize("as_released", [False, True])
def test_a_fact_returns_to_the_last_wording_that_is_still_given(alice, agent, as_released):
    fact = write(agent, "Has a dog.", session="a").fact
    facts.edit(agent, fact.id, version=None, text="Has a cat.", session="b")
    facts.edit(agent, fact.id, version=None, text="Has a parrot.", session="c", confidence=0.5)
    if as_released:
        Source.objects.update(digest="")
    undoing.undo_session(alice, "b")
    assert recalled(alice) == ["Has a parrot."]
    undoing.undo_session(alice, "c")
    assert (recalled(alice), fresh(fact).confidence) == (["Has a dog."], None)


def test_undo_does_not_return_to_a_wording_that_was_forgotten(alice, agent):
    fact = write(agent, "Has a dog.", session="a").fact
    facts.edit(agent, fact.id, version=None, text=CELLO, session="b")
    facts.forget(alice, write(alice, "Has a dog.", "Pets").fact.id)
    undoing.undo_session(alice, "b")
    assert recalled(alice) == []


def test_what_a_session_forgot_stays_forgotten_unless_it_is_ticked(alice, agent, reviewer):
    tea, cello = remember(alice, TEA, CELLO)
    write(agent, "Drives a Volvo.", session="s")
    for fact in (tea, cello):
        facts.forget(agent, fact.id, session="s")
    undone = undoing.undo_session(alice, "s")
    assert (recalled(alice), [kept.id for kept in undone.kept]) == ([], [tea.id, cello.id])

    url = reviewer.get(f"/owners/{alice.owner.id}/sessions/", {"key": "s"}).url
    assert f'value="{cello.id}"' in reviewer.get(url).text
    reviewer.post(url, {"restore": [cello.id]})
    assert recalled(alice) == [CELLO]
    with pytest.raises(Invalid, match="this session forgot"):
        undoing.undo_session(alice, "s", restore=[cello.id])


def test_the_sessions_page_links_to_what_its_undo_left(alice, agent, reviewer):
    fact = write(agent, TEA, session="s").fact
    facts.edit(alice, fact.id, version=None, verified=True)
    url = reviewer.get(f"/owners/{alice.owner.id}/sessions/", {"key": "s"}).url
    page = reviewer.post(url, {"back": url}, follow=True)
    assert "Left as before: 1 fact" in page.text
    assert page.context["kept"] == [(fact, "A person verified it.")]


def test_a_held_correction_that_was_let_in_gives_way_again(alice, agent):
    old = write(agent, "Lives in Leeds.").fact
    hold_agent_facts(alice)
    waiting = facts.edit(agent, old.id, version=None, text="Lives in York.", session="s").fact
    facts.edit(alice, waiting.id, version=None, status="active")
    undoing.undo_session(alice, "s")
    assert recalled(alice) == [old.text]


def test_a_fact_that_a_person_brings_back_rests_on_that_person(alice, agent):
    fact = write(agent, "Is fond of drinking tea.", session="s").fact
    undoing.undo_session(alice, "s")
    facts.restore(alice, fact.id)
    undoing.undo(alice, accept_rewrite(alice, ["Likes drinking tea."]).change_id)
    assert recalled(alice) == [fact.text]


@pytest.mark.parametrize("as_released", [False, True])
def test_an_undone_proposal_is_back_in_the_inbox_and_can_be_decided_again(alice, reviewer, as_released):
    remember(alice, "Is fond of drinking tea.", CELLO)
    proposal = accept_rewrite(alice, ["Likes drinking tea.", CELLO])
    if as_released:
        proposal.hunks.update(change_id="")
    page = reviewer.post(f"/owners/{alice.owner.id}/changes/{proposal.change_id}/undo", follow=True)
    assert "back in the inbox" in page.text and "(1) Inbox" in page.text
    assert "/undo" not in page.text
    assert (fresh(proposal).status, fresh(proposal).change_id) == ("open", None)

    redo = undoing.undo(alice, Change.objects.latest("number").id)
    assert (fresh(proposal).status, recalled(alice)) == ("applied", [CELLO, "Likes drinking tea."])
    undoing.undo(alice, redo.id)
    deciding.decide(alice, proposal.id, accept=[])
    assert (Proposal.objects.get().status, recalled(alice)) == (
        "rejected",
        ["Is fond of drinking tea.", CELLO],
    )


def test_a_bulk_action_is_recorded_as_a_whole_and_not_as_its_last_fact(alice, reviewer):
    tea, cello, held = remember(alice, TEA, CELLO, "Drives a Volvo.")
    facts.edit(alice, held.id, version=None, status="held")
    chosen = [f"{fact.id}.{fresh(fact).version}" for fact in (tea, cello, held)]
    reviewer.post(reverse("act_on_facts", args=[alice.owner.id]), {"do": "forget", "fact": chosen})
    assert Change.objects.latest("number").kind == "forget"
    assert set(Fact.objects.values_list("status", flat=True)) == {"forgotten"}
