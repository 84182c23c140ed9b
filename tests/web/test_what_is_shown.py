"""A page shows what is stored, and the server checks a decision against what the page showed."""

import html
import re

import pytest

from memoryhub.approvals import requests
from memoryhub.approvals.matching.rules import Call
from memoryhub.consolidation import deciding, proposing
from memoryhub.harness.files.store import Folder
from memoryhub.memory import facts, topics
from memoryhub.memory.models import Topic
from memoryhub.web.markdown import rendered
from memoryhub.web.verbatim import exact
from tests import world
from tests.harness.scripts import call, results
from tests.support import Forms, form_on, fresh, recalled, remember, toast, write
from tests.sweep import filled
from tests.web.test_guards import CASES

CODE = "Edit __init__.py, then  5*3*2 in src/*/gen/*.ts.\n# See [it](here) & `this`\n    1. \\*done*"


@pytest.fixture
def home(alice):
    return f"/owners/{alice.owner.id}/"


def diff_of(response):
    lines = re.findall(r'class="line (old|new)">.*?class="words"[^>]*>(.*?)</p>', response.text)
    return [f"{side} {text}" for side, text in lines]


def test_a_fact_reads_character_for_character_on_every_page_that_shows_it(alice, reviewer, visit, home):
    fact = write(alice, CODE, session="s").fact
    proposal = proposing.from_outside(alice, topic_id=fact.topic_id, version=1, facts=[])
    topic = f"{home}topics/{fact.topic_id}"
    paths = ["/", "/search?q=edit", "/activity", topic, f"{topic}/history", f"{home}facts/{fact.id}"]
    for path in [*paths, f"{home}proposals/{proposal.id}"]:
        assert CODE in visit(reviewer, path).locator("#main").inner_text(), path
    assert CODE in visit(reviewer, f"{home}recall?q=edit").locator("[data-item]").inner_text()
    facts.edit(alice, fact.id, version=None, status="held")
    assert CODE in visit(reviewer, "/?kind=held").locator("#main").inner_text()
    facts.forget(alice, fact.id)
    assert CODE in visit(reviewer, f"{home}tombstones").locator("#main").inner_text()


@pytest.mark.parametrize(
    ("text", "codes"),
    [
        ("pay\u200bpal \u202egnp.exe", ["200B", "202E"]),
        ("Hi\U000e0041\U000e0042", ["E0041", "E0042"]),
        ("Hi\u200c\u200d\u200c", ["200C", "200D", "200C"]),
        ("👩\u200d⚕\ufe0f می\u200cخواهم <b>\tand\n", []),
    ],
)
def test_characters_that_would_not_show_are_pointed_out_and_kept(text, codes):
    assert re.findall(r"U\+(\w+)", exact(text)) == codes
    assert html.unescape(re.sub("<.*?>", "", exact(text))) == text


def test_prose_has_headings_below_those_of_the_page():
    assert rendered("# Plan\n### Steps\nGo.") == "<h3>Plan</h3><h4>Steps</h4><p>Go.</p>\n"
    assert rendered("## Plan") == "<h3>Plan</h3>"


def test_a_question_is_answered_from_its_own_page_and_never_just_allowed(bench, reviewer, home):
    run = bench.run(call("ask_user", questions=[{"question": "Which?", "options": ["North", "South"]}]))
    url = f"{home}rules/calls/{run['approval_id']}"
    assert reviewer.post(url, {"decision": "allow"}).status_code == 422
    page = form_on(reviewer.get(url), "choice0").send(reviewer, choice0="South", follow=True)
    assert toast(page) == "Answered." and bench.settled(run)["status"] == "done"
    assert "South" in results(bench.last)[0]


def test_a_hunk_that_rewords_a_verified_fact_warns_and_starts_rejected(alice, reviewer, home):
    fact = write(alice, "Has a cat called Mochi.").fact
    facts.edit(alice, fact.id, version=1, verified=True)
    proposal = proposing.from_outside(
        alice, topic_id=fact.topic_id, version=2, facts=["Has a cat named Mochi."]
    )
    hunk = proposal.hunks.get()
    page = reviewer.get(f"{home}proposals/{proposal.id}")
    assert not hunk.risky and form_on(page, "comment").fields[f"choice-{hunk.id}"] == "reject"
    assert "the verification goes with it" in page.text and "data-unflagged" not in page.text
    assert "1 verified fact at stake" in reviewer.get("/").text


