from datetime import timedelta

import pytest
from django.db import OperationalError
from django.utils import timezone

from memoryhub.erasure import requests as erasures
from memoryhub.memory import contexts, facts, handlers, recall, transcripts
from memoryhub.memory.models import Delivery, Recall, Session
from memoryhub.memory.traces import recording
from memoryhub.memory.transcripts import NewMessage
from memoryhub.owners import sharing
from memoryhub.owners.models import Role
from memoryhub.owners.removal import remove_owner
from tests.support import form_on, fresh, remember, run_jobs, scope_of, write


def traced(api, **query):
    recording.flush()
    return api.items("/recalls", **query)


def say(scope, *turns, session="chat", at=None):
    new = [NewMessage(role=role, text=text, at=at) for role, text in turns]
    return transcripts.append(scope, session, new)


def session_page(client, scope, key="chat", **query):
    recording.flush()
    session = transcripts.session_named(scope, key)
    return client.get(f"/owners/{scope.owner.id}/sessions/{session.id}", query, follow=True)


def told(page):
    """The texts under each answer, by the answer's number."""
    turns = page.context["told"].turns
    return {number: [fact.told.text for fact in turn.facts] for number, turn in turns.items()}


@pytest.mark.parametrize(
    ("kind", "method", "path", "body"),
    [
        ("context", "POST", "/context", {"query": "cello", "session": "chat"}),
        ("search", "GET", "/search?q=cello&session=chat", None),
        ("context", "POST", "/notes/context", {"query": "cello", "session": "chat"}),
        ("search", "POST", "/tools/search_memory", {"arguments": {"query": "cello"}, "session": "chat"}),
        ("topic", "POST", "/tools/read_memory_topic", {"arguments": {"topic": "Notes"}, "session": "chat"}),
    ],
)
def test_each_door_traces_the_version_that_it_gave(alice, api, agent_api, kind, method, path, body):
    fact = write(alice, "Plays the viola.").fact
    facts.edit(alice, fact.id, version=1, text="Plays the cello.")
    agent_api.ok(method, path, body)
    [trace] = traced(api)
    [given] = trace["facts"]
    assert (trace["kind"], trace["session"], given["id"], given["version"]) == (kind, "chat", fact.id, 2)
    assert (given["score"] is None) == (kind == "topic")


def test_a_trace_has_only_the_facts_that_fitted_and_costs_the_request_no_query(
    alice, api, django_assert_num_queries
):
    remember(alice, *(f"Plays the cello in orchestra number {number}." for number in range(10)))
    contexts.build(alice, "cello", noted=False)
    with django_assert_num_queries(0):
        recording.note(alice, Recall.Kind.SEARCH, "empty", [])
    context = contexts.build(alice, "cello", budget=500, session="chat")
    assert 0 < len(context.fact_ids) < 10
    assert [[fact["id"] for fact in trace["facts"]] for trace in traced(api)] == [context.fact_ids, []]


def test_recalls_are_filtered_by_session_and_fact_within_their_owner(alice, bob, api):
    cello, tea = write(alice, "Plays the cello.").fact, write(alice, "Likes tea.").fact
    other = write(bob, "Plays the cello.").fact
    for session, query in (("a", "cello"), ("a", "tea"), ("b", "cello"), ("", "cello")):
        recall.search(alice, query, limit=1, session=session)
    recall.search(bob, "cello", session="a")
    assert [trace["session"] for trace in traced(api, fact=cello.id)] == ["", "b", "a"]
    assert [trace["facts"][0]["id"] for trace in traced(api, session="a")] == [tea.id, cello.id]
    assert len(traced(api, session="a", fact=tea.id)) == 1
    assert traced(api, fact=other.id) == traced(api, fact="%") == traced(api, session="c") == []


@pytest.mark.parametrize("at", [None, timezone.now() - timedelta(days=400)])
def test_each_answer_shows_what_was_recalled_for_it(alice, viewer, at):
    remember(alice, "Plays the cello.", "Likes tea.", "Lives in Oslo.")
    recall.search(alice, "cello", limit=1, session="chat")
    say(alice, ("user", "Music?"), ("assistant", "Cello."), ("user", "Drink?"), at=at)
    for _ in range(2):
        recall.search(alice, "tea", limit=1, session="chat")
    say(alice, ("assistant", "Tea."), at=at)
    recall.search(alice, "Oslo", limit=1, session="chat")
    page = session_page(viewer, alice)
    assert told(page) == {2: ["Plays the cello."], 4: ["Likes tea."], 0: ["Lives in Oslo."]}
    assert "Lives in Oslo." in page.text and "Correct" not in page.text


