"""Rules on `fact.write` and `fact.forget` hold at every door."""

import ast
from pathlib import Path
from types import SimpleNamespace

import pytest

import memoryhub
from memoryhub.approvals import rules
from memoryhub.approvals.models import Rule
from memoryhub.memory import facts
from memoryhub.memory.models import Fact, Topic
from memoryhub.memory.write import policy
from tests.consolidation.test_review_loop import decide, propose
from tests.exchange.support import bring, folder
from tests.harness.scripts import call
from tests.harness.support import Bench
from tests.memory.test_citations import say
from tests.notes.support import Machine, client_for
from tests.support import form_on, fresh, recalled, run_jobs, write
from tests.sweep import database

OLD, NEW = "Keeps carp.", "Keeps a zebrafish."
ABOUT_ZEBRAFISH = [{"argument": "text", "op": "glob", "value": "*zebrafish*"}]
CARD = "4111 1111 1111 1111"


@pytest.fixture
def doors(alice, api, agent_api, hosted, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    fact = write(alice, OLD).fact
    return SimpleNamespace(fact=fact, api=api, agent=agent_api, hosted=hosted, files=tmp_path)


def tool(doors, name, **arguments):
    return doors.agent.post(f"/tools/{name}", {"arguments": arguments})["result"]


def extraction(doors):
    said = "I keep a striped little fish."
    doors.hosted(lambda request: {"facts": [{"topic": "Notes", "text": NEW, "quote": said, "message": 1}]})
    say(doors.agent, said)
    run_jobs()


def an_import(doors):
    folder(doors.files, {"notes.txt": NEW})
    bring(doors.files / "notes.txt", owner="alice")


def a_sync(doors):
    folder_on_disk = Machine(doors.files / "notes", client_for(doors.agent))
    folder_on_disk.sync({"Notes.md": f"- {NEW}\n"})
    assert NEW in folder_on_disk.read("Notes.md")


def a_proposal(doors):
    made = doors.api.call(
        "POST", "/proposals", {"topic_id": doors.fact.topic_id, "version": 1, "facts": [NEW]}
    )
    if made.status_code != 403:
        decide(doors.api, made.json())


def a_heading(doors):
    doors.agent.post("/facts", {"topic": "Notes", "text": "Feeds it daily.", "section": [NEW]})


WRITES = {
    "POST /facts": lambda d: d.agent.post("/facts", {"topic": "Fish", "text": NEW}),
    "a reviewer's token": lambda d: d.api.post("/facts", {"topic": "Fish", "text": NEW}),
    "a batch": lambda d: d.agent.post("/facts/batch", {"facts": [{"topic": "Fish", "text": NEW}]}),
    "a replacement": lambda d: d.agent.post(
        "/facts", {"topic": "Fish", "text": NEW, "replaces": [d.fact.id]}
    ),
    "PATCH": lambda d: d.agent.call("PATCH", f"/facts/{d.fact.id}", {"version": 1, "text": NEW}),
    "write_memory": lambda d: tool(d, "write_memory", topic="Fish", memory=NEW),
    "update_memory": lambda d: tool(d, "update_memory", fact_id=d.fact.id, text=NEW),
    "a hosted run": lambda d: Bench(d.api, d.hosted).run(call("write_memory", topic="Fish", memory=NEW)),
    "a proposal": a_proposal,
    "extraction": extraction,
    "an import": an_import,
    "a sync": a_sync,
    "a heading": a_heading,
}
FORGETTINGS = {
    "POST forget": lambda d: d.agent.call("POST", f"/facts/{d.fact.id}/forget"),
    "a reviewer's token": lambda d: d.api.call("POST", f"/facts/{d.fact.id}/forget"),
    "forget_memory": lambda d: tool(d, "forget_memory", fact_id=d.fact.id),
    "a hosted run": lambda d: Bench(d.api, d.hosted).run(call("forget_memory", fact_id=d.fact.id)),
    "DELETE a topic": lambda d: d.api.call("DELETE", f"/topics/{d.fact.topic_id}"),
    "a proposal": lambda d: decide(d.api, propose(d.api, []), forget=[d.fact.id]),
}


@pytest.mark.parametrize("door", WRITES)
def test_a_denied_write_stores_nothing(alice, doors, door):
    rule = rules.create(alice, action="fact.write", effect="deny", conditions=ABOUT_ZEBRAFISH)
    WRITES[door](doors)
    assert (recalled(alice), Fact.objects.count(), fresh(rule).uses) == ([OLD], 1, 1)
    assert not Topic.objects.filter(title="Fish").exists()
    # A run's transcript has the call before any rule is asked.
    assert door == "a hosted run" or "keeps a zebrafish" not in str(database()).lower()


@pytest.mark.parametrize("door", WRITES)
def test_a_write_that_a_rule_asks_about_is_held(alice, doors, door):
    rule = rules.create(alice, action="fact.*", effect="ask", conditions=ABOUT_ZEBRAFISH)
    WRITES[door](doors)
    assert (recalled(alice), Fact.objects.filter(status="held").count(), fresh(rule).uses) == ([OLD], 1, 1)


@pytest.mark.parametrize("door", FORGETTINGS)
@pytest.mark.parametrize(("effect", "status"), [("deny", "active"), ("ask", "held")])
def test_a_forgetting_is_refused_or_left_to_a_person(alice, doors, door, effect, status):
    rules.create(alice, action="fact.forget", effect=effect)
    FORGETTINGS[door](doors)
    doors.agent.call("POST", f"/facts/{doors.fact.id}/forget")
    assert (fresh(doors.fact).status, fresh(doors.fact).tombstone, Topic.objects.get().gone) == (
        status,
        "",
        "",
    )
    assert facts.forget(alice, doors.fact.id).tombstone == "confirmed"


def test_a_new_door_cannot_skip_the_rules():
    """Every draft is put to the rules, so a door could skip them only by an exemption, or by not using a draft."""
    root = Path(memoryhub.__file__).parent
    exempt, writers = set(), set()
    for path in root.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Call) and isinstance(node.func, ast.Name):
                kinds = {each.attr for each in node.args if isinstance(each, ast.Attribute)}
                is_exempt = kinds & {kind.name for kind in policy.EXEMPT_KINDS}
                if node.func.id == "Draft" and (
                    is_exempt or "for_erasure" in [each.arg for each in node.keywords]
                ):
                    exempt.add(str(path.relative_to(root)))
                if node.func.id in ("Applier", "ChangeWriter", "Fact", "FactVersion"):
                    writers.add(path.parent.name)
    assert writers == {"write"}
    assert {name for name in exempt if not name.startswith(("erasure/", "memory/undoing/"))} == {
        "exchange/reimporting.py",
        "memory/forgetting/actions.py",
        "memory/forgetting/sweeping.py",
        "memory/handlers.py",
    }


