import sqlite3
from contextlib import closing

import pytest
from django.db import connection
from django.utils import timezone

from memoryhub.erasure import requests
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
