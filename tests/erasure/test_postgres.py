"""On PostgreSQL, "off the disk" is claimed only when no table's file has the text."""

import os
from contextlib import contextmanager
from urllib.parse import urlsplit

import psycopg
import pytest
from django.db import connection

from memoryhub.erasure import requests
from memoryhub.jobs.models import Job
from tests.erasure.support import SECRET
from tests.erasure.test_receipts import run_again
from tests.live import eventually
from tests.memory.test_citations import say
from tests.support import run_jobs, write

pytestmark = [
    pytest.mark.django_db(transaction=True),
    pytest.mark.skipif(connection.vendor != "postgresql", reason="These are about PostgreSQL."),
]


def connect(database=None):
    url = urlsplit(os.environ["TEST_DATABASE_URL"])._replace(
        path=f"/{database or connection.settings_dict['NAME']}"
    )
    return psycopg.connect(url.geturl())


def files_with(word):
    """The files of this database's tables, indexes and catalogs that have the word."""
    with connection.cursor() as cursor:
        cursor.execute("CHECKPOINT")
        cursor.execute(
            "SELECT relname FROM pg_class WHERE pg_relation_filepath(oid) IS NOT NULL AND NOT relisshared"
            " AND position(convert_to(%s, 'UTF8') IN pg_read_binary_file(pg_relation_filepath(oid))) > 0",
            [word],
        )
        return [name for (name,) in cursor.fetchall()]


@contextmanager
def an_older_snapshot():
    with connect() as reader:
        reader.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
        reader.execute("SELECT 1 FROM auth_user")
        yield


@contextmanager
def a_transaction_in_another_database():
    with connect("postgres") as other:
        other.execute("SELECT pg_current_xact_id()")
        yield


@contextmanager
def a_lock_as_a_backup_holds():
    with connect() as reader:
        reader.execute("LOCK TABLE memory_fact IN ACCESS SHARE MODE")
        yield


def start_erasure(alice, api):
    say(api, SECRET, SECRET)
    fact = write(alice, SECRET, session="s").fact
    with connection.cursor() as cursor:
        cursor.execute("ANALYZE memory_message")
    assert {"memory_fact", "pg_statistic"} <= set(files_with("Quervain"))
    return lambda: api.post(f"/facts/{fact.id}/erase")["id"]


def finished(api, job_id):
    run_again()
    job = api.get(f"/jobs/{job_id}")
    return job["status"] != "queued" and job


@pytest.mark.parametrize(
    "obstacle", [an_older_snapshot, a_transaction_in_another_database, a_lock_as_a_backup_holds]
)
def test_the_second_stage_waits_for_what_would_keep_the_text(alice, bob, api, obstacle):
    erase = start_erasure(alice, api)
    with obstacle():
        job_id = erase()
        run_jobs(patient=False)
        job = api.get(f"/jobs/{job_id}")
        assert (job["status"], job["result"]["stage"]) == ("queued", "removed")
        assert "export or a backup" in job["waiting_for"]
        assert write(bob, "Likes tea.").outcome == "stored"
    assert eventually(lambda: finished(api, job_id))["result"]["stage"] == "off_disk"
    assert files_with("Quervain") == files_with("quervain") == []


def test_a_table_that_was_skipped_fails_the_erasure_and_is_named(alice, api):
    job_id = start_erasure(alice, api)()
    with connection.cursor() as cursor:
        role = f"guest_{connection.settings_dict['NAME']}"
        cursor.execute(
            f"CREATE ROLE {role}; GRANT ALL ON ALL TABLES IN SCHEMA public TO {role}; SET ROLE {role}"
        )
        try:
            job = eventually(lambda: finished(api, job_id))
        finally:
            cursor.execute(f"RESET ROLE; DROP OWNED BY {role}; DROP ROLE {role}")
    assert (job["status"], job["result"]["stage"]) == ("failed", "removed")
    assert "skipped the table" in job["error"]
    api.post(f"/jobs/{job_id}/retry")
    assert eventually(lambda: finished(api, job_id))["status"] == "done"
    assert files_with("Quervain") == []


def test_the_statistics_of_a_table_that_is_left_empty_go_too(alice, api):
    start_erasure(alice, api)
    job_id = requests.erase_owner(alice).id

    def is_done():
        run_again()
        return Job.objects.get(pk=job_id).status == "done"

    eventually(is_done)
    assert files_with("Quervain") == []
