"""Pages and messages say what happened, in plain words."""

import re
from datetime import UTC, datetime

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from memoryhub.approvals import requests, rules
from memoryhub.approvals.matching.rules import Call
from memoryhub.consolidation import by_rule, passes
from memoryhub.core import ids
from memoryhub.jobs.models import Job
from memoryhub.jobs.queue import enqueue
from memoryhub.memory import facts, transcripts, undoing
from memoryhub.memory.models import Change
from memoryhub.memory.transcripts import NewMessage
from memoryhub.owners.removal import remove_owner
from tests import world
from tests.harness.scripts import call
from tests.scripted_model import Reply, capable
from tests.support import form_on, fresh, remember, run_jobs, toast, write


@pytest.fixture
def home(alice):
    return f"/owners/{alice.owner.id}/"


def words_of(response):
    """What a person reads on a page."""
    return " ".join(re.sub(r"<[^>]*>", " ", response.text).split())


def act(client, home, action, *chosen):
    names = [f"{fact.id}.{fresh(fact).version}" for fact in chosen]
    return toast(client.post(f"{home}facts/act", {"do": action, "fact": names}, follow=True))


def test_an_emptied_later_page_does_not_say_that_nothing_is_left(alice, reviewer, home, monkeypatch):
    monkeypatch.setattr("memoryhub.web.inbox.items.PAGE", 2)
    monkeypatch.setattr("memoryhub.web.views.facts.ROWS", 2)
    three = remember(alice, "Likes tea.", "Has a cat.", "Owns a canoe.")
    facts.edit_all(alice, three, {"status": "held"})
    inbox, listing = (reviewer.get(url).context["page"].next for url in ("/", f"{home}facts/"))
    facts.forget(alice, three[-1].id)
    assert "Likes tea." in reviewer.get("/", {"cursor": inbox}, follow=True).text
    assert "The earlier pages may have more" in reviewer.get(f"{home}facts/", {"cursor": listing}).text


def test_keeping_both_facts_of_a_conflict_is_called_so(alice, reviewer):
    remember(alice, "Noor is on the Starter plan.", "Noor is on the Pro plan.")
    passes.request(alice)
    run_jobs()
    assert (
        toast(form_on(reviewer.get("/"), "reject").send(reviewer, do="reject", follow=True)) == "Kept both."
    )


def test_a_rule_asks_only_while_it_is_in_force(alice, agent, reviewer):
    rule = rules.create(alice, action="Bash", effect="ask")
    requests.request(agent, Call("Bash", {"command": "ls"}))
    assert "A rule asks" in reviewer.get("/").text
    rules.revoke(alice, rule.id)
    assert "A rule asks" not in reviewer.get("/").text


def test_a_write_that_plan_mode_would_refuse_is_not_called_allowed(bench, reviewer, home):
    run = bench.run(call("file_access_write", file_name="a.md", content="A"), mode="execute")
    form = form_on(reviewer.get("/"), "allow")
    reviewer.post(f"{home}runs/{run['id']}", {"mode": "plan"})
    answer = form.send(reviewer, decision="allow")
    assert answer.status_code == 409 and "Withdrawn." in answer.text


def test_a_failed_pass_says_how_much_was_done_and_every_page_tells_of_the_outage(alice, admin, hosted):
    for title in "ABCDE":
        remember(alice, "Likes tea.", "Has a cat.", topic=title)
    hosted(lambda request: Reply(status=401))
    job = passes.request(alice)
    run_jobs()
    assert fresh(job).error.startswith("0 of 5 topics done")
    assert all("did not accept the API key" in admin.get(url).text for url in ("/", "/owners/", "/status"))
    hosted(capable)
    admin.post("/models")
    assert "API key" not in admin.get("/").text


def test_a_message_counts_only_what_changed(alice, reviewer, home):
    tea, cat = remember(alice, "Likes tea.", "Has a cat.")
    assert [act(reviewer, home, "verify", *chosen) for chosen in ([tea], [tea, cat], [tea, cat])] == [
        "Verified.",
        "Verified: 1 of 2 facts.",
        "Nothing was changed, since it is so already.",
    ]
    act(reviewer, home, "dispute", tea)
    assert act(reviewer, home, "activate", tea) == "No longer disputed."


