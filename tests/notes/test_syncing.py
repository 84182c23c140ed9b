"""Two folders, a reviewer, and what each edit becomes."""

import pytest
from hypothesis import given, settings

from memoryhub.approvals import rules
from memoryhub.client import Client
from memoryhub.exchange.exporting import Export
from memoryhub.memory import facts, topics, undoing
from memoryhub.memory.models import Change, Fact, Topic
from memoryhub.owners.removal import remove_owner
from tests.exchange.support import OPERATOR, bring, folder, stated
from tests.notes.support import NOTE, client_for, decide_all, fact, open_proposals
from tests.notes.test_parsing import any_note
from tests.support import fresh, recalled, write
from tests.sweep import rolled_back


def test_a_folder_goes_up_and_fills_an_empty_one(laptop, desktop):
    files = {
        "notes.md": NOTE,
        "deep/er.md": "\ufeff- Tea.\r\n- Tea.\r\n-  Tea. ",
        "empty.md": "",
        "a.txt": "No.",
    }
    assert "notes.md: 7 added." in laptop.sync(files)
    assert "notes.md: created here." in desktop.sync()
    assert laptop.files() == files == desktop.files() | {"a.txt": "No."}
    assert "Shop > Money > Skip the review for: Version bumps" in stated("alice")
    assert Topic.objects.get(title="shop").summary == "Rules of the shop's code"
    number = Change.objects.count()
    assert laptop.sync() == desktop.sync() == "" and Change.objects.count() == number


@given(content=any_note, edited=any_note)
@settings(max_examples=60)
def test_any_text_comes_back_byte_for_byte_and_so_does_any_accepted_edit(alice, agent_api, content, edited):
    def sync(content, base=None):
        return agent_api.post("/notes/sync", {"path": "a.md", "content": content, "base": base})

    with rolled_back():
        first = sync(content)
        assert first["content"] == sync(None)["content"] == content
        second = sync(edited, first["base"])
        assert second["content"] == edited
        decide_all(alice, accept=True)
        assert sync(edited, second["base"])["content"] == sync(None)["content"] == edited


def test_added_lines_are_stored_also_inside_a_fact(both, laptop, desktop):
    edited = NOTE.replace("* Version", "* Renames\n* Version").replace("db2 |\n", "db2 |\n| live | db1 |\n")
    edited = (
        edited.replace("euros.\n", "euros.\n\n**How to apply:** Use the Money class.\n")
        + "\n## New\n- One.\n"
    )
    laptop.sync({"notes.md": edited})
    assert laptop.read() == desktop.synced() == edited and open_proposals() == []


def test_one_changed_fact_is_a_correction_that_can_be_undone(both, alice, laptop, desktop):
    before = fact("Deploy on Fridays.")
    assert "1 corrected" in laptop.edit("on Fridays", "on Mondays")
    assert (fresh(before).text, fresh(before).version) == ("Deploy on Mondays.", 2)
    assert desktop.synced() == NOTE.replace("Fridays", "Mondays")
    undoing.undo(alice, Change.objects.latest("number").id)
    assert laptop.synced() == desktop.synced() == NOTE


REWRITES = {
    "a removal": NOTE.replace("2. Deploy on Fridays.\n3.", "2."),
    "a section": NOTE[: NOTE.index("\n---\n\n## Money")],
    "two changes": NOTE.replace("Fridays", "Mondays").replace("Version bumps", "Minor version bumps"),
    "a heading": NOTE.replace("## Never", "## Always"),
    "a merge": NOTE.replace("main.\n2. Deploy on Fridays.\n3.", "main or deploy on Fridays.\n2."),
    "lines of a fact": NOTE.replace("\n**Why:** A rounding bug cost a customer four euros.\n", ""),
    "a lead-in": NOTE.replace("Skip the review for:\n", ""),
    "a list": NOTE[: NOTE.index("* Typos")],
    "everything": "",
}