def test_an_overwrite_shows_the_file_and_a_diff_and_is_refused_once_the_file_has_changed(
    bench, alice, reviewer, home
):
    Folder(alice).write("plan.md", "One\nTwo\n", overwrite=False)
    writing = call("file_access_write", file_name="plan.md", content="One\nThree\n", overwrite=True)
    run = bench.run(writing, mode="execute")
    pages = [
        reviewer.get(url)
        for url in ("/", f"{home}runs/{run['id']}", f"{home}rules/calls/{run['approval_id']}")
    ]
    for page in pages:
        assert "Overwrites" in page.text and diff_of(page) == ["old Two", "new Three"]
    Folder(alice).write("plan.md", "Much else\n" * 300, overwrite=True)
    assert [form_on(page, "allow").send(reviewer, decision="allow").status_code for page in pages] == [
        409
    ] * 3
    assert "Read it all" in reviewer.get("/").text and 'value="allow"' not in reviewer.get("/").text


@pytest.mark.parametrize(
    ("tool", "arguments", "lines"),
    [
        ("replace", {"old_string": "Two", "new_string": "2"}, ["old Two", "new 2"]),
        ("replace_lines", {"edits": [{"line_number": 1, "new_line": "1\n"}]}, ["old One", "new 1"]),
        ("delete", {}, ["old One", "old Two"]),
        ("replace", {"old_string": "Six", "new_string": "6"}, []),
    ],
)
def test_every_change_to_a_shared_file_shows_its_diff(bench, alice, reviewer, tool, arguments, lines):
    Folder(alice).write("plan.md", "One\nTwo\n", overwrite=False)
    bench.run(call(f"file_access_{tool}", file_name="plan.md", **arguments), mode="execute")
    page = reviewer.get("/")
    assert diff_of(page) == lines and ("The call would fail" in page.text) == (not lines)


def test_a_transcript_shows_an_edited_call_as_it_ran(bench, reviewer, home):
    run = bench.run(call("file_access_write", file_name="old.md", content="A"), mode="execute")
    bench.decide(run, arguments={"file_name": "new.md", "content": "A"})
    page = reviewer.get(f"{home}runs/{run['id']}")
    summary = re.search(r"<summary><span class=\"action\">.*?</summary>", page.text)[0]
    assert "new.md" in summary and "Edited" in summary and "old.md" not in summary
    session = reviewer.get(f"{home}sessions/{page.context['hosted'].session_id}").text
    assert re.search(r"A person edited this call.*?new\.md", session, re.S)


def test_an_allow_is_refused_once_the_fact_that_it_would_forget_has_changed(alice, agent_api, reviewer):
    fact = write(alice, "Plays the cello.").fact
    facts.edit(alice, fact.id, version=1, verified=True)
    agent_api.post("/tools/forget_memory", {"arguments": {"fact_id": fact.id}})
    form = form_on(reviewer.get("/"), "allow")
    facts.edit(alice, fact.id, version=None, text="Is allergic to penicillin.")
    assert [form.send(reviewer, decision=each).status_code for each in ("allow", "deny")] == [409, 302]


def test_a_proposal_is_decided_only_as_it_was_shown(alice, reviewer, home):
    fact, *_ = remember(alice, "Has a cat.", "Has a cat called Mochi.", "Allergic to nuts.")
    proposal = proposing.from_outside(
        alice, topic_id=fact.topic_id, version=1, facts=["Has a cat called Mochi."]
    )
    inbox, page = reviewer.get("/"), reviewer.get(f"{home}proposals/{proposal.id}")
    deciding.accept_unflagged(alice, proposal.id)
    assert form_on(inbox, "reject").send(reviewer, do="reject").status_code == 409
    assert "have changed since the page was loaded" in form_on(page, "comment").send(reviewer).text
    shown = re.search(r'name="proposal" value="(.*?)"', inbox.text)[1]
    answer = reviewer.post("/accept", {"proposal": shown}, follow=True)
    assert toast(answer) == "Nothing was accepted. Skipped 1 proposal that had changed or been decided."
    assert fresh(proposal).status == "open"