def test_a_long_transcript_that_is_posted_at_the_end_is_matched_by_its_times(alice, viewer):
    fact = write(alice, "Plays the cello.").fact
    early = [NewMessage(role=role, text="Hm.", at=timezone.now()) for role in ("user", "assistant") * 30]
    recall.search(alice, "cello", session="chat")
    transcripts.append(
        alice, "chat", [*early, NewMessage(role="assistant", text="Cello.", at=timezone.now())]
    )
    assert told(session_page(viewer, alice)) == {}
    delivery = Delivery.objects.get(fact_id=fact.id)
    assert told(session_page(viewer, alice, recall=delivery.recall_id)) == {61: ["Plays the cello."]}


def test_after_a_correction_the_fact_shows_who_got_the_wrong_wording(alice, reviewer):
    fact = write(alice, "Plays the viola.").fact
    contexts.build(alice, "viola", session="chat")
    facts.edit(alice, fact.id, version=1, text="Plays the cello.")
    contexts.build(alice, "cello", session="later")
    page = session_page(reviewer, alice)
    assert "Plays the viola." in page.text and "now reads</span> <bdi>Plays the cello." in page.text
    reached = reviewer.get(f"/owners/{alice.owner.id}/facts/{fact.id}").context["reached"].items
    assert [(row.session.key, row.earlier_text) for row in reached] == [
        ("later", ""),
        ("chat", "Plays the viola."),
    ]
    form_on(page, "dispute").send(reviewer, do="dispute")
    assert fresh(fact).status == "disputed"
    assert form_on(page, "forget").send(reviewer, do="forget").status_code == 409


def test_a_shared_fact_is_traced_for_its_reader_and_shown_only_to_those_who_may_read_it(
    alice, bob, viewer, admin
):
    fact = write(bob, "The office cello is in room 4.").fact
    sharing.share(scope_of("bob", Role.ADMIN), "alice")
    contexts.build(alice, "cello", session="chat")
    page = session_page(admin, alice).text
    assert "room 4" in page and "<bdi>bob</bdi>" in page and 'value="forget"' not in page
    page = session_page(viewer, alice).text
    assert "another owner shares" in page and "room 4" not in page
    assert admin.get(f"/owners/{bob.owner.id}/facts/{fact.id}").context["reached"].items == []


@pytest.mark.django_db(transaction=True)
def test_erasure_takes_stored_traces_and_those_that_still_wait(alice, api):
    cello, tea = remember(alice, "Plays the cello.", "Likes tea.")
    for session in ("chat", "other"):
        recall.search(alice, "cello tea", session=session)
    recording.flush()
    for session in ("chat", "other"):
        recall.search(alice, "cello tea", session=session)
    api.post("/sessions/erase", {"session": "chat"})
    erasures.erase_fact(alice, cello.id)
    run_jobs()
    left = [(trace["session"], [fact["id"] for fact in trace["facts"]]) for trace in traced(api)]
    assert left == [("other", [tea.id])] * 2
    assert list(Delivery.objects.values_list("session", "fact_id")) == [("other", tea.id)]
    recall.search(alice, "tea", session="chat")
    assert len(traced(api, session="chat")) == 1

    recall.search(alice, "tea", session="last")
    remove_owner(alice.owner)
    recording.flush()
    assert not (Recall.objects.exists() or Delivery.objects.exists() or Session.objects.exists())


def test_traces_are_dropped_after_thirty_days(alice, api):
    write(alice, "Plays the cello.")
    for session, days in (("old", 31), ("new", 29)):
        recall.search(alice, "cello", session=session)
        recording.flush()
        for model in (Recall, Delivery):
            model.objects.filter(session=session).update(at=timezone.now() - timedelta(days=days))
    handlers.drop_old_traces()
    assert [trace["session"] for trace in traced(api)] == [Delivery.objects.get().session] == ["new"]


def test_traces_outlast_a_failure_of_the_database(alice, api, monkeypatch):
    def fail(traces):
        raise OperationalError

    contexts.build(alice, "cello", session="chat")
    with monkeypatch.context() as patch, pytest.raises(OperationalError):
        patch.setattr(recording, "_store_deliveries", fail)
        recording.flush()
    assert len(traced(api)) == 1


def test_a_turn_shows_three_facts_and_the_others_when_asked(alice, reviewer):
    given = remember(alice, *(f"Locker {number} holds a kite." for number in range(20)))
    recording.note(alice, Recall.Kind.CONTEXT, "chat", given)
    say(alice, ("user", "Kites?"), ("assistant", "Yes."))
    page = session_page(reviewer, alice)
    assert len(told(page)[2]) == 3 and '?turn=2#told-2">Show 17 more' in page.text
    assert told(session_page(reviewer, alice, turn=2)) == {2: [fact.text for fact in given]}
