"""The inbox's order, deciding like items together, suggested rules, and the picture of what came in."""

import re

import pytest

from memoryhub.approvals import rules
from memoryhub.approvals.models import Rule
from memoryhub.memory import facts, recency
from memoryhub.memory.models import Fact
from memoryhub.web.inbox import items
from tests.consolidation.test_review_loop import consolidate
from tests.support import form_on, fresh, hold_agent_facts, recalled, remember, scope_of, write

CARDS = ["Pays with 4111 1111 1111 1111.", "Has the card 5555 5555 5555 4444.", "Amex: 3782 822463 10005."]


def order(client):
    """The ids of the inbox's items, over all its pages."""
    found, query = [], {}
    while True:
        page = client.get("/", query).context["page"]
        found += [item.row.id for item in page.items]
        if not page.next:
            return found
        query = {"cursor": page.next}


def proposal_for(api, fact, texts):
    version = api.get(f"/topics/{fact.topic_id}")["version"]
    return api.post("/proposals", {"topic_id": fact.topic_id, "version": version, "facts": texts})["id"]


@pytest.mark.parametrize("page_size", [25, 2])
def test_the_riskiest_items_come_first(alice, agent, api, agent_api, reviewer, monkeypatch, page_size):
    monkeypatch.setattr(items, "PAGE", page_size)
    popular = write(alice, "Plays the cello.", "Music").fact
    for _ in range(10):
        agent_api.get("/search", q="cello")
    recency.flush()
    plain = write(alice, "Runs a bakery.", "Work").fact
    usual = proposal_for(api, plain, ["Operates a bakery."])
    facts.forget(agent, popular.id)
    loss = proposal_for(api, write(alice, "Allergic to nuts.", "Health").fact, [])
    secret = write(agent, CARDS[0]).fact.id
    blocked = agent_api.post(
        "/approvals", {"action": "send", "arguments": {}, "session": "s", "call_id": "1"}
    )["id"]
    assert order(reviewer) == [blocked, secret, loss, popular.id, usual]
    assert [item["id"] for item in api.items("/inbox")] == order(reviewer)


def test_like_items_of_several_owners_are_decided_together_and_undone_together(alice, agent, bob, admin):
    hold_agent_facts(alice)
    hold_agent_facts(bob)
    first, changed = remember(agent, "Likes tea.", "Has a cat.")
    other = write(scope_of("bob", agent.role), "Keeps bees.").fact
    secret = write(agent, CARDS[0]).fact
    assert re.findall(r'href="/inbox/together/(\w+)', admin.get("/").text) == ["policy"]
    shown = re.findall(r'name="fact" value="(\S+)" checked', admin.get("/inbox/together/policy").text)
    late = write(agent, "Arrived after the page.").fact
    facts.edit(alice, changed.id, version=None, text="Has a dog.")
    answer = admin.post("/inbox/together/policy", {"do": "keep", "fact": shown}, follow=True)
    assert "Decided 2 facts. Skipped 1" in answer.text
    assert [fresh(each).status for each in (first, other, changed, secret, late)] == ["active"] * 2 + [
        "held"
    ] * 3
    admin.post(re.search(r'action="(/accept/\w+/undo)"', answer.text)[1])
    assert set(Fact.objects.values_list("status", flat=True)) == {"held"}


@pytest.mark.parametrize(("decision", "left"), [("keep", 2), ("forget", 0)])
def test_agents_tombstones_are_decided_together(alice, agent, reviewer, decision, left):
    both = [facts.forget(agent, fact.id) for fact in remember(alice, "Likes tea.", "Has a cat.")]
    reviewer.post(
        "/inbox/together/tombstones", {"do": decision, "fact": [f"{f.id}.{f.version}" for f in both]}
    )
    assert (len(recalled(alice)), order(reviewer)) == (left, [])


def test_a_rule_is_suggested_after_three_like_decisions_and_none_the_other_way(alice, agent, reviewer):
    url = f"/owners/{alice.owner.id}/rules/"
    for fact in remember(agent, *CARDS):
        assert "Never store a card number" not in reviewer.get(url).text
        facts.forget(alice, fact.id)
    assert "People kept out 3 such facts" in reviewer.get(url).text
    form_on(reviewer.get(url), "card_number").send(reviewer)
    assert "Never store a card number" not in reviewer.get(url).text
    assert write(agent, "Spare card: 6011 1111 1111 1117.").outcome == "refused"
    rules.revoke(alice, Rule.objects.get().id)
    facts.edit(alice, write(agent, "Test card: 4242 4242 4242 4242.").fact.id, version=None, status="active")
    assert "Never store a card number" not in reviewer.get(url).text


def test_the_picture_counts_what_rules_and_people_decided(alice, agent, agent_api, reviewer, outsider):
    rules.create(alice, action="read", effect="allow")
    for action in ("read", "send"):
        agent_api.post("/approvals", {"action": action, "arguments": {}, "session": "s", "call_id": action})
    decided, _ = remember(agent, *CARDS[:2])
    facts.forget(alice, decided.id)
    rules.create(alice, action="fact.write", effect="deny")
    remember(agent, "Likes tea.", "Has a cat.")
    calls, proposals, held, _ = reviewer.get("/inbox/flow").context["streams"]
    counts = [[segment.size for segment in stream.segments] for stream in (calls, proposals, held)]
    assert counts == [[1, 0, 0, 1], [0, 0, 0, 0], [2, 1, 0, 1]]
    assert 0 <= held.median_wait.total_seconds() < 60
    assert not any(stream.arrivals for stream in outsider.get("/inbox/flow").context["streams"])


def test_a_models_new_summary_and_harmless_paraphrase_wait_for_nobody(alice, api, hosted):
    write(alice, "Noor runs a bakery.")
    reply = {"facts": [{"text": "Noor operates a bakery.", "from": [1]}], "summary": "Noor has a bakery."}
    hosted(lambda request: reply)
    assert consolidate(api) == []
    write(alice, "Allergic to hazelnuts.")
    (proposal,) = consolidate(api)
    assert sorted(hunk["kind"] for hunk in proposal["hunks"]) == ["drop", "edit", "summary"]
