"""What a sync does and does not do on disk."""

import os

import httpx
import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from memoryhub.client.sync.command import records_of
from memoryhub.client.sync.engine import Refused
from memoryhub.client.sync.folder import Folder
from memoryhub.client.sync.records import Busy
from memoryhub.client.transport import MemoryHubError, Sender
from memoryhub.memory import facts
from memoryhub.memory.models import Fact
from memoryhub.notes.models import Note
from tests.exchange.support import contents, folder
from tests.notes.support import fact, open_proposals
from tests.sweep import database

TEA = "- Likes tea.\n"


@pytest.fixture
def edited_on_the_server(alice, laptop):
    laptop.sync({"notes.md": TEA})
    facts.edit(alice, fact("Likes tea.").id, version=None, text="Likes green tea.")


def test_a_dry_run_says_what_would_happen_and_changes_nothing(
    edited_on_the_server, laptop, desktop, tmp_path
):
    desktop.sync()
    desktop.sync({"theirs.md": "- Swims.\n"})
    folder(laptop.root, {"new.md": "- Owns a kite.\n"})
    before = database()["memory_fact"], list(Note.objects.values()), contents(tmp_path)
    said = laptop.sync(dry_run=True)
    assert (database()["memory_fact"], list(Note.objects.values()), contents(tmp_path)) == before
    assert said == laptop.sync()
    assert said.splitlines() == [
        "new.md: 1 added.",
        "notes.md: updated here (+1 -1 lines).",
        "theirs.md: created here.",
    ]


