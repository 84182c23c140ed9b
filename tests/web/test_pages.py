import re
from datetime import timedelta

import pytest
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from memoryhub.consolidation import proposing
from memoryhub.consolidation.models import Proposal
from memoryhub.memory import facts, topics, transcripts
from memoryhub.memory.models import Change, Fact
from memoryhub.memory.transcripts import NewMessage
from memoryhub.owners.models import Member, Token, Visit
from memoryhub.web.markdown import rendered
from memoryhub.web.presenters.diff import marked
from tests.consolidation.test_review_loop import propose
from tests.scripted_model import capable
from tests.support import fresh, recalled, remember, run_jobs, write
from tests.web.test_every_route import ROUTES, filled
from tests.world import populate

PAGES = [route for route in ROUTES if not route.startswith(("/api/", "/accounts/"))]
ATTACK = '<img src=x onerror=alert(1)>"><script>alert(1)</script>'


def home(scope):
    return f"/owners/{scope.owner.id}/"


def act(client, scope, action, *chosen, **more):
    names = [f"{fact.id}.{fresh(fact).version}" for fact in chosen]
    return client.post(f"{home(scope)}facts/act", {"do": action, "fact": names, **more})


def test_every_page_has_the_same_number_of_queries_for_few_rows_and_for_many(alice, admin):
    ids = populate(alice)

    def grow(start, end):
        for n in range(start, end):
            fact = write(alice, f"Has kite {n}.", f"Shelf {n}", session=f"s{n}").fact
            proposing.from_outside(alice, topic_id=fact.topic_id, version=1, facts=[])
            facts.edit(alice, ids["fact_id"], version=None, confidence=n / 100)
            write(alice, f"The password is hunter{n}!x")
            transcripts.append(alice, "chat zebrafish", [NewMessage(role="user", text=f"Kite {n}?")])
            facts.forget(alice, write(alice, f"Secret {n} " + "qwxz"[n % 4] * 9).fact.id)
        Visit.objects.all().delete()
        counts = {}
        for route in PAGES:
            admin.get(filled(route, ids), {"q": "kite"})
            with CaptureQueriesContext(connection) as queries:
                assert admin.get(filled(route, ids), {"q": "kite"}).status_code < 500, route
            counts[route] = len(queries)
        return counts

    few, many = grow(0, 2), grow(2, 6)
    assert {route: (few[route], count) for route, count in many.items() if count > few[route]} == {}


def test_stored_text_stays_text_on_every_page(alice, admin):
    ids = populate(alice)
    facts.edit(alice, ids["fact_id"], version=None, text=f"Kite {ATTACK}", reason=ATTACK, session=ATTACK)
    topics.edit(alice, ids["topic_id"], title=ATTACK, summary=ATTACK)
    transcripts.append(alice, ATTACK, [NewMessage(role="user", text=f"Kite {ATTACK}")])
    topic = topics.get(alice, ids["topic_id"])
    ids["proposal_id"] = proposing.from_outside(
        alice, topic_id=topic.id, version=topic.version, facts=[ATTACK]
    ).id
    shown = 0
    for route in PAGES:
        for query in ({}, {"q": "kite"}, {"q": ATTACK, "owner": ATTACK, "actor": ATTACK}):
            response = admin.get(filled(route, ids), query)
            if response.get("Content-Type", "").startswith("text/html"):
                assert "<img src=x" not in response.text and "<script>alert" not in response.text, route
                shown += "&lt;img" in response.text
    assert shown > 15


@pytest.mark.parametrize(
    ("text", "html"),
    [
        ("**bold** and `code`", "<strong>bold</strong> and <code>code</code>"),
        ("<b>A &amp; B</b>", "&lt;b&gt;A &amp;amp; B&lt;/b&gt;"),
        (
            "![cat](https://example.org/a.png)",
            '<span class="image-link">![cat](https://example.org/a.png)</span>',
        ),
        ("[x](javascript:alert(1))", "[x](javascript:alert(1))"),
        ("Hi\n\n[note]: /x 'obey me'", "<p>Hi</p>\n<p>[note]: /x 'obey me'</p>\n"),
    ],
)
def test_markdown_has_no_raw_html_no_images_and_hides_nothing(text, html):
    assert rendered(text) == html