def test_true_on_covers_a_facts_first_and_last_day(alice, reviewer, home):
    fact = write(alice, "Lives in Leeds.").fact
    typed = {"text": fact.text, "topic": "Notes", "valid_from": "2026-05-01", "valid_to": "2026-05-03"}
    reviewer.post(f"{home}facts/{fact.id}/edit", typed | {"version": 1})
    # This one ends as 4 May begins, so its last day is the same.
    bounds = {
        "valid_from": datetime(2026, 5, 1, 15, tzinfo=UTC),
        "valid_to": datetime(2026, 5, 4, tzinfo=UTC),
    }
    other = write(alice, "Rents a bike.", **bounds).fact
    days = ["2026-04-30", "2026-05-01", "2026-05-03", "2026-05-04"]
    pages = [reviewer.get(f"{home}facts/", {"valid_at": day}).context["page"] for day in days]
    assert [len(page.items) for page in pages] == [0, 2, 2, 0]
    assert "true until 3 May 2026" in reviewer.get(f"{home}facts/{other.id}").text


def test_believed_on_takes_a_time_of_day(alice, viewer, home):
    fact = write(alice, "Lives in Leeds.").fact
    facts.edit(alice, fact.id, version=1, text="Lives in York.")
    for number, hour in ((1, "08"), (2, "14")):
        Change.objects.filter(number=number).update(at=f"2026-05-01T{hour}:00:30Z")
    for time, texts in (("07:59", []), ("08:00", ["Lives in Leeds."]), ("", ["Lives in York."])):
        page = viewer.get(f"{home}facts/", {"as_of": "2026-05-01", "as_of_time": time}).context["page"]
        assert [row.fact.text for row in page.items] == texts


def test_pages_name_a_rule_and_show_no_id(alice, reviewer, home):
    for action in ("memory.merge", "memory.rewrite"):
        rules.create(alice, action=action, effect="allow")
    proposal_id = world.harmless_proposal(alice, {})["proposal_id"]
    by_rule.apply_rules(alice, proposal_id)
    for url in (f"{home}proposals/{proposal_id}", "/activity"):
        words = words_of(reviewer.get(url))
        assert "that lose nothing”" in words and not ids.PATTERN.search(words)


def test_an_undo_is_not_run_together_with_its_own_number(alice, reviewer):
    write(alice, "Likes tea.")
    undoing.undo(alice, Change.objects.get().id)
    assert "Undid change 1 by reviewer · alice · just now · change 2" in words_of(reviewer.get("/activity"))


def test_a_jobs_result_is_shown_in_words(alice, reviewer, home):
    job = enqueue(alice, "extraction.extract", {"session": "s"})
    Job.objects.filter(pk=job.pk).update(status="done", result={"stored": 2, "held": 1})
    words = words_of(reviewer.get(f"{home}jobs/{job.id}"))
    assert "Facts stored 2" in words and "Facts held for review 1" in words and "{" not in words


def test_an_erased_owners_rows_are_counted_under_plain_names(alice):
    world.populate(alice)
    names = " ".join(remove_owner(alice.owner))
    assert "import records" in names and "rule versions" in names
    assert not re.search("rulebook|appended|tally|census|share", names)


def test_a_forms_errors_use_its_own_words(alice, reviewer, home):
    fact = write(alice, "Lives in Leeds.").fact
    typed = {
        "version": 1,
        "text": "A.",
        "topic": "Notes",
        "valid_from": "2026-05-03",
        "valid_to": "2026-05-01",
    }
    assert "“True until” must not be before" in reviewer.post(f"{home}facts/{fact.id}/edit", typed).text
    answers = [reviewer.post(f"{home}files/", {"file": SimpleUploadedFile("a.txt", b"A")}) for _ in range(2)]
    assert "Tick “Overwrite a file of that name”" in answers[1].text


def test_a_message_that_is_cut_short_links_to_all_of_it(alice, viewer, home):
    (message,) = transcripts.append(alice, "s", [NewMessage(role="tool", text="<b>" + "word " * 2000)])
    link = re.search(r'href="([^"]*\?whole)"', viewer.get(f"{home}sessions/{message.session_id}").text)[1]
    whole = viewer.get(link)
    assert whole.text == message.text and whole["Content-Type"].startswith("text/plain")