def test_a_file_that_changes_during_a_sync_is_left_and_both_edits_survive(
    edited_on_the_server, laptop, monkeypatch
):
    write_draft = Folder.write_draft

    def slow(*arguments):
        folder(laptop.root, {"notes.md": f"{TEA}- Swims.\n"})
        write_draft(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(Folder, "write_draft", slow)
        assert "changed during the sync" in laptop.sync()
    assert laptop.files() == {"notes.md": f"{TEA}- Swims.\n"}
    assert laptop.synced() == "- Likes green tea.\n- Swims.\n"


def test_a_write_between_the_last_check_and_the_rename_is_put_back(edited_on_the_server, laptop, monkeypatch):
    replace, path = os.replace, laptop.root / "notes.md"

    def late(*arguments):
        monkeypatch.setattr(os, "replace", replace)
        path.write_text(f"{TEA}- Swims.\n")
        replace(*arguments)

    monkeypatch.setattr(os, "replace", late)
    assert "changed during the sync" in laptop.sync() and laptop.files() == {"notes.md": f"{TEA}- Swims.\n"}


def test_a_file_keeps_its_permissions(edited_on_the_server, laptop):
    (laptop.root / "notes.md").chmod(0o640)
    assert "green" in laptop.synced() and (laptop.root / "notes.md").stat().st_mode & 0o777 == 0o640


def test_no_link_is_followed_up_or_down(laptop, desktop, tmp_path):
    outside = folder(tmp_path / "outside", {"private.md": "- Owes money.\n"})
    laptop.sync({"notes.md": TEA, "sub/more.md": "- Swims.\n"})
    desktop.root.mkdir()
    (desktop.root / "sub").symlink_to(outside)
    (desktop.root / "link.md").symlink_to(outside / "private.md")
    desktop.project = "default"
    assert desktop.sync().count("Links are not followed") == 2
    (laptop.root / "notes.md").unlink()
    (laptop.root / "notes.md").symlink_to(outside / "private.md")
    laptop.sync()
    assert contents(outside) == {"private.md": b"- Owes money.\n"}
    assert (Fact.objects.count(), open_proposals()) == (2, [])


@pytest.mark.parametrize(
    "path", ["../out.md", "a/../../out.md", "{root}/out.md", "..\\out.md", "run.sh", ".git/a.md"]
)
def test_a_path_from_the_server_cannot_leave_the_folder_or_name_another_kind_of_file(
    laptop, desktop, tmp_path, path
):
    laptop.sync({"notes.md": TEA})
    Note.objects.update(path=path.format(root=tmp_path))
    laptop.sync(), desktop.sync({})
    assert [name for name in contents(tmp_path) if not name.startswith("state/")] == ["laptop/notes.md"]


def test_the_server_refuses_such_a_path_too(agent_api):
    response = agent_api.call("POST", "/notes/sync", {"path": "../out.md", "content": TEA})
    assert (response.status_code, response.json()) == (422, {"detail": "The path leads outside the folder."})


def test_a_file_that_is_not_utf8_is_named_and_left_alone(edited_on_the_server, laptop):
    said = laptop.sync(
        {"notes.md": "- Café\n".encode("cp1252"), "wide.md": TEA.encode("utf-16-le"), "ok.md": "- Swims.\n"}
    )
    assert said.count("UTF-8") >= 2 and "ok.md: 1 added" in said
    assert (laptop.root / "notes.md").read_bytes() == b"- Caf\xe9\n" and open_proposals() == []


def test_a_single_file_syncs_alone(machine):
    one, two = machine("one", project="shop"), machine("two", project="shop")
    one.sync({"CLAUDE.md": TEA, "README.md": "- Swims.\n"}, target="CLAUDE.md")
    machine("other", project="shop").sync({"other.md": "- Runs.\n"})
    one.sync(target="CLAUDE.md"), two.sync(target="CLAUDE.md")
    assert two.files() == {"CLAUDE.md": TEA} and len(one.files()) == Fact.objects.count() == 2


def test_a_folder_with_notes_joins_an_existing_project_only_by_name_and_then_stays_in_it(laptop, desktop):
    laptop.sync({"notes.md": TEA})
    with pytest.raises(Refused, match="--project default"):
        desktop.sync({"other.md": "- Swims.\n"})
    desktop.project = "blog"
    desktop.sync()
    desktop.project = None
    assert desktop.sync() == "" and list(desktop.files()) == ["other.md"]
    desktop.project = "default"
    with pytest.raises(Refused, match="belongs to the project 'blog'"):
        desktop.sync()


def test_a_folder_that_is_gone_as_a_whole_fills_again(laptop):
    laptop.sync({"notes.md": TEA})
    laptop.root.rename(laptop.root.with_name("moved"))
    assert laptop.synced() == TEA and open_proposals() == []


def test_a_server_that_does_not_know_the_notes_gets_them_and_deletes_none(laptop):
    laptop.sync({"notes.md": TEA})
    Note.objects.all().delete()
    assert "1 added" in laptop.sync() and laptop.read() == TEA


def test_a_server_that_is_down_changes_nothing(edited_on_the_server, laptop, monkeypatch):
    def refuse(request):
        raise httpx.ConnectError("Connection refused")

    laptop.client._http = httpx.Client(transport=httpx.MockTransport(refuse))
    with pytest.raises(MemoryHubError, match="did not answer"):
        laptop.sync()
    assert laptop.files() == {"notes.md": TEA}


def test_only_one_sync_of_a_folder_runs_at_a_time(laptop):
    with records_of(Folder.at(laptop.root), wait=0), pytest.raises(Busy):
        laptop.sync()


def test_unchanged_files_cost_one_call_and_the_same_queries_however_many_there_are(machine, monkeypatch):
    send, calls, queries = Sender.send, [], []
    monkeypatch.setattr(Sender, "send", lambda client, call: calls.append(call) or send(client, call))
    for size in (1, 12):
        each = machine(f"of{size}", project=f"of{size}")
        each.sync({f"{number}.md": TEA for number in range(size)})
        calls.clear()
        with CaptureQueriesContext(connection) as captured:
            assert each.sync() == ""
        queries.append((len(calls), len(captured)))
    assert queries[0] == queries[1] and queries[0][0] == 1