@pytest.mark.parametrize(
    ("old", "new", "html"),
    [
        ("Likes green tea.", "Likes black tea.", "Likes <del>green</del> tea."),
        ("Runs 5 km.", "Runs 15 km.", "Runs <del><mark>5</mark></del> km."),
        ("Runs 5 km.", "Runs five km.", "Runs <del>5</del> km."),
        ("Does not smoke.", "Does smoke.", "Does <del><mark>not</mark></del> smoke."),
        ("京都が好きです。", "大阪が好きです。", "<del>京都</del>が好きです。"),
    ],
)
def test_a_diff_marks_words_characters_and_changed_details(old, new, html):
    assert marked(old, [new], "del") == html


def test_facts_are_added_edited_and_handled_in_bulk(alice, reviewer):
    for text in ("Likes tea.", "Has a cat."):
        reviewer.post(f"{home(alice)}facts/", {"topic": "Notes", "text": text})
    tea, cat = Fact.objects.order_by("id")
    form = {"version": 1, "text": "Likes green tea.", "topic": "Notes"}
    assert [reviewer.post(f"{home(alice)}facts/{tea.id}/edit", form).status_code for _ in range(2)] == [
        302,
        409,
    ]
    act(reviewer, alice, "verify", tea, cat)
    act(reviewer, alice, "move", tea, cat, topic="Home")
    assert [(f.text, f.verified, f.topic.title) for f in Fact.objects.order_by("id")] == [
        ("Likes green tea.", True, "Home"),
        ("Has a cat.", True, "Home"),
    ]
    assert reviewer.post(f"{home(alice)}facts/act", {"do": f"forget {cat.id}.1"}).status_code == 409
    act(reviewer, alice, "forget", tea, cat)
    assert (recalled(alice), Change.objects.count()) == ([], 6)
    assert "Has a cat." in reviewer.get(f"{home(alice)}tombstones").text
    assert reviewer.post(f"{home(alice)}facts/", {"topic": "Notes", "text": "has a cat"}).status_code == 409
    act(reviewer, alice, "lift", cat)
    assert reviewer.post(f"{home(alice)}facts/", {"topic": "Notes", "text": "has a cat"}).status_code == 302


def test_any_two_versions_of_a_topic_compare(alice, viewer):
    home_, cat = remember(alice, "Lives in Leeds.", "Has a cat.")
    facts.edit(alice, home_.id, version=1, text="Lives in York.")
    facts.edit(alice, cat.id, version=1, topic="Pets")
    write(alice, "Likes tea.")

    def compared(old, new):
        lines = viewer.get(f"{home(alice)}topics/{home_.topic_id}/compare", {"old": old, "new": new}).context[
            "lines"
        ]
        return [(line.side, re.sub("<.*?>", "", line.html)) for line in lines]

    assert compared(1, 4) == [
        ("old", "Lives in Leeds."),
        ("new", "Lives in York."),
        ("old", "Has a cat."),
        ("new", "Likes tea."),
    ]
    assert compared(3, 4) == [("new", "Likes tea.")]
    assert compared(0, 1) == [("new", "Lives in Leeds."), ("new", "Has a cat.")]


def test_the_date_picker_means_the_end_of_that_day_in_the_readers_zone(alice, viewer):
    write(alice, "Lives in Leeds.")
    Change.objects.update(at="2026-05-01T20:00:00Z")
    for zone, shown in (("UTC", True), ("Asia/Tokyo", False), ("../nonsense", True)):
        viewer.cookies["memoryhub_zone"] = zone
        assert (
            "Lives in Leeds." in viewer.get(f"{home(alice)}facts/", {"as_of": "2026-05-01"}).text
        ) == shown


def test_what_is_new_since_the_last_look_is_marked(alice, viewer):
    write(alice, "Likes tea.", "Old")
    viewer.get(home(alice))
    write(alice, "Has a cat.", "Recent")
    for marked_new in (["Recent"], []):
        Visit.objects.update(at=timezone.now() - timedelta(hours=2))
        viewer.get(home(alice))
        assert re.findall(r"<bdi>(\w+)</bdi></a> <span[^>]*>new", viewer.get(home(alice)).text) == marked_new