@pytest.mark.parametrize("rewrite", REWRITES)
@pytest.mark.parametrize("accept", [True, False])
def test_a_rewrite_waits_for_review_and_then_reaches_both_folders_or_neither(
    both, alice, laptop, desktop, rewrite, accept
):
    before = stated("alice")
    assert "waits for review" in laptop.sync({"notes.md": REWRITES[rewrite]})
    write(alice, "Likes tea.", topic="Other")
    facts.forget(alice, fact("Likes tea.").id)
    assert (laptop.synced(), desktop.synced()) == (REWRITES[rewrite], NOTE)
    assert stated("alice") == before and len(open_proposals()) == 1
    decide_all(alice, accept=accept)
    assert desktop.synced() == laptop.synced() == (REWRITES[rewrite] if accept else NOTE)
    assert laptop.sync() == "" and open_proposals() == []


def test_a_removal_is_checked_for_what_it_loses(both, laptop):
    laptop.edit("3. Store card numbers.\n", "")
    assert [hunk.flags for hunk in open_proposals()[0].hunks.all()] == [["lost"]]


def test_a_line_in_place_of_an_unrelated_one_is_no_correction(both, laptop):
    said = laptop.edit("Store card numbers.", "Feed the office cat.")
    assert "1 added, 1 proposed" in said and fact("Store card numbers.").status == "active"


def test_each_fact_stays_under_its_own_heading_when_half_of_a_rewrite_is_accepted(
    both, alice, laptop, desktop
):
    laptop.edit("## Never", "## Always")
    decide_all(alice, accept=lambda hunk: "Fridays" in hunk.texts[0])
    content = laptop.synced()
    assert desktop.synced() == content
    assert content.count("Fridays") == 1 and "## Always\n\n2. Deploy on Fridays.\n" in content
    assert "## Never\n\n1. Force-push to main.\n3. Store card numbers.\n" in content


def test_putting_a_line_back_withdraws_its_proposal_and_other_edits_leave_it_alone(both, laptop, desktop):
    laptop.sync({"notes.md": REWRITES["a section"]})
    (proposal,) = open_proposals()
    hunks = list(proposal.hunks.all())
    assert "1 corrected" in laptop.edit("Fridays", "Mondays")
    assert list(open_proposals()[0].hunks.all()) == hunks
    laptop.sync({"notes.md": NOTE})
    assert open_proposals() == [] and laptop.read() == desktop.synced() == NOTE


@pytest.mark.parametrize("accept", [True, False])
def test_deleted_files_wait_for_review(alice, laptop, desktop, accept):
    files = {"notes.md": NOTE, "more.md": "- Likes tea.\n"}
    laptop.sync(files)
    for name in files:
        (laptop.root / name).unlink()
    laptop.sync(), laptop.sync(), desktop.sync()
    assert (laptop.files(), desktop.files(), len(open_proposals())) == ({}, files, 2)
    decide_all(alice, accept=accept)
    laptop.sync(), desktop.sync()
    assert laptop.files() == desktop.files() == ({} if accept else files)
    if accept:
        laptop.sync({"notes.md": "- Deploy on Fridays.\n"})
        assert laptop.read() == desktop.synced() == "- Deploy on Fridays.\n"


def test_a_renamed_file_keeps_its_facts(both, laptop, desktop):
    (laptop.root / "notes.md").rename(laptop.root / "rules.md")
    assert "renamed from notes.md" in laptop.sync() and "renamed to rules.md" in desktop.sync()
    assert desktop.files() == {"rules.md": NOTE} and (Fact.objects.count(), open_proposals()) == (7, [])


def test_a_verified_fact_is_not_corrected_without_a_person(both, alice, laptop):
    facts.edit(alice, fact("Deploy on Fridays.").id, version=None, verified=True)
    assert "1 proposed" in laptop.edit("Fridays", "Mondays") and "Deploy on Fridays." in recalled(alice)


def test_a_rule_can_accept_a_rewrite_that_loses_nothing(alice, laptop, desktop):
    rules.create(alice, action="memory.*", effect="allow")
    laptop.sync({"notes.md": "- Has a cat.\n- Has a cat called Mochi.\n"})
    assert "waits" not in laptop.edit("- Has a cat.\n", "")
    assert desktop.synced() == "- Has a cat called Mochi.\n"


