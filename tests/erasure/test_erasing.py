import json
import subprocess

import pytest
from django.apps import apps
from django.conf import settings
from django.db import connection, models

from memoryhub.approvals import requests as approvals
from memoryhub.approvals.matching.rules import Call
from memoryhub.erasure import erasing, places, previewing, requests
from memoryhub.erasure.models import Receipt
from memoryhub.exchange.importing import import_path
from memoryhub.harness.providers.todos import Todos
from memoryhub.jobs.registry import RetryLater
from memoryhub.memory import facts, topics, transcripts
from memoryhub.memory.models import Change, Fact, Message
from memoryhub.memory.transcripts import NewMessage
from memoryhub.memory.write import NewFact, NewSource
from memoryhub.owners.models import Token
from tests.consolidation.test_hosted import unchanged
from tests.consolidation.test_review_loop import propose
from tests.erasure.support import REWORDING, SECRET, erase, erase_with_guesses, everything, previewed
from tests.support import DATA, Api, fresh, recalled, remember, run_jobs, write

# Compacting cannot run inside a transaction.
pytestmark = pytest.mark.django_db(transaction=True)


def test_every_text_column_is_listed_as_scrubbed_or_harmless():
    listed = {
        (place.model._meta.label, name)
        for place in (*places.PLACES, *places.CHAINED)
        for name in place.columns
    }
    listed |= {
        (label, name)
        for group in (places.CURRENT, places.DELETED, places.HARMLESS)
        for label, names in group.items()
        for name in names
    }

    def can_hold_text(field):
        # Short fields hold ids, digests and choices.
        long = isinstance(field, models.CharField) and (field.max_length or 999) > 64
        return long or isinstance(field, models.TextField | models.JSONField | models.BinaryField)

    ours = [model for model in apps.get_models() if model.__module__.startswith("memoryhub.")]
    found = {
        (model._meta.label, field.name)
        for model in ours
        for field in model._meta.fields
        if can_hold_text(field)
    }
    assert found - listed == set()
    assert all(apps.get_model(label)._meta.get_field(name) for label, name in listed)


def test_erasure_reaches_every_place_and_leaves_the_rest(alice, api, agent):
    written = api.call(
        "POST",
        "/facts",
        {"topic": "Has Quervain syndrome", "text": "User has Quervain pain."},
        {"Idempotency-Key": "k"},
    )
    fact = facts.edit(alice, written.json()["fact"]["id"], version=1, text=SECRET, reason=SECRET).fact
    other = write(alice, f"{SECRET} Also likes tea.", "Has Quervain syndrome").fact
    facts.edit(alice, other.id, version=1, text="Likes tea.")
    topics.edit(alice, fact.topic_id, summary=REWORDING)
    propose(api, ["Likes tea."])
    call = {"call_id": "c1", "name": "write_memory", "arguments": json.dumps({"memory": SECRET})}
    turns = [
        NewMessage(role="user", text="Hello. I have Quervain syndrome."),
        NewMessage(role="assistant", calls=[call]),
        NewMessage(role="user", text="Any tea?"),
    ]
    transcripts.append(agent, "s", turns)
    approvals.request(agent, Call("send_mail", {"to": "a@example.org", "body": [SECRET]}, "s"))
    facts.forget(alice, fact.id)
    assert write(agent, REWORDING, "Health").outcome == "held"

    receipt = erase_with_guesses(api, alice, fact)
    assert b"quervain" not in everything()
    assert (receipt["remaining"], receipt["counts"]["facts"], receipt["counts"]["messages"]) == (0, 2, 2)
    assert recalled(alice) == ["Likes tea."]
    assert [message.text for message in Message.objects.order_by("number")] == ["", "", "Any tea?"]
    assert Message.objects.get(number=2).calls[0]["call_id"] == "c1"
    assert [write(agent, text).outcome for text in (SECRET.upper(), REWORDING, f"Note: {SECRET}")] == [
        "refused",
        "refused",
        "held",
    ]
    assert api.call("POST", f"/facts/{fact.id}/restore").status_code == 409
    for change in Change.objects.filter(kind__in=["forget", "erase"]):
        assert api.call("POST", f"/changes/{change.id}/undo").status_code == 409


