"""With no word from the writer: the order, the label, the inbox and rules."""

import json
from datetime import UTC, datetime, timedelta

import pytest
from django.core.management import call_command
from django.utils import timezone

from memoryhub.approvals import rules
from memoryhub.consolidation import passes, proposing
from memoryhub.consolidation.models import Hunk, Proposal
from memoryhub.consolidation.snapshot import Rewrite, Snapshot
from memoryhub.erasure import requests as erasures
from memoryhub.jobs.models import Job, Worker
from memoryhub.meaning import updates
from memoryhub.meaning.models import Models
from memoryhub.memory import contexts, facts, recall
from memoryhub.memory.models import Change, ChangeKind, Fact, Pair
from memoryhub.memory.undoing import changes
from memoryhub.memory.write import Draft, NewFact, commit
from memoryhub.outdating import handlers
from memoryhub.outdating.handlers import queue_settling
from memoryhub.tools import gate
from tests.scripted_model import Reply
from tests.support import compare_facts, form_on, fresh, recalled, run_jobs, scope_of, toast, write

JANUARY, JUNE, AUGUST = (datetime(2024, month, 10, tzinfo=UTC) for month in (1, 6, 8))
LEEDS, PORTO, WHERE = "Lives in Leeds.", "Moved to Porto.", "Where does the user live?"


def dated(scope, earlier=LEEDS, later=PORTO, **more):
    old = write(scope, earlier, "Home", observed_at=JANUARY).fact
    new = write(scope, later, "News", observed_at=JUNE, **more).fact
    compare_facts()
    return old, new


def found(scope, question=WHERE, **options):
    return [(hit.fact.text, hit.fact.outdated_by) for hit in recall.search(scope, question, **options)]


def says(outdated):
    return lambda request: {"pairs": [{"pair": 1, "outdated": outdated}]}


def test_the_later_fact_leads_at_every_door_and_both_stay_active(alice, agent, agent_api):
    old, new = dated(alice)
    hits = agent_api.items("/search", q="Does the user live in Leeds?")
    assert [(hit["id"], hit["outdated_by"]) for hit in hits] == [(new.id, None), (old.id, new.id)]
    assert hits[0]["score"] >= hits[1]["score"]
    assert found(alice, "Leeds", limit=1) == [(PORTO, None)]
    for text in (
        contexts.build(agent, WHERE).text,
        gate.call(agent, "search_memory", {"query": WHERE}),
        gate.call(agent, "read_memory_topic", {"topic": "Home"}),
    ):
        assert text.index(PORTO) < text.index(f"probably outdated by {new.id}] {LEEDS}")
        assert text.count(LEEDS) == 1
    assert recalled(alice) == [LEEDS, PORTO]


@pytest.mark.parametrize(
    ("earlier", "later", "question"),
    [
        ("The server's SSH port is 22.", "SSH was moved to port 2222.", "What is the server's SSH port?"),
        ("Wohnt in Hamburg.", "Ist nach Wien gezogen.", "Wo wohnt der Nutzer?"),
        ("服务端口是8080。", "服务端口改成了9090。", "服务端口是多少？"),
        (
            "Works at Northwind as a data analyst.",
            "Started a new job at Contoso last week.",
            "Where does the user work?",
        ),
    ],
)
def test_updates_lead(alice, earlier, later, question):
    dated(alice, earlier, later)
    assert found(alice, question)[0][0] == later


@pytest.mark.parametrize(
    ("earlier", "later", "question"),
    [
        ("Aunt Vera lives in Graz.", "Cousin Ben moved to Linz.", "Where does Vera live?"),
        ("09:00-10:00: 14 tickets", "10:00-11:00: 3 tickets", "How many tickets came in from 09:00?"),
        ("Speaks French.", "Speaks Portuguese.", "Does the user speak French?"),
    ],
)
def test_look_alikes_keep_their_place_and_get_no_label(alice, earlier, later, question):
    dated(alice, earlier, later)
    assert found(alice, question)[0] == (earlier, None)


def test_berlin_lisbon_berlin_ends_in_berlin(alice):
    berlin, lisbon = dated(alice, "Lives in Berlin.", "Lives in Lisbon.")
    assert found(alice) == [(lisbon.text, None), (berlin.text, lisbon.id)]
    write(alice, berlin.text, "Home")
    assert found(alice) == [(berlin.text, None), (lisbon.text, berlin.id)]


