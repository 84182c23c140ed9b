import shutil
from datetime import timedelta

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.utils import timezone

from memoryhub.consolidation.models import Proposal
from memoryhub.exchange import handlers, owner_writer, uploads
from memoryhub.exchange.models import Import
from memoryhub.jobs.models import Job
from memoryhub.memory import facts
from memoryhub.memory.models import Fact, Message, Source
from memoryhub.owners.models import Member, Owner
from memoryhub.owners.removal import remove_owner
from tests.exchange.support import archive, contents, counts, encoded, memory
from tests.support import DATA, fresh, recalled, remember, run_jobs


@pytest.fixture(autouse=True)
def no_uploads_left_over():
    shutil.rmtree(uploads.root(), ignore_errors=True)


def upload(client, name, content, **fields):
    response = client.post("/import/", {"file": SimpleUploadedFile(name, encoded(content)), **fields})
    assert response.status_code == 302, response.content
    run_jobs()
    return Import.objects.latest("id")


def press(client, record, button, **fields):
    assert client.post(f"/import/{record.id}/{button}", fields).status_code == 302
    run_jobs()
    return client.get(f"/import/{record.id}/").text


def store(tmp_path):
    return archive(tmp_path / "store.zip", contents(DATA / "maf-store")).read_bytes()


def test_an_upload_is_previewed_imported_deleted_and_undone(admin, alice, tmp_path):
    remember(alice, "Is vegetarian.", topic="Diet")
    record = upload(admin, "store.zip", store(tmp_path))
    preview = admin.get(f"/import/{record.id}/").text
    assert "Import 45 facts" in preview and "1 there already" in preview
    assert "&lt;script&gt;alert" in preview
    assert Fact.objects.count() == 1

    assert "Undo this import" in press(admin, record, "confirm")
    assert Fact.objects.count() == 46 and contents(uploads.root()) == {}
    assert admin.post(f"/import/{record.id}/confirm").status_code == 409
    assert Proposal.objects.filter(status="open", topic__title="Running").exists()

    facts.edit(alice, Fact.objects.get(text="Lives in Leeds.").id, version=None, text="Lived in Leeds.")
    report = press(admin, record, "undo")
    assert "facts that stayed: 2" in report and "Still in memory after the undo" in report
    assert memory("alice") == {"Diet": ["Is vegetarian."], "Home": ["Lived in Leeds."]}
    assert not Proposal.objects.filter(status="open").exclude(topic__gone="").exists()
    assert memory("田中花子") == {}
    cited = Source.objects.filter(fact__status="active").exclude(message_id="")
    assert {message.id for message in Message.objects.all()} == {source.message_id for source in cited}

    press(admin, upload(admin, "store.zip", store(tmp_path)), "confirm")
    assert len(recalled(alice)) == 20 and Message.objects.count() == 102


def test_a_file_that_names_no_owner_asks_for_one(reviewer, alice, bob):
    record = upload(reviewer, "notes.txt", "Likes tea.")
    assert "Whose memory is this?" in reviewer.get(f"/import/{record.id}/").text
    assert reviewer.post(f"/import/{record.id}/owner", {"owner": "bob"}).status_code == 403
    press(reviewer, record, "owner", owner="alice")
    press(reviewer, record, "confirm")
    assert recalled(alice) == ["Likes tea."]


@pytest.mark.parametrize("other", ["bob", "nobody-yet"])
def test_every_owner_that_an_upload_names_must_be_the_uploaders(reviewer, bob, other):
    record = upload(
        reviewer, "a.json", [{"memory": "Likes tea.", "user_id": key} for key in ("alice", other)]
    )
    assert record.status == "failed" and f"not a reviewer of the owner '{other}'" in record.error
    assert reviewer.post(f"/import/{record.id}/confirm").status_code == 409
    assert not Fact.objects.exists() and Owner.objects.count() == 2 and contents(uploads.root()) == {}


def test_the_scope_is_checked_again_when_the_import_runs(reviewer):
    record = upload(reviewer, "a.txt", "Likes tea.", owner="alice")
    Member.objects.update(role="viewer")
    assert "not a reviewer" in press(reviewer, record, "confirm")
    assert not Fact.objects.exists()