def test_the_answers_say_what_the_rule_did(alice, doors):
    rule = rules.create(alice, action="fact.*", effect="deny")
    answer = doors.agent.post("/facts", {"topic": "Fish", "text": NEW})
    assert answer == {"outcome": "refused", "fact": None}
    assert "A rule" in tool(doors, "write_memory", topic="Fish", memory=NEW)["message"]
    assert tool(doors, "forget_memory", fact_id=doors.fact.id)["outcome"] == "refused"
    assert doors.agent.call("POST", f"/facts/{doors.fact.id}/forget").status_code == 403
    tried = doors.api.post(
        "/rules/test", {"action": "write_memory", "arguments": {"topic": "A", "memory": NEW}}
    )
    assert (tried["effect"], tried["rule_id"]) == ("deny", rule.id)
    rules.edit(alice, rule.id, version=1, effect="ask")
    assert tool(doors, "forget_memory", fact_id=doors.fact.id)["outcome"] == "held"


@pytest.mark.parametrize("pattern", ["*", "f*", "*.write"])
def test_only_a_pattern_that_starts_with_fact_matches(alice, agent_api, pattern):
    rules.create(alice, action=pattern, effect="deny")
    assert agent_api.post("/facts", {"topic": "Fish", "text": NEW})["outcome"] == "stored"


