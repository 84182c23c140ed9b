"""SQLite has no statistics here, so it plans a query on a few rows just as on millions."""

import re

import pytest
from django.apps import apps
from django.db import connection

from tests.sweep import filled, routes
from tests.world import populate

pytestmark = pytest.mark.skipif(connection.vendor != "sqlite", reason="These are about SQLite's planner.")

GROWING_TABLE = re.compile(r"SCAN (memory_(fact|message|pair)|approvals_approval|consolidation_proposal)\b")


def steps_of(client, url):
    """Each step of each query that the page makes."""
    queries = []

    def noting(execute, sql, parameters, many, context):
        if sql.startswith("SELECT"):
            queries.append((sql, parameters))
        return execute(sql, parameters, many, context)

    with connection.execute_wrapper(noting):
        client.get(url)
    with connection.cursor() as cursor:
        return [
            row[3] for sql, values in queries for row in cursor.execute(f"EXPLAIN QUERY PLAN {sql}", values)
        ]


@pytest.mark.parametrize("person", ["admin", "reviewer"])
def test_the_inbox_reads_only_the_rows_that_wait(alice, person, request):
    populate(alice)
    partial = {index.name for model in apps.get_models() for index in model._meta.indexes if index.condition}
    steps = steps_of(request.getfixturevalue(person), "/")
    assert any("memory_pair" in step for step in steps)
    assert [step for step in steps if GROWING_TABLE.match(step) and step.split()[-1] not in partial] == []


def test_no_page_makes_sqlite_build_an_index_of_its_own(alice, admin):
    ids = populate(alice)
    pages = [filled(route, ids) for route in routes() if not route.startswith(("/api/", "/accounts/"))]
    assert [(url, step) for url in pages for step in steps_of(admin, url) if "AUTOMATIC" in step] == []