def test_a_viewer_cannot_upload_and_nobody_else_sees_an_upload(viewer, reviewer):
    assert viewer.post("/import/", {"file": SimpleUploadedFile("a.txt", b"x")}).status_code == 403
    record = upload(reviewer, "private.txt", "Likes tea.", owner="alice")
    assert viewer.get(f"/import/{record.id}/").status_code == 404
    assert "private.txt" not in viewer.get("/import/").text


def test_only_an_installation_admin_restores(admin, outsider, bob):
    remember(bob, "Keeps bees.")
    export = outsider.get(f"/owners/{bob.owner.id}/export?format=json").getvalue()
    assert "only an admin of the installation" in upload(outsider, "a.json", export).error
    remove_owner(bob.owner)
    press(admin, upload(admin, "a.json", export), "confirm")
    assert memory("bob") == {"Notes": ["Keeps bees."]}


def test_a_viewer_downloads_what_holds_nothing_forgotten_and_only_an_admin_everything(viewer, admin, alice):
    remember(alice, "Likes tea.")
    url = f"/owners/{alice.owner.id}/export?format="
    assert b"Likes tea." in viewer.get(url + "markdown").getvalue()
    assert viewer.get(url + "maf")["Content-Type"] == "application/zip"
    assert [viewer.get(each).status_code for each in (url + "json", "/export", url + "csv")] == [
        403,
        403,
        422,
    ]
    assert b"Likes tea." in admin.get("/export").getvalue()


def test_an_upload_that_is_discarded_or_left_is_deleted(reviewer):
    discarded, left, recent = (upload(reviewer, "a.txt", "Likes tea.", owner="alice") for _ in range(3))
    reviewer.post(f"/import/{discarded.id}/discard")
    Import.objects.filter(pk=left.pk).update(updated_at=timezone.now() - timedelta(hours=2))
    handlers.tidy()
    assert [path.name for path in uploads.root().iterdir()] == [recent.id]


def test_an_interrupted_job_goes_on_and_counts_each_fact_once(reviewer, alice, monkeypatch):
    texts = [f"Fact number {number}." for number in range(10)]
    record = upload(reviewer, "a.txt", "\n".join(texts), owner="alice")
    monkeypatch.setattr(owner_writer, "CHUNK", 2)
    commit = owner_writer.commit

    def dying(draft):
        committed = commit(draft)
        if Fact.objects.count() == 6:
            raise SystemExit
        return committed

    monkeypatch.setattr(owner_writer, "commit", dying)
    with pytest.raises(SystemExit):
        press(reviewer, record, "confirm")
    assert Fact.objects.count() == 4
    monkeypatch.setattr(owner_writer, "commit", commit)
    Job.objects.filter(status="running").update(status="queued")
    run_jobs()
    assert recalled(alice) == texts and counts(record) == (10, 0, 0, 0) and fresh(record).status == "done"
    press(reviewer, record, "undo")
    assert memory("alice") == {}


def test_pasted_text_is_previewed_whole_with_what_would_become_of_each_fact(reviewer, alice):
    _, kite = remember(alice, "Likes tea.", "Owns a red kite.", topic="General")
    facts.forget(alice, kite.id)
    new = ["Swims on Mondays.", "Speaks Welsh.", "Keeps bees.", "Plays chess."]
    text = "\r\n".join(["Likes tea.", "Owns a red kite.", "The password is hunter2!x", *new, new[0]])
    reviewer.post("/import/", {"text": text, "owner": "alice"})
    run_jobs()
    record = Import.objects.get()
    preview = reviewer.get(f"/import/{record.id}/").text
    counted = ("Import 4 facts", "2 there already", "1 held for review", "1 refused as forgotten")
    assert [part for part in (*counted, *new) if part not in preview] == []
    press(reviewer, record, "confirm")
    assert counts(record) == (4, 2, 1, 1)
    assert reviewer.post("/import/", {"text": " "}).status_code == 422