def test_a_stale_topic_form_says_who_changed_what_but_new_facts_do_not_stop_it(alice, admin, reviewer, home):
    topic_id = write(alice, "Likes tea.").fact.topic_id
    write(alice, "Owns a canoe.", "Boats")
    page = reviewer.get(f"{home}topics/{topic_id}")
    write(alice, "Has a cat.")
    assert form_on(page, "into").send(reviewer, do="merge", into="Boats").status_code == 409
    assert form_on(page, "title").send(admin, do="edit", summary="Habits.").status_code == 302
    refused = form_on(page, "title").send(reviewer, do="edit", title="Drinks")
    assert refused.status_code == 409 and "changed a summary, by admin" in refused.text
    assert Topic.objects.get(pk=topic_id).summary == "Habits."


def test_a_facts_editor_outlasts_a_verification_but_not_another_edit(alice, reviewer, home):
    fact = write(alice, "Likes tea.").fact
    form = form_on(reviewer.get(f"{home}facts/{fact.id}/edit"), "text")
    facts.edit(alice, fact.id, version=1, verified=True)
    assert form.send(reviewer, text="Likes green tea.").status_code == 302
    assert "edited, by reviewer" in form.send(reviewer, text="Likes black tea.").text


def test_a_fact_is_added_to_the_topic_on_screen_although_that_was_renamed(alice, reviewer, home):
    topic_id = write(alice, "Likes tea.").fact.topic_id
    form = form_on(reviewer.get(f"{home}topics/{topic_id}"), "text")
    topics.edit(alice, topic_id, title="Habits")
    form.send(reviewer, text="Has a cat.")
    assert Topic.objects.count() == 1 and len(recalled(alice)) == 2


def test_a_file_is_not_deleted_from_a_page_that_showed_an_earlier_version(alice, reviewer, home):
    file = Folder(alice).write("plan.md", "One", overwrite=False)
    form = form_on(reviewer.get(f"{home}files/{file.id}"), "delete")
    Folder(alice).write("plan.md", "Two", overwrite=True)
    assert form.send(reviewer, delete="1").status_code == 409


def test_every_form_that_shows_stored_values_for_editing_sends_a_version(alice, admin, viewer):
    ids = world.populate(alice) | {"name": "assistant"}
    editing = []
    for route in {case.route for case in CASES if case.method == "GET" and not case.route.endswith("/new")}:
        response = admin.get(filled(route, ids))
        if response.get("Content-Type", "").startswith("text/html"):
            editing += [(route, form) for form in Forms(response).found if form.is_prefilled]
    # The forms that invite or add a member show no stored value. They only suggest a role.
    editing = [
        (route, form)
        for route, form in editing
        if "invite" not in form.words and form.fields.get("username") != ""
    ]
    assert len(editing) >= 6
    assert [route for route, form in editing if "version" not in form.fields] == []


def test_updates_tell_nothing_of_another_owners_items(alice, agent, outsider):
    request = requests.request(agent, Call("Bash", {"command": "ls"}))
    key = f"approval-{request.id}"
    answer = outsider.get("/updates", {"shown": [f"{key}:0", "approval-none:0", "nonsense"]}).json()
    assert answer["rows"] == {} and answer["notes"][key] == answer["notes"]["approval-none"]


def test_items_of_later_pages_are_no_arrivals_and_one_pushed_off_the_page_still_waits(
    alice, agent, reviewer, monkeypatch
):
    monkeypatch.setattr("memoryhub.web.inbox.items.PAGE", 2)
    three = remember(alice, "Likes tea.", "Has a cat.", "Owns a canoe.")
    facts.edit_all(alice, three, {"status": "held"})
    page = reviewer.get("/").context["page"]
    query = {"until": page.next, "shown": [f"{item.key}:{item.version}" for item in page.items]}
    arrival = requests.request(agent, Call("Bash", {"command": "ls"}))
    answer = reviewer.get("/updates", query).json()
    assert (list(answer["rows"]), answer["notes"]) == ([f"approval-{arrival.id}"], {})
    facts.edit_all(alice, [fresh(fact) for fact in three[:2]], {"status": "active"})
    assert list(reviewer.get("/updates", query).json()["rows"]) == [f"approval-{arrival.id}"]