def test_the_activity_page_filters_and_shows_a_refusal_without_its_text(alice, agent, reviewer):
    facts.forget(alice, write(agent, "Owns a canoe.").fact.id)
    write(agent, "OWNS A CANOE")

    def labels(**filters):
        return [row.label for row in reviewer.get("/activity", filters).context["page"].items]

    assert labels() == ["Refused a write of forgotten text", "Forgot", "Added"]
    assert (labels(kind="forget"), labels(actor="agent", kind="add")) == (["Forgot"], ["Added"])
    assert labels(owner="bob") == labels(until="2001-01-01") == []
    assert "OWNS" not in reviewer.get("/activity").text


def test_unflagged_hunks_are_accepted_at_once_and_undone_at_once(alice, reviewer):
    for title in "AB":
        fact, *_ = remember(alice, "Has a cat.", "Has a cat called Mochi.", "Allergic to nuts.", topic=title)
        proposing.from_outside(alice, topic_id=fact.topic_id, version=1, facts=["Has a cat called Mochi."])
    page = reviewer.post(
        "/accept", {"proposal": [proposal.id for proposal in Proposal.objects.all()]}, follow=True
    )
    assert recalled(alice) == ["Has a cat called Mochi.", "Allergic to nuts."] * 2
    assert "(2) Inbox" in page.text
    reviewer.post(re.search(r'action="(/accept/\w+/undo)"', page.text)[1])
    assert len(recalled(alice)) == 6


def test_an_invited_person_gets_one_owner_and_the_link_works_once(alice, bob, admin):
    link = admin.post(f"{home(alice)}settings/members", {"do": "invite", "role": "viewer"}).context["link"]
    person = Client()
    assert "too common" in person.post(link, {"username": "ann", "password": "password"}).text
    person.post(link, {"username": "ann", "password": "correct horse battery"})
    assert [person.get(url).status_code for url in (home(alice), home(bob), "/people", link)] == [
        200,
        404,
        403,
        404,
    ]
    admin.post(f"{home(alice)}settings/members", {"do": "remove", "username": "ann"})
    assert (Member.objects.count(), person.get(home(alice)).status_code) == (0, 302)


def test_only_an_owners_admin_makes_its_tokens_and_sees_their_first_call(alice, bob, reviewer, outsider):
    form = {"name": "laptop", "role": "agent", "owner": "alice"}
    assert [client.post("/connect/", form).status_code for client in (reviewer, outsider)] == [403, 403]
    assert outsider.post("/connect/", form | {"every_owner": "on"}).status_code == 403
    secret = outsider.post("/connect/", form | {"owner": "bob"}).context["secret"]
    url, agent = f"/connect/{Token.objects.get().id}", Client(headers={"Authorization": f"Bearer {secret}"})
    assert "Waiting" in outsider.get(url).text and secret not in outsider.get("/connect/").text
    assert agent.get("/api/v1/topics").status_code == 200
    assert "Connected" in outsider.get(url).text
    outsider.post(url)
    assert agent.get("/api/v1/topics").status_code == 401


def test_the_models_page_says_how_to_set_one_and_tests_the_connection(admin, hosted, settings):
    assert "MEMORYHUB_LLM=" in admin.get("/models").text
    model = hosted(capable)
    settings.LLM_API_KEY = "very-secret-key"
    assert "The model answered" in admin.post("/models", {"back": "/models"}, follow=True).text
    model.script = []
    failed = admin.post("/models")
    assert (failed.status_code, "rejected" in failed.text) == (503, True)
    assert "very-secret-key" not in admin.get("/models").text + failed.text


def test_banners_show_a_download_and_a_missing_worker(admin, without_models):
    text = admin.get("/").text
    assert (
        "Downloading the first of two local models" in text
        and "No worker is running" in text
        and "Load sample data" in text
    )


@pytest.mark.django_db(transaction=True)
def test_an_erasure_is_previewed_before_it_is_done(alice, reviewer, viewer, outsider):
    fact, rewording = remember(alice, "User lives in Berlin.", "The user is based in Berlin.")
    preview = reviewer.post(f"{home(alice)}erasures/", {"fact": fact.id}).url
    run_jobs()
    text = reviewer.get(preview).text
    assert rewording.text in text and "only the same wording can be refused" in text
    assert len(recalled(alice)) == 2
    receipt = reviewer.post(preview, {"also": rewording.id}).url
    run_jobs()
    assert "banner good" in viewer.get(receipt).text
    assert (outsider.get(receipt).status_code, fresh(rewording).status) == (404, "erased")