def test_a_reviewer_can_spare_a_rewording_but_not_the_wording(alice):
    fact, rewording, same = remember(alice, SECRET, REWORDING, SECRET.upper())
    requests.erase_fact(alice, fact.id, choice=requests.Choice(spare=[rewording.id, same.id]))
    run_jobs()
    assert (fresh(rewording).text, fresh(same).text) == (REWORDING, "")


def test_a_fact_that_one_erasure_spares_still_meets_the_other_tombstones(alice):
    home, illness, both = remember(
        alice, "Lives in Berlin.", "Has diabetes.", "Is based in Berlin and has diabetes."
    )
    facts.forget(alice, home.id)
    facts.forget(alice, illness.id)
    requests.erase_fact(alice, home.id, choice=requests.Choice(spare=[both.id]))
    run_jobs()
    assert (fresh(both).text, fresh(both).held_by, recalled(alice)) == (both.text, illness.id, [])


def test_importing_again_does_not_bring_erased_text_back(alice, api):
    import_path(DATA / "maf-store", actor=alice.actor)
    run_jobs()
    assert erase_with_guesses(api, alice, Fact.objects.get(text="Is vegetarian."))["counts"]["messages"] == 5
    import_path(DATA / "maf-store", actor=alice.actor)
    assert b"vegetarian" not in everything()


@pytest.mark.parametrize("with_facts", [False, True])
def test_erasing_a_session_blanks_it_and_takes_its_own_facts_on_request(alice, api, with_facts):
    transcripts.append(alice, "s", [NewMessage(role="user", text="My locker is by the zebra mural.")])
    transcripts.append(alice, "other", [NewMessage(role="user", text="Hello.")])
    write(alice, SECRET, session="s")
    write(alice, "Likes tea.", session="s")
    write(alice, "Likes tea.", session="other")
    api.post("/sessions/erase", {"session": "s", "with_facts": with_facts})
    run_jobs()
    assert b"zebra" not in everything()
    assert (recalled(alice), Message.objects.exclude(text="").count()) == (
        [SECRET] * (not with_facts) + ["Likes tea."],
        1,
    )


def test_erasing_an_owner_leaves_a_receipt_and_nothing_else(alice, bob, api):
    facts.forget(alice, write(alice, SECRET, session="s").fact.id)
    write(bob, "Likes tea.")
    wide = Api(None, "reviewer")
    assert wide.call("POST", "/owner/erase", {"confirm": "bob"}, owner="alice").status_code == 422
    job = wide.post("/owner/erase", {"confirm": "alice"}, owner="alice")
    run_jobs()
    assert wide.get(f"/jobs/{job['id']}", owner="alice")["result"]["counts"]["facts"] == 1
    assert wide.call("GET", f"/jobs/{job['id']}", owner="bob").status_code == 404
    stored = everything()
    assert b"quervain" not in stored and b"alice" not in stored and alice.owner.secret.encode() not in stored
    assert (recalled(bob), Receipt.objects.count(), Token.objects.count()) == (["Likes tea."], 1, 1)


def test_after_thousands_of_edits_no_byte_of_the_text_is_left_on_disk(alice, api):
    rows = remember(alice, *(f"Locker {number} holds a kite." for number in range(40)), SECRET)
    for step in range(60):
        committed = facts.edit_all(alice, rows, {"confidence": step / 60, "pinned": bool(step % 2)})
        rows = [result.fact for result in committed.edited.values()]

    def on_disk():
        # By another process: closing the file in this one would drop SQLite's locks.
        return subprocess.run(["grep", "-rqai", "quervain", settings.DATA_DIR]).returncode == 0

    assert on_disk() or connection.vendor != "sqlite"
    assert erase(api, rows[-1])["counts"]["fact versions"] == 62
    assert not on_disk()


def test_a_fact_about_someone_else_that_shares_the_words_stays(alice, api):
    fact, *others = remember(alice, "Is vegetarian.", "Her brother Tom is vegetarian.")
    erase(api, fact)
    assert recalled(alice) == [other.text for other in others]


