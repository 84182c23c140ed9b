import shutil
from types import SimpleNamespace

import pytest
from django.db import connection
from django.urls import reverse
from django.utils import timezone

from memoryhub.exchange import uploads
from memoryhub.jobs.models import Job
from memoryhub.meaning.loader import Status
from memoryhub.memory.model_loader import loader
from tests.erasure.support import SECRET, erase, everything
from tests.support import Api, fresh, remember, run_jobs, write

pytestmark = pytest.mark.django_db(transaction=True)


def run_again():
    Job.objects.update(run_after=timezone.now())
    run_jobs()


def test_a_receipt_counts_a_spared_fact_and_a_waiting_upload_that_have_the_wording(alice, api, admin):
    fact, spared = remember(alice, SECRET, f"Sadly: {SECRET[:-1]}, which hurts.")
    for text in (f"- {SECRET}\n", "- Likes tea.\n"):
        uploads.receive(admin.user, name="notes.md", chunks=[text.encode()], owner="alice")
    receipt = erase(api, fact, spare=[spared.id])
    assert (receipt["remaining"], receipt["left"]["spared"], receipt["left"]["uploads"]) == (
        2,
        [spared.id],
        1,
    )
    assert {"facts", "messages", "uploads"} <= set(receipt["checked"])
    page = admin.get(reverse("receipt", args=[receipt["id"]])).text
    assert "something is left" in page and "nothing left" not in page and spared.text in page
    shutil.rmtree(uploads.root())


def test_receipts_outlive_their_owner_and_are_found_by_its_key(alice, bob, api, admin, outsider):
    earlier = erase(api, write(alice, SECRET).fact)["id"]
    wide = Api(None, "reviewer")
    last = wide.post("/owner/erase", {"confirm": "alice"}, owner="alice")["id"]
    run_jobs()
    assert b"alice" not in everything()
    assert [receipt["id"] for receipt in wide.items("/receipts", owner="alice")] == [last, earlier]
    assert wide.items("/receipts", owner="bob") == []
    assert wide.call("GET", f"/receipts/{earlier}", owner="bob").status_code == 404

    found = admin.get(reverse("receipts"), {"key": "alice"}).text
    assert reverse("receipt", args=[earlier]) in found and last in found
    download = admin.get(reverse("download_receipt", args=[earlier]))
    assert download.json() == wide.get(f"/receipts/{earlier}", owner="alice")
    assert download["Content-Disposition"].startswith("attachment")
    assert earlier not in outsider.get(reverse("receipts"), {"key": "alice"}).text
    assert outsider.get(reverse("receipt", args=[earlier])).status_code == 404


def test_an_erasure_waits_for_the_models_and_goes_on_by_itself(alice, api, without_models, monkeypatch):
    fact = write(alice, SECRET).fact
    monkeypatch.setattr(loader, "status", Status("failed", error="The hub is down."))
    job = api.post(f"/facts/{fact.id}/erase")
    run_jobs()
    waiting = api.get(f"/jobs/{job['id']}")
    assert (waiting["status"], fresh(fact).status) == ("queued", "forgotten")
    assert "local models" in waiting["waiting_for"]
    without_models()
    run_again()
    assert (api.get(f"/jobs/{job['id']}")["status"], fresh(fact).status) == ("done", "erased")


@pytest.mark.skipif(
    connection.vendor != "sqlite", reason="Only SQLite's disk is known to be memoryhub's own."
)
def test_without_room_the_text_is_removed_and_the_second_stage_waits(alice, api, reviewer, monkeypatch):
    job = api.post(f"/facts/{write(alice, SECRET).fact.id}/erase")
    with monkeypatch.context() as full:
        full.setattr(shutil, "disk_usage", lambda folder: SimpleNamespace(free=1000))
        run_jobs()
    waiting = api.get(f"/jobs/{job['id']}")
    assert (waiting["status"], waiting["result"]["stage"], waiting["result"]["at"]) == (
        "queued",
        "removed",
        None,
    )
    page = reviewer.get(reverse("receipt", args=[job["id"]])).text
    assert "no room" in page and "may still be in the database" in page and b"quervain" not in everything()
    run_again()
    done = api.get(f"/jobs/{job['id']}")
    assert (done["status"], done["result"]["stage"], done["waiting_for"]) == ("done", "off_disk", "")
