"""What a sync does with text that is forgotten, erased, held or refused."""

from memoryhub.approvals import rules
from memoryhub.erasure import requests as erasures
from memoryhub.memory import facts, topics, undoing
from memoryhub.memory.models import Topic
from memoryhub.memory.verifying import problems
from memoryhub.notes.models import Note
from tests.notes.support import NOTE, fact
from tests.support import fresh, hold_agent_facts, run_jobs, write

SECRET = "Kim is pregnant."


def test_forgotten_text_leaves_the_file_stays_out_and_returns_when_restored(alice, laptop):
    whole = f"- Likes tea.\n- {SECRET}\n- Owns a kite.\n"
    laptop.sync({"notes.md": whole})
    facts.forget(alice, fact(SECRET).id)
    assert laptop.synced() == "- Likes tea.\n- Owns a kite.\n"
    again = {"notes.md": whole, "new.md": f"---\ndescription: {SECRET}\n---\n## Kim is pregnant\n"}
    assert "Line 2 stated something forgotten" in laptop.sync(again)
    assert "pregnant" not in str(laptop.files())
    facts.restore(alice, fact(SECRET).id)
    assert laptop.synced() == whole


def test_a_rewording_leaves_once_it_is_held_and_returns_when_it_is_let_in(alice, laptop):
    facts.forget(alice, write(alice, SECRET).fact.id)
    whole = "- Likes tea.\n- Kim is expecting a baby.\n- Owns a kite.\n"
    assert "is in the inbox" in laptop.sync({"notes.md": whole}) and "baby" not in laptop.read()
    facts.edit(alice, fact("Kim is expecting a baby.").id, version=None, status="active")
    assert laptop.synced() == whole


def test_a_waiting_rewrite_loses_what_is_forgotten_meanwhile(alice, laptop):
    laptop.sync({"notes.md": "- Kim is tired.\n- Likes green tea.\n"})
    laptop.sync({"notes.md": "- Kim is tired and pregnant.\n- Likes black tea.\n"})
    facts.forget(alice, write(alice, "Kim is tired and pregnant.").fact.id)
    assert "pregnant" not in laptop.synced() and "black tea" in laptop.read()


def test_a_file_does_not_give_its_forgotten_fact_away_by_its_name_or_description(alice, laptop):
    laptop.sync({"kim_is_pregnant.md": f"---\ndescription: Family news\n---\n{SECRET}\n"})
    facts.forget(alice, fact(SECRET).id)
    laptop.sync()
    ((name, content),) = laptop.files().items()
    assert name.startswith("note-") and content == "---\n---\n" and laptop.sync() == ""


def test_a_line_that_is_held_or_too_long_stays_on_disk_and_is_reported_each_time(alice, laptop, desktop):
    held, long = "- The password is hunter2!x\n", f"- {'x' * 10_001}\n"
    whole = f"- Likes tea.\n{held}{long}"
    for said in (laptop.sync({"notes.md": whole}), laptop.sync()):
        assert "Line 2 is held for review" in said and "Line 3 is past the limit" in said
    assert (laptop.read(), desktop.synced()) == (whole, "- Likes tea.\n")
    facts.edit(alice, fact(held[2:-1]).id, version=None, status="active")
    assert (laptop.synced(), desktop.synced()) == (whole, f"- Likes tea.\n{held}")


def test_a_held_correction_stays_on_disk_and_replaces_its_fact_when_it_is_let_in(
    both, alice, laptop, desktop
):
    hold_agent_facts(alice)
    assert "held for review" in laptop.edit("Fridays", "Mondays")
    edited = NOTE.replace("Fridays", "Mondays")
    assert (laptop.read(), desktop.synced()) == (edited, NOTE)
    facts.edit(alice, fact("Deploy on Mondays.").id, version=None, status="active")
    assert laptop.synced() == desktop.synced() == edited


def test_a_deleted_topic_takes_its_file_and_undo_brings_it_back(both, alice, laptop):
    change = topics.delete(alice, Topic.objects.get().id)
    assert "deleted here" in laptop.sync() and laptop.files() == {}
    undoing.undo(alice, change.id)
    assert laptop.synced() == NOTE


def test_erasure_reaches_the_layout_and_the_path(transactional_db, alice, laptop, tmp_path):
    content = (
        f"---\nabout: {SECRET}\n---\n- Likes tea.\n- {SECRET}\n- Kim  is pregnant.\n## Kim is pregnant\n"
    )
    laptop.sync({"kim-is-pregnant.md": content, "other.md": f"---\nname: other\nabout: {SECRET}\n---\n"})
    erasures.erase_fact(alice, fact(SECRET).id)
    run_jobs()
    laptop.sync()
    stored = str(list(Note.objects.values())) + str(laptop.files())
    assert "pregnant" not in stored and "Likes tea." in stored
    assert list(problems(fresh(alice.owner))) == []


def test_a_line_that_a_rule_refuses_stays_on_disk_until_the_rule_is_gone(alice, laptop, desktop):
    condition = {"argument": "text", "op": "glob", "value": "*kite*"}
    rule = rules.create(alice, action="fact.write", effect="deny", conditions=[condition])
    whole = "- Likes tea.\n- Owns a kite.\n"
    assert "Line 2 was refused by a rule" in laptop.sync({"notes.md": whole})
    assert (laptop.synced(), desktop.synced()) == (whole, "- Likes tea.\n")
    rules.revoke(alice, rule.id)
    assert laptop.synced() == desktop.synced() == whole


def test_a_held_line_leaves_the_file_when_its_words_are_forgotten(alice, laptop):
    hold_agent_facts(alice)
    laptop.sync({"notes.md": f"- Likes tea.\n- {SECRET}\n"})
    facts.forget(alice, write(alice, SECRET, topic="Family").fact.id)
    assert laptop.synced() == "- Likes tea.\n"