def test_codes_and_rewordings_of_earlier_versions_go_too(alice, api):
    fact = write(alice, "User lives in Frobtown.").fact
    fact = facts.edit(
        alice, fact.id, version=1, text="The booking reference is K7Z991100.", reason="Now K7Z991100"
    ).fact
    said = ("I live in Frobtown these days.", "Checked in with K7Z991100.")
    transcripts.append(alice, "s", [NewMessage(role="user", text=text) for text in said])
    api.post("/rules", {"action": "*", "effect": "allow"})
    erase_with_guesses(api, alice, fact)
    again = api.post("/tools/write_memory", {"arguments": {"topic": "Papers", "memory": fact.text}})
    assert again["result"]["outcome"] == "refused"
    assert b"frobtown" not in everything() and b"k7z991100" not in everything()


def test_a_models_reply_about_a_fact_that_was_forgotten_meanwhile_is_not_stored(alice, api, hosted):
    fact, _ = remember(alice, "Has a pet named Grimbleshank.", "Lives in Oslo.")

    def reply(request):
        summary = "Lives in Oslo with Grimbleshank." if "Grimbleshank" in request.text else ""
        if summary:
            requests.erase_fact(alice, fact.id)
            connection.close()
        return {"facts": unchanged(request)["facts"][:1], "summary": summary}

    model = hosted(reply)
    job = api.post("/consolidations")
    run_jobs()
    assert (len(model.requests), api.get(f"/jobs/{job['id']}")["status"]) == (2, "done")
    assert b"grimbleshank" not in everything()


@pytest.mark.parametrize("edited", [False, True])
def test_a_fact_that_holds_the_erased_ones_code_is_listed_and_erased(alice, api, edited):
    fact, other = remember(alice, "Passport number is K7Z991100.", "Booked the Lisbon flight with K7Z991100.")
    if edited:
        fact = facts.edit(alice, fact.id, version=1, text="Has an Irish passport.").fact
    assert previewed(alice, fact)["facts"][other.id] == "contains its code"
    assert erase(api, fact)["remaining"] == 0
    assert b"k7z991100" not in everything()


def test_erasing_a_session_blanks_the_stored_replies_that_hold_its_text(alice, api, agent):
    transcripts.append(alice, "s", [NewMessage(role="user", text="Hello.")])
    approval = approvals.request(agent, Call("send_mail", {"body": "The zebra mural."}, "s"))
    writes = {
        f"/approvals/{approval.id}/decision": {"decision": "deny", "message": "No zebras."},
        "/files": {"session": "s", "path": "zebra.md", "content": ""},
        "/facts": {"topic": "Drinks", "text": "Likes tea.", "session": "other"},
    }

    def send():
        return [api.call("POST", path, body, {"Idempotency-Key": path}) for path, body in writes.items()]

    first = send()
    api.post("/sessions/erase", {"session": "s"})
    run_jobs()
    again = send()
    assert b"zebra" not in everything()
    assert [reply.status_code for reply in again] == [200] * 3 and again[2].json() == first[2].json()


def test_a_cut_preview_says_so_and_still_lists_the_guesses(alice, reviewer, monkeypatch):
    monkeypatch.setattr(previewing, "LISTED", 2)
    for text in ("Likes tea.", "Owns a kite.", SECRET):
        write(alice, text, session="s")
    write(alice, REWORDING, session="other")
    form = {"session": transcripts.session_named(alice, "s").id, "with_facts": "on"}
    url = reviewer.post(f"/owners/{alice.owner.id}/erasures/", form)["Location"]
    run_jobs()
    page = reviewer.get(url).text
    assert REWORDING in page and "1 more is not listed" in page


def test_the_page_erases_no_rewording_that_it_did_not_show(alice, reviewer):
    fact, shown = remember(alice, SECRET, REWORDING)
    url = reviewer.post(f"/owners/{alice.owner.id}/erasures/", {"fact": fact.id})["Location"]
    run_jobs()
    unseen, copy = remember(alice, "The user was diagnosed with Quervain syndrome.", f"{SECRET} It hurts.")
    reviewer.post(url, {"also": [shown.id]})
    run_jobs()
    assert [fresh(each).status for each in (shown, unseen)] == ["erased", "held"]
    assert fresh(copy).text == "It hurts."