@pytest.mark.django_db(transaction=True)
def test_no_rule_stops_a_person_a_restore_an_undo_or_an_erasure(alice, api):
    fact, longer = (write(alice, text).fact for text in (OLD, f"{OLD} Likes tea."))
    facts.forget(alice, fact.id)
    rules.create(alice, action="fact.*", effect="deny")
    api.post(f"/facts/{fact.id}/restore")
    edited = facts.edit(alice, fact.id, version=None, text=NEW)
    api.post(f"/changes/{api.items('/changes')[0]['id']}/undo")
    assert (edited.outcome, fresh(fact).text) == ("stored", OLD)
    api.post(f"/facts/{fact.id}/erase")
    run_jobs()
    assert (fresh(fact).status, fresh(longer).text) == ("erased", "Likes tea.")


def test_a_move_is_a_write_to_its_new_topic(alice, doors):
    rules.create(
        alice,
        action="fact.write",
        effect="deny",
        conditions=[{"argument": "topic", "op": "equals", "value": "health"}],
    )
    doors.api.call("PATCH", f"/facts/{doors.fact.id}", {"version": 1, "topic": "Health"})
    assert [topic.title for topic in Topic.objects.all()] == ["Notes"]


def test_a_secret_is_held_unless_a_rule_for_every_owner_denies_it_or_an_allow_names_its_kind(
    alice, agent_api, admin
):
    def outcome(text, topic="Money"):
        return agent_api.post("/facts", {"topic": topic, "text": text})["outcome"]

    rules.create(alice, action="fact.write", effect="allow")
    assert (outcome(f"Pays with {CARD}."), Fact.objects.get().cause) == ("held", "card_number")
    cards = [{"argument": "text", "op": "contains_sensitive", "value": "card_number"}]
    rules.create(alice, action="fact.write", effect="allow", conditions=cards)
    assert [outcome(f"The test card is {CARD}."), outcome(f"{CARD}, with the PIN 4821.")] == [
        "stored",
        "held",
    ]
    form_on(admin.get("/rules/"), "card_number\nnational_id\ncredential").send(admin)
    assert [outcome(f"Card {CARD}."), outcome("Pays by card.", CARD), outcome("Pays by card.")] == [
        "refused",
        "refused",
        "stored",
    ]


def test_a_deny_on_the_tool_offers_to_cover_the_other_doors_with_a_preview(alice, agent_api, reviewer):
    agent_api.post("/facts", {"topic": "Fish", "text": NEW})
    home = f"/owners/{alice.owner.id}/rules/"
    terms = {
        "action": "write_memory",
        "effect": "deny",
        "argument": "memory",
        "op": "glob",
        "value": "*zebrafish*",
    }
    assert "Cover those too" in reviewer.post(f"{home}new", terms, follow=True).text
    narrow = Rule.objects.get()
    offered = reviewer.get(f"{home}new", {"covering": narrow.id}).text
    assert 'value="fact.write"' in offered and 'name="argument" value="text"' in offered
    terms |= {"action": "fact.write", "argument": "text"}
    preview = reviewer.post(f"{home}preview", terms).text
    assert NEW in preview and "1 refused" in preview
    reviewer.post(f"{home}new", terms)
    assert "Cover those too" not in reviewer.get(f"{home}{narrow.id}/").text


@pytest.mark.parametrize(("title", "status"), [(NEW, 403), (f"Card {CARD}", 403), ("Pond", 200)])
def test_a_topics_new_title_is_judged_as_its_summary_is(alice, api, title, status):
    api.post("/rules", {"action": "fact.write", "effect": "deny", "conditions": ABOUT_ZEBRAFISH})
    fact = write(alice, OLD).fact
    assert api.call("PATCH", f"/topics/{fact.topic_id}", {"title": title, "version": 1}).status_code == status
    assert (Topic.objects.get().title == title) == (status == 200)