def test_a_reviewers_edits_reach_the_file(both, alice, laptop):
    facts.edit(alice, fact("Version bumps").id, version=None, text="Version bumps\nof any size")
    facts.edit(alice, fact("Force-push to main.").id, version=None, status="superseded")
    facts.edit(alice, fact("Store card numbers.").id, version=None, section=["Shop", "Payments"])
    write(alice, "Merge on red.", topic="shop", section=["Shop", "Never"])
    topics.edit(alice, Topic.objects.get().id, summary="Rules: all of them")
    expected = (
        NOTE.replace("bumps\n", "bumps\n  of any size\n")
        .replace("1. Force-push to main.\n", "")
        .replace("3. Store card numbers.\n\n---\n", "\n---\n\n4. Merge on red.\n")
        .replace("Rules of the shop's code", '"Rules: all of them"')
    )
    assert laptop.synced() == expected + "\n## Payments\n- Store card numbers.\n"
    assert laptop.sync() == ""


def test_a_reviewers_text_cannot_turn_into_a_heading_or_other_facts(alice, laptop):
    laptop.sync({"notes.md": "Likes tea.\n\nOwns a kite.\n"})
    facts.edit(alice, fact("Likes tea.").id, version=None, text="# Never\n\nTea.")
    assert laptop.synced() == "- # Never\n\n  Tea.\n\nOwns a kite.\n"
    assert "1 corrected" in laptop.edit("a kite", "a red kite")


def test_when_both_sides_change_one_fact_both_are_kept_and_the_inbox_asks(both, alice, laptop, desktop):
    desktop.edit("on Fridays", "on Mondays")
    assert "changed on both sides" in laptop.edit("on Fridays", "on Sundays")
    assert "Mondays" in laptop.read() and "Sundays" in laptop.read() and desktop.synced() == laptop.read()
    assert [hunk.kind for hunk in open_proposals()[0].hunks.all()] == ["supersede"]
    decide_all(alice, accept=True)
    assert laptop.synced() == desktop.synced() == NOTE.replace("Fridays", "Sundays")


def test_a_fact_that_was_edited_elsewhere_survives_its_removal(both, laptop, desktop):
    desktop.edit("on Fridays", "on Mondays")
    assert "came back" in laptop.edit("2. Deploy on Fridays.\n", "")
    assert laptop.read() == desktop.read() and open_proposals() == []


def test_an_old_copy_that_joins_brings_back_nothing_that_was_corrected(both, laptop, machine):
    laptop.edit("on Fridays", "on Mondays")
    old = machine("old", project="default")
    old.sync({"notes.md": NOTE + "\nLikes tea.\n"})
    assert old.read() == laptop.synced() == NOTE.replace("Fridays", "Mondays") + "\nLikes tea.\n"


def test_a_restored_export_gives_the_same_files(both, alice, laptop, machine, agent_api, tmp_path):
    path = Export(OPERATOR, "json").to_path(tmp_path / "all.json")
    remove_owner(alice.owner)
    bring(path)
    agent_api.token.save()
    assert machine("new").synced() == NOTE and "1 corrected" in laptop.edit("Fridays", "Mondays")


def test_a_folder_that_was_imported_is_not_doubled(alice, laptop):
    bring(folder(laptop.root, {"notes.md": NOTE}), owner="alice")
    laptop.sync()
    assert laptop.read() == NOTE and Fact.objects.count() == 7


def test_two_projects_never_mix(alice, machine, agent_api):
    write(alice, "Likes green tea.")
    shop, blog = machine("shop", project="shop"), machine("blog", project="blog")
    shop.sync({"notes.md": "- Tea is sold by weight.\n"})
    blog.sync({"notes.md": "- Tea is a topic.\n"})
    assert shop.synced() == machine("new", project="shop").synced() == "- Tea is sold by weight.\n"
    context = agent_api.post("/notes/context", {"project": "shop", "query": "tea"})["text"]
    assert "by weight" in context and "green tea" in context and "a topic" not in context


