import sqlite3
from contextlib import closing
from datetime import datetime, timedelta

import pytest
from django.core.management import CommandError, call_command
from django.db import connection
from django.utils import timezone

from memoryhub.erasure import requests, rewriting
from memoryhub.erasure.models import Receipt
from memoryhub.jobs.models import Job
from tests.support import fresh, remember, run_jobs

pytestmark = pytest.mark.django_db(transaction=True)


@pytest.fixture
def rewrites():
    """Each time that the table of facts was rewritten."""
    seen = []

    def note(execute, sql, *rest):
        if sql == "VACUUM" or (sql.startswith("VACUUM") and sql.endswith(" memory_fact")):
            seen.append(sql)
        return execute(sql, *rest)

    with connection.execute_wrapper(note):
        yield seen


def test_erasures_that_wait_together_share_one_rewrite(alice, bob, rewrites):
    jobs = [
        requests.erase_fact(scope, fact.id)
        for scope in (alice, bob)
        for fact in remember(scope, "Likes tea.", "Owns a kite.")
    ]
    run_jobs()
    assert ([fresh(job).status for job in jobs], len(rewrites)) == (["done"] * 4, 1)
    requests.erase_fact(alice, remember(alice, "Lives in Oslo.")[0].id)
    run_jobs()
    assert len(rewrites) == 2


@pytest.mark.skipif(connection.vendor != "sqlite", reason="Only SQLite waits for readers in this way.")
def test_a_long_read_puts_off_the_receipt_without_holding_writers_or_rewriting_again(alice, rewrites):
    def patience():
        return connection.connection.execute("PRAGMA busy_timeout").fetchone()[0]

    def briefly(execute, sql, *rest):
        assert "wal_checkpoint" not in sql or patience() <= 100
        return execute(sql, *rest)

    job, usual = requests.erase_fact(alice, remember(alice, "Likes tea.")[0].id), patience()
    with closing(sqlite3.connect(connection.settings_dict["NAME"])) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT count(*) FROM memory_fact").fetchone()
        with connection.execute_wrapper(briefly):
            run_jobs()
        assert (fresh(job).status, patience()) == ("queued", usual)
    Job.objects.update(run_after=timezone.now())
    run_jobs()
    assert (fresh(job).status, len(rewrites)) == ("done", 1)


@pytest.fixture
def large(settings):
    """Any database counts as one that takes long to rewrite."""
    settings.REWRITE_AT_ONCE_MEGABYTES = 0


def test_a_long_rewrite_waits_for_the_night_and_serves_every_erasure(alice, bob, api, rewrites, large):
    fact = remember(alice, "Likes tea.")[0]
    jobs = [requests.erase_fact(alice, fact.id), requests.erase_owner(bob)]
    run_jobs()
    assert ([fresh(job).status for job in jobs], rewrites, fresh(fact).text) == (["done"] * 2, [], "")
    (receipt,) = api.items("/receipts")
    due = datetime.fromisoformat(receipt["pending_until"])
    assert (receipt["stage"], receipt["at"], due.hour) == ("removed", None, 3)
    assert timedelta(0) < due - timezone.now() <= timedelta(days=1)
    assert abs(Job.objects.get(name=rewriting.JOB).run_after - due) < timedelta(seconds=5)

    Job.objects.update(run_after=timezone.now())
    Receipt.objects.update(rewrite_at=timezone.now())
    run_jobs()
    assert len(rewrites) == 1
    assert [(fresh(job).result["stage"], fresh(job).result["pending_until"]) for job in jobs] == [
        ("off_disk", None)
    ] * 2


def test_an_admin_can_ask_for_the_rewrite_now(alice, admin, reviewer, rewrites, large):
    job = requests.erase_fact(alice, remember(alice, "Likes tea.")[0].id)
    run_jobs()
    page = reviewer.get(f"/receipts/{job.id}").text
    assert "Pending until" in page and "Rewrite now" not in page
    assert "Rewrite now" in admin.get("/receipts/").text
    admin.post("/receipts/rewrite")
    run_jobs()
    assert len(rewrites) == 1 and "removed and off the disk" in reviewer.get(f"/receipts/{job.id}").text
    with pytest.raises(CommandError, match="No erasure waits"):
        call_command("rewrite")


def test_an_erasure_after_a_rewrite_has_begun_waits_for_the_next(alice, large):
    first, second = (
        requests.erase_fact(alice, fact.id) for fact in remember(alice, "Likes tea.", "Owns a kite.")
    )
    run_jobs()
    Receipt.objects.filter(pk=first.id).update(rewritten=True)
    Job.objects.update(run_after=timezone.now())
    run_jobs()
    assert [fresh(job).result["stage"] for job in (first, second)] == ["off_disk", "removed"]
    assert Job.objects.get(name=rewriting.JOB).status == "queued"
