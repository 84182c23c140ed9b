"""Front matter and headings pass the rules on memory, and the test for secrets."""

import pytest

from memoryhub.notes.models import Note
from tests.harness.test_forgetting import stored
from tests.support import hold_agent_facts

NOTE = "---\nname: habits\n{}type: user\n---\n- Likes tea.\n"
KEPT = "only in this folder: line 3."


def rule(api, effect, op="regex", value=".*asthma.*", **more):
    condition = {"argument": "text", "op": op, "value": value}
    return api.post("/rules", {"action": "fact.write", "effect": effect, "conditions": [condition], **more})


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("password: hunter2!x\n", "hunter2"),
        ("description: Pays with 4111 1111 1111 1111\n", "4111 1111"),
        ("metadata:\n  ssn: 536-90-4399\n", "536-90"),
    ],
)
def test_a_field_with_a_secret_stays_in_its_folder(laptop, desktop, field, value):
    for said in (laptop.sync({"notes.md": NOTE.format(field)}), laptop.sync()):
        assert KEPT in said
    assert (laptop.read(), desktop.synced(), stored(value)) == (NOTE.format(field), NOTE.format(""), [])


@pytest.mark.parametrize("effect", ["deny", "ask"])
def test_a_field_that_a_rule_stops_is_stored_once_the_rule_is_gone(api, laptop, desktop, effect):
    made = rule(api, effect)
    whole = NOTE.format("description: Has asthma\n")
    assert KEPT in laptop.sync({"notes.md": whole})
    assert (laptop.synced(), desktop.synced(), stored("has asthma")) == (whole, NOTE.format(""), [])
    revision = Note.objects.get().revision
    laptop.sync()
    assert Note.objects.get().revision == revision
    api.ok("DELETE", f"/rules/{made['id']}")
    assert (laptop.synced(), desktop.synced()) == (whole, whole)
    assert api.items("/topics")[0]["summary"] == "Has asthma"


def test_a_field_that_is_edited_into_a_secret_stays_in_its_folder(laptop, desktop):
    laptop.sync({"notes.md": NOTE.format("description: Daily habits\n")})
    assert KEPT in laptop.edit("Daily habits", "The password is hunter2!x")
    assert "hunter2" in laptop.synced() and (desktop.synced(), stored("hunter2")) == (NOTE.format(""), [])


def test_an_allow_that_names_the_kind_lets_a_field_be_stored(api, laptop):
    rule(api, "allow", "contains_sensitive", ["card_number"])
    assert KEPT not in laptop.sync({"notes.md": NOTE.format("card: 4111 1111 1111 1111\n")})
    assert stored("4111 1111") == ["notes.Note"]


def test_a_denied_name_or_heading_is_stored_nowhere(api, laptop, desktop):
    rule(api, "deny")
    whole = "---\nname: Has asthma\n---\n- Likes tea.\n\n## Has asthma\n\n### Inhalers\n- One is blue.\n"
    laptop.sync({"notes.md": whole})
    assert (laptop.synced(), desktop.synced(), stored("has asthma")) == (whole, "- Likes tea.\n", [])


def test_while_every_write_is_held_no_front_matter_reaches_another_folder(alice, laptop, desktop):
    hold_agent_facts(alice)
    laptop.sync({"notes.md": NOTE.format("")})
    desktop.sync()
    assert laptop.synced() == NOTE.format("") and "user" not in "".join(desktop.files().values())


@pytest.mark.parametrize("name", ["has asthma.md", "card 4111111111111111.md"])
def test_a_path_that_is_denied_or_has_a_secret_is_skipped_and_the_others_go_on(api, laptop, desktop, name):
    rule(api, "deny")
    assert "Rename the file" in laptop.sync({name: "- Likes tea.\n", "z.md": "- Has a cat.\n"})
    desktop.sync()
    assert (list(desktop.files()), laptop.read(name)) == (["z.md"], "- Likes tea.\n")
    assert [topic["title"] for topic in api.items("/topics")] == ["z"]
    (laptop.root / name).unlink()
    (laptop.root / "z.md").rename(laptop.root / name)
    assert "Rename the file" in laptop.sync() and Note.objects.get().path == "z.md"