def test_a_pinned_fact_brings_the_later_one_along(alice):
    old, new = dated(alice)
    facts.edit(alice, old.id, version=None, pinned=True)
    assert contexts.build(alice, "").fact_ids == [new.id, old.id]


@pytest.mark.parametrize(
    "more", [{"metadata": {"app": "other"}}, {"valid_to": timezone.now() + timedelta(days=9)}]
)
def test_other_metadata_or_a_passing_state_outdates_nothing(alice, more):
    dated(alice, **more)
    assert not Pair.objects.exists()


def test_an_undated_import_does_not_outdate_what_is_known(alice):
    write(alice, "Lives in Lisbon.", observed_at=JUNE)
    commit(Draft(alice, ChangeKind.IMPORT, new_facts=[NewFact(topic="Old notes", text="Lives in Berlin.")]))
    compare_facts()
    assert not Pair.objects.exists()


@pytest.mark.django_db(transaction=True)
def test_a_label_follows_rewording_forgetting_and_undo(alice, reviewer):
    _, new = dated(alice)
    assert (LEEDS, new.id) in found(alice)
    for act in (
        lambda: facts.edit(alice, new.id, version=None, text="Likes tea."),
        lambda: facts.forget(alice, new.id),
    ):
        act()
        assert (LEEDS, None) in found(alice)
        assert "Probably outdated</span>" not in reviewer.get("/").text
        changes.undo(alice, Change.objects.latest("number").id)
        assert (LEEDS, new.id) in found(alice)
    erasures.erase_fact(alice, new.id)
    run_jobs()
    assert found(alice) == [(LEEDS, None)]


def test_the_inbox_shows_the_pair_last_and_one_key_settles_it(alice, reviewer):
    old, new = dated(alice, session="chat")
    write(alice, "The password is hunter2!x")
    page = reviewer.get("/")
    assert [item.kind.name for item in page.context["page"].items] == ["held", "outdated"]
    assert all(words in page.text for words in ("Earlier: 10 Jan 2024", "Later: 10 Jun 2024", "chat"))
    form = form_on(page, "replace")
    assert "has replaced" in toast(form.send(reviewer, follow=True, do="replace"))
    assert (fresh(old).status, fresh(old).valid_to, fresh(old).replaced_by) == ("superseded", JUNE, new.id)
    changes.undo(alice, Change.objects.latest("number").id)
    assert "Probably outdated</span>" in reviewer.get("/").text


def test_a_decision_on_facts_that_have_changed_is_refused(alice, reviewer):
    dated(alice)
    form = form_on(reviewer.get("/"), "replace")
    write(alice, LEEDS, "Home", observed_at=AUGUST)
    assert form.send(reviewer, do="replace").status_code == 409
    assert recalled(alice) == [LEEDS, PORTO]


def test_the_later_fact_can_be_retired_instead(alice, reviewer):
    dated(alice)
    form_on(reviewer.get("/"), "replace").send(reviewer, do="keep_earlier")
    assert recalled(alice) == [LEEDS]


def test_both_are_true_is_remembered_until_someone_asks_again(alice, reviewer):
    old, new = write(alice, "Lives in Berlin.").fact, write(alice, "Lives in Lisbon.").fact
    compare_facts()
    assert (old.text, new.id) in found(alice)
    form_on(reviewer.get("/"), "both").send(reviewer, do="both")
    write(alice, new.text, observed_at=timezone.now())
    passes.request(alice)
    compare_facts()
    assert [label for _, label in found(alice)] == [None, None]
    assert (reviewer.get("/").context["page"].items, Proposal.objects.count()) == ([], 0)
    assert "Marked as true together with" in reviewer.get(f"/owners/{alice.owner.id}/facts/{old.id}").text
    reviewer.post(f"/owners/{alice.owner.id}/pairs/{Pair.objects.get().id}/reopen")
    assert (old.text, new.id) in found(alice)


def test_the_hosted_model_can_dismiss_a_guess(alice, hosted):
    model = hosted(says(False))
    dated(alice)
    (pair,) = json.loads(model.requests[0].last_text)["pairs"]
    assert pair["earlier"] == {"date": "2024-01-10", "text": LEEDS}
    assert (LEEDS, None) in found(alice)