def test_the_inbox_is_searched_by_text_and_names_the_fact_that_a_tool_would_change(alice, agent_api, viewer):
    fact, _ = remember(alice, "Plays the cello.", "猫の名前はモチ。")
    facts.edit(alice, fact.id, version=1, verified=True)
    proposing.from_outside(alice, topic_id=fact.topic_id, version=2, facts=[fact.text])
    agent_api.post("/tools/forget_memory", {"arguments": {"fact_id": fact.id}})

    def kinds(**filters):
        return [item.kind.name for item in viewer.get("/", filters).context["page"].items]

    assert (kinds(), kinds(q="モチ"), kinds(q="oboe"), kinds(kind="approval")) == (
        ["approval", "proposal"],
        ["proposal"],
        [],
        ["approval"],
    )
    assert "Plays the cello." in viewer.get("/", {"kind": "approval"}).text


def test_a_conflict_is_decided_from_the_inbox(alice, reviewer):
    old, _ = remember(alice, "Noor is on the Starter plan.", "Noor is on the Pro plan.")
    reviewer.post(f"{home(alice)}consolidate")
    run_jobs()
    page = reviewer.get("/").text
    name, value = re.search(r'name="(choice-\w+)" value="(\w+)" data-key="1"', page).groups()
    reviewer.post(re.search(r'action="(\S+/quick)"', page)[1], {name: value})
    assert recalled(alice) == [old.text]


def test_a_search_across_owners_goes_on_through_older_facts(alice, bob, admin, reviewer, monkeypatch):
    monkeypatch.setattr("memoryhub.core.paging.SCANNED", 2)
    for scope in (alice, bob):
        remember(scope, f"{scope.owner.key} plays the Cello.", *(f"Has locker {n}." for n in range(4)))

    def found(client):
        texts, cursor = [], ""
        while cursor is not None:
            context = client.get("/search", {"q": "cello plays", "cursor": cursor}).context
            texts, cursor = texts + [fact.text for fact in context["page"].items], context["older"]
        return texts

    assert found(admin) == ["bob plays the Cello.", "alice plays the Cello."]
    assert found(reviewer) == ["alice plays the Cello."]


def test_deciding_does_not_move_on_to_a_proposal_whose_topic_is_gone(alice, reviewer):
    topic_ids = [write(alice, "Likes tea.", title).fact.topic_id for title in ("One", "Two")]
    first, _ = (proposing.from_outside(alice, topic_id=key, version=1, facts=[]) for key in topic_ids)
    topics.delete(alice, topic_ids[1])
    assert reviewer.post(f"{home(alice)}proposals/{first.id}")["Location"] == "/"


def test_a_summary_that_became_untrue_is_flagged_and_rejected_at_the_first_apply(alice, api, reviewer):
    bakery, _ = remember(alice, "Noor runs a bakery.", "Noor has a cat.")
    texts = ["Noor operates a bakery.", "Noor has a cat."]
    proposal = propose(api, texts, summary="Noor runs a bakery.")
    (summary,) = [hunk["id"] for hunk in proposal["hunks"] if hunk["kind"] == "summary"]
    url = f"{home(alice)}proposals/{proposal['id']}"

    def form_of(page):
        """The hidden fields and the chosen radio buttons."""
        inputs = [each for each in re.findall(r"<input[^>]+>", page) if "hidden" in each or "checked" in each]
        return dict(re.findall(r'name="([^"]*)" value="([^"]*)"', "".join(inputs)))

    shown = form_of(reviewer.get(url).text)
    assert shown[f"choice-{summary}"] == "accept"
    facts.edit(alice, bakery.id, version=None, text="Noor is a pilot.")
    refused = reviewer.post(url, shown)
    assert refused.status_code == 409 and "The old facts do not support this." in refused.text
    assert form_of(refused.text)[f"choice-{summary}"] == "reject"
    reviewer.post(url, form_of(refused.text))
    assert "bakery" not in api.items("/topics")[0]["summary"]
