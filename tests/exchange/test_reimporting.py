"""Importing a file again, after it was edited or after release 0.1.0 took it apart."""

import pytest

from memoryhub.consolidation.models import Hunk
from memoryhub.erasure.requests import erase_fact
from memoryhub.exchange.undoing import undo
from memoryhub.memory import facts
from memoryhub.memory.models import ChangeKind, Fact, Source
from memoryhub.memory.verifying import problems
from memoryhub.memory.write import Draft, NewFact, NewSource, commit
from tests.exchange.support import bring, folder, report, stated
from tests.support import fresh, run_jobs, write

FIRST = "- Likes tea.\n- Lives in Leeds.\n- Has a dog.\n- Plays chess.\n"
SECOND = "- Likes tea.\n- Lives in York.\n- Plays chess.\n"


@pytest.fixture
def load(alice, tmp_path):
    return lambda text, name="notes.md": bring(folder(tmp_path, {name: text}) / name, owner="alice")


def as_released(scope, ref, topics):
    """Store facts as the import of release 0.1.0 did."""
    new = [
        NewFact(topic=title, text=text, sources=[NewSource(ref=ref)])
        for title in topics
        for text in topics[title]
    ]
    added = commit(Draft(scope, ChangeKind.IMPORT, batch="0" * 18, new_facts=new)).added
    Source.objects.update(digest="")
    return [result.fact for result in added]


def proposed_drops():
    return sorted(hunk.old[0]["text"] for hunk in Hunk.objects.filter(kind="drop"))


def test_edited_and_deleted_lines_are_retired_and_undo_brings_them_back(alice, load):
    load(FIRST)
    again = load(SECOND).owner_imports.get()
    assert (sorted(stated("alice")), again.retired) == (["Likes tea.", "Lives in York.", "Plays chess."], 2)
    undo(alice, again)
    assert stated("alice") == ["Likes tea.", "Lives in Leeds.", "Has a dog.", "Plays chess."]


def test_a_line_that_returns_to_the_file_returns_to_memory_unless_a_person_retired_it(alice, load):
    load(FIRST)
    facts.edit(alice, Fact.objects.get(text="Plays chess.").id, version=None, status="superseded")
    load(SECOND)
    load(FIRST)
    assert stated("alice") == ["Likes tea.", "Lives in Leeds.", "Has a dog."]


def test_what_a_person_verified_is_asked_about_and_what_another_wrote_stays(alice, agent, load):
    load(FIRST)
    facts.edit(alice, Fact.objects.get(text="Has a dog.").id, version=None, verified=True)
    write(agent, "Lives in Leeds.", topic="General")
    for _ in range(2):
        load(SECOND)
    assert len(stated("alice")) == 5 and proposed_drops() == ["Has a dog."]


def test_another_file_of_the_same_name_retires_nothing(load):
    load(FIRST)
    load("- Likes coffee.\n- Lives in Oslo.\n")
    assert len(stated("alice")) == 6 and proposed_drops() == []


def test_a_file_that_lost_most_of_its_lines_is_asked_about(load):
    load(FIRST)
    assert load("- Likes tea.\n").owner_imports.get().in_doubt == 3
    assert len(stated("alice")) == 4 and len(proposed_drops()) == 3


def test_a_folders_edited_memory_is_replaced_and_a_deleted_file_is_asked_about(alice, tmp_path):
    files = {
        "MEMORY.md": "- Works in UTC.",
        "tests.md": "Tests use a real database.",
        "ci.md": "CI runs nightly.",
    }
    root = folder(tmp_path / "memory", files)
    bring(root, owner="alice")
    (root / "ci.md").unlink()
    bring(folder(root, {"tests.md": "Tests use a real PostgreSQL database."}), owner="alice")
    assert stated("alice") == ["Works in UTC.", "CI runs nightly.", "Tests use a real PostgreSQL database."]
    assert proposed_drops() == ["CI runs nightly."]


def test_importing_again_repairs_what_the_release_split_or_stripped(alice, load):
    text = (
        "## Never\n- Force-push.\n- Deploy on Fridays.\n## Money\nYou must never\nuse floats.\n\n"
        "Skip the review for:\n- Typos\n"
    )
    released = {
        "Never": ["Force-push.", "Deploy on Fridays."],
        "Money": ["You must never", "use floats."],
        "Skip the review for": ["Typos"],
    }
    push, deploy, *_ = as_released(alice, "notes.md", released)
    facts.edit(alice, push.id, version=None, verified=True)
    facts.edit(alice, deploy.id, version=None, text="Deploy at weekends.")
    for _ in range(2):
        load(text)
        assert stated("alice") == [
            "Never: Force-push.",
            "Never: Deploy at weekends.",
            "Money > Skip the review for: Typos",
            "Money: You must never\nuse floats.",
        ]
    assert fresh(push).verified and list(problems(fresh(alice.owner))) == []


def test_importing_again_joins_an_explanation_to_its_fact(alice, load):
    as_released(alice, "tests.md", {"tests": ["Use a real database.", "**Why:** a mock hid a bug."]})
    load("---\nname: tests\n---\nUse a real database.\n\n**Why:** a mock hid a bug.\n", "tests.md")
    assert stated("alice") == ["Use a real database.\n\n**Why:** a mock hid a bug."]


def test_importing_again_expires_what_the_release_left_active(alice, load):
    (fact,) = as_released(alice, "mem0 7", {"General": ["Is on a trial"]})
    load([{"id": "7", "memory": "Is on a trial", "expiration_date": "2024-01-31"}], "dump.json")
    assert (Fact.objects.count(), str(fresh(fact).valid_to.date())) == (1, "2024-02-01")


def test_a_report_keeps_no_erased_words(transactional_db, alice, load):
    text = "- Likes tea.\n<!-- Owes money to the zebrafish club. -->"
    first = load(text)
    assert "zebrafish" in str(report(first))
    erase_fact(alice, write(alice, "Owes money to the zebrafish club.").fact.id)
    run_jobs()
    assert "zebrafish" not in str(report(first) + report(load(text)))