def test_the_local_guess_stands_if_the_hosted_model_fails(alice, hosted):
    hosted([Reply(status=401)])
    rules.create(alice, action="memory.replace", effect="allow")
    _, new = dated(alice)
    assert found(alice) == [(PORTO, None), (LEEDS, new.id)]


def test_only_a_rule_that_names_the_action_settles_and_not_twice(alice, hosted):
    hosted(says(True))
    for pattern in ("*", "memory.*", "memory.rewrite"):
        rules.create(alice, action=pattern, effect="allow")
    old, _ = dated(alice)
    assert recalled(alice) == [LEEDS, PORTO]

    rule = rules.create(alice, action="memory.replace", effect="allow")
    queue_settling()
    run_jobs()
    change = Change.objects.latest("number")
    assert (recalled(alice), change.actor) == ([PORTO], f"rule:{rule.id}")

    changes.undo(alice, change.id)
    rules.create(alice, action="other", effect="allow")
    queue_settling()
    compare_facts()
    assert fresh(old).status == "active"


def test_no_rule_replaces_a_verified_fact(alice, hosted):
    hosted(says(True))
    rules.create(alice, action="memory.replace", effect="allow")
    facts.edit(alice, write(alice, LEEDS, "Home", observed_at=JANUARY).fact.id, version=None, verified=True)
    dated(alice)
    assert (recalled(alice), Pair.objects.get().verdict) == ([LEEDS, PORTO], "confirmed")


def test_facts_wait_for_the_models(alice, without_models):
    write(alice, LEEDS)
    compare_facts()
    assert Fact.objects.get().uncompared


@pytest.mark.django_db(transaction=True)
def test_a_pair_goes_with_its_owner_and_comes_back_with_an_export(alice, tmp_path):
    _, new = dated(alice)
    path = tmp_path / "alice.json"
    call_command("export", str(path), "--owner", "alice")
    erasures.erase_owner(alice)
    run_jobs()
    assert not Pair.objects.exists()
    call_command("import", str(path))
    assert found(scope_of("alice")) == [(PORTO, None), (LEEDS, new.id)]


def test_a_pair_that_a_proposal_asks_about_is_in_the_inbox_once(alice, api, reviewer):
    old, new = (
        write(alice, f"Is on the {plan} plan.", "Plan", observed_at=at).fact
        for plan, at in (("Starter", JANUARY), ("Pro", JUNE))
    )
    compare_facts()
    assert [item["kind"] for item in api.items("/inbox")] == ["outdated"]
    snapshot = Snapshot.of(alice, fresh(old.topic), None)
    conflict = proposing.hunk_of(snapshot, Rewrite([old, new], [new.text], Hunk.Kind.SUPERSEDE))
    proposal = proposing.store(snapshot, [conflict], author="local")
    assert [item["kind"] for item in api.items("/inbox")] == ["proposal"]
    assert "1 possible conflict" in api.get(f"/proposals/{proposal.id}")["headline"]
    assert "waits for review" in reviewer.get(f"/owners/{alice.owner.id}/topics/{old.topic_id}").text


def test_an_empty_inbox_says_when_proposals_are_on_their_way(alice, api, reviewer):
    Worker.objects.create(slots={"upkeep": 1}, seen_at=timezone.now())
    assert "on their way" not in reviewer.get("/").text
    api.post("/consolidations")
    assert "on their way" in reviewer.get("/").text


def test_comparing_waits_for_a_pause_in_the_writing(alice):
    write(alice, LEEDS)
    handlers.queue_comparing_after_a_pause()
    assert not Job.objects.exists()
    Fact.objects.update(recorded_at=JUNE)
    handlers.queue_comparing_after_a_pause()
    assert Job.objects.get().name == handlers.NAME


def test_the_entailment_model_is_spared_a_pair_that_it_could_hardly_make_an_update(models, monkeypatch):
    asked, entail = [], Models.entail
    monkeypatch.setattr(Models, "entail", lambda own, pairs: asked.extend(pairs) or entail(own, pairs))
    unrelated = ("Borrowed teapots from Osaka.", "Plays the cello.")
    texts = [LEEDS, PORTO, *unrelated]
    vectors = dict(zip(texts, models.embed(texts), strict=True))
    update, other = updates.outdating(models, [(LEEDS, PORTO), unrelated], vectors)
    assert update >= updates.LIKELY and other < updates.POSSIBLE
    assert len(asked) == 2 and all(PORTO in " ".join(pair) for pair in asked)