@pytest.mark.parametrize("whole_session", [False, True])
def test_a_fact_that_is_spared_over_rest_is_recalled_and_keeps_its_evidence(alice, api, whole_session):
    fact = write(alice, SECRET, session="s").fact
    quote, earlier = "I suffer from Quervain syndrome.", "The user was diagnosed with Quervain syndrome."
    (new,) = facts.add(
        alice, [NewFact(topic="Notes", text=earlier, sources=[NewSource("other", quote=quote)])]
    )
    spared = facts.edit(alice, new.fact.id, version=1, text=REWORDING).fact
    path, body = "/sessions/erase", {"session": "s", "with_facts": True}
    if not whole_session:
        path, body = f"/facts/{fact.id}/erase", {}
    preview = api.post(f"{path}/preview", body)
    run_jobs()
    assert api.get(f"/jobs/{preview['id']}")["result"]["guesses"]["facts"] == [spared.id]
    api.post(path, body | {"spare": [spared.id]})
    run_jobs()
    assert (fresh(fact).status, recalled(alice)) == ("erased", [REWORDING])
    assert spared.versions.get(version=1).text == earlier and spared.sources.filter(quote=quote).exists()


def test_a_copy_written_meanwhile_goes_even_if_the_erasure_is_interrupted(alice, api, monkeypatch):
    fact = write(alice, "Passport number is K7Z991100.").fact
    history, erase_facts = erasing.Erasure.history, erasing.Erasure._erase_facts
    late = [NewMessage(role="user", text="Checked in with K7Z991100.")]

    def written_meanwhile(*arguments):
        if late:
            transcripts.append(alice, "s", [late.pop()])
        return history(*arguments)

    def interrupted(*arguments):
        erase_facts(*arguments)
        monkeypatch.undo()
        raise RetryLater

    monkeypatch.setattr(erasing.Erasure, "history", written_meanwhile)
    monkeypatch.setattr(erasing.Erasure, "_erase_facts", interrupted)
    assert erase(api, fact)["remaining"] == 0
    assert not late and b"k7z991100" not in everything()


def test_file_names_that_state_the_fact_leave_sources_and_import_reports(alice, api, tmp_path):
    (tmp_path / "MEMORY.md").write_text("")
    (tmp_path / "user-has-quervain-syndrome.md").write_text(f"- {SECRET}\n- Likes tea.\n\n<!-- check -->\n")
    (tmp_path / "hobbies.md").write_text("- Owns a kite.\n\n<!-- check -->\n")
    report = import_path(tmp_path, actor=alice.actor, owner="alice")
    erase(api, Fact.objects.get(text=SECRET))
    assert b"quervain" not in everything()
    assert [place.split("/")[-1] for place, *_ in report.owner_imports.get().skipped] == [
        "hobbies.md:3",
        "[erased]",
    ]


def test_a_provider_is_always_given_a_sieve(alice, monkeypatch):
    told = []
    monkeypatch.setattr(Todos, "erase", lambda self, what: told.append(what.sieve.catches(["Hello."])))
    (message,) = transcripts.append(alice, "s", [NewMessage(role="user", text="Hello.")])
    requests.erase_session(alice, message.session_id)
    run_jobs()
    requests.erase_owner(alice)
    run_jobs()
    assert told == [[False], [False]]


@pytest.mark.parametrize(
    ("secret", "other"),
    [
        ("Salary is 150000 a year.", "The car has done 150000 km."),
        ("Dentist on 2025-03-14 10:30.", "Call with Bob on 2025-03-14 10:00."),
        ("The lease ends 14-03-2025 12:00.", "The regatta starts 14-03-2025 12:15."),
    ],
)
def test_a_date_or_a_round_sum_ties_no_facts_together(alice, api, secret, other):
    fact, _ = remember(alice, secret, other)
    api.post(f"/facts/{fact.id}/erase")
    run_jobs()
    assert recalled(alice) == [other]