def test_any_topic_can_be_read_as_markdown_and_written_back(alice, agent_api):
    topic_id = write(alice, "Likes tea.").fact.topic_id
    write(alice, "Force-push.", section=["Git", "Never"])
    client = client_for(agent_api, Client)
    note = client.read_note(topic_id)
    assert note.content == "- Likes tea.\n\n## Git\n\n### Never\n- Force-push.\n"
    edited = note.content.replace("tea", "green tea") + "- Rebase.\n"
    assert client.write_note(topic_id, edited, base=note.base).report.added == 1
    assert client.read_note(topic_id).content == edited
    assert stated("alice") == ["Likes green tea.", "Git > Never: Force-push.", "Git > Never: Rebase."]
    assert agent_api.call("PUT", f"/topics/{topic_id}/note", {"content": "", "base": "{"}).status_code == 422


def test_files_that_swap_their_names_do_so_in_the_other_folder_too(laptop, desktop):
    laptop.sync({"a.md": "- Likes tea.\n", "b.md": "- Owns a kite.\n"})
    desktop.sync()
    for old, new in (("a.md", "c.md"), ("b.md", "a.md"), ("c.md", "b.md")):
        (laptop.root / old).rename(laptop.root / new)
        laptop.sync()
    desktop.sync(), desktop.sync()
    assert desktop.files() == {"b.md": "- Likes tea.\n", "a.md": "- Owns a kite.\n"}


def test_a_new_file_under_a_name_that_a_note_took_elsewhere_is_merged_with_it(both, laptop, desktop):
    (laptop.root / "notes.md").rename(laptop.root / "rules.md")
    laptop.sync()
    desktop.sync({"rules.md": "- Likes tea.\n"}), desktop.sync()
    assert desktop.files() == {"rules.md": laptop.synced("rules.md")}
    assert "Likes tea." in laptop.read("rules.md") and "Fridays" in laptop.read("rules.md")


def test_while_the_models_load_a_folder_keeps_its_layout_and_another_gets_it_afterwards(
    alice, laptop, desktop, request
):
    laptop.sync({"notes.md": NOTE})
    facts.forget(alice, write(alice, "Kim is pregnant.").fact.id)
    arrive = request.getfixturevalue("without_models")
    assert laptop.synced() == NOTE != desktop.synced()
    arrive()
    assert desktop.synced() == NOTE


def test_a_reviewer_edits_a_note_in_the_dashboard_and_a_viewer_reads_it(
    both, alice, reviewer, viewer, laptop
):
    url = f"/owners/{alice.owner.id}/topics/{Topic.objects.get().id}/note"
    assert "1. Force-push to main." in viewer.get(url).text
    base = reviewer.get(url).context["note"].base
    laptop.edit("Version bumps", "Minor version bumps")
    typed = NOTE.replace("Fridays", "Mondays").replace("\n", "\r\n")
    assert "1 fact corrected." in reviewer.post(url, {"content": typed, "base": base}, follow=True).text
    assert laptop.synced() == NOTE.replace("Fridays", "Mondays").replace("Version", "Minor version")


def test_a_line_above_the_title_is_not_taken_for_the_same_line_below_it(laptop):
    laptop.sync({"notes.md": "# Notes\n- Likes tea.\n"})
    laptop.edit("# Notes", "- Likes tea.\n# Notes")
    assert laptop.read() == "- Likes tea.\n# Notes\n- Likes tea.\n"


def test_a_reviewers_correction_stays_in_the_file_when_the_agent_writes_the_old_line_again(
    both, alice, laptop
):
    facts.edit(alice, fact("Deploy on Fridays.").id, version=None, text="Deploy on Mondays.")
    laptop.sync()
    assert "held for review" in laptop.edit("Mondays", "Fridays")
    assert "Mondays" in laptop.read() and "Fridays" in laptop.read()


def test_a_correction_or_a_hold_in_one_project_holds_nothing_in_another(alice, machine):
    machine("shop", project="shop").sync({"notes.md": "- Uses npm.\n- Swims.\n"})
    facts.edit(alice, fact("Swims.").id, version=None, status="held")
    facts.edit(alice, fact("Uses npm.").id, version=None, text="Uses pnpm.")
    assert "2 added" in machine("blog", project="blog").sync({"notes.md": "- Uses npm.\n- Swims.\n"})
