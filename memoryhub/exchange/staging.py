"""Filling and verifying tables without holding SQLite's one lock, which every other writer would wait for.

A temporary table hides the real one of the same name, from this connection alone, and writing to it locks nothing.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from django.db import connection
from django.db.models import Model

from memoryhub.core.transactions import writing


@contextmanager
def staged(models: Sequence[type[Model]], fill: Callable[[], None]) -> Iterator[None]:
    """Run `fill`, which inserts rows of these models. The block runs in the transaction that stores them."""
    if connection.vendor != "sqlite":
        with writing():
            fill()
            yield
        return
    tables = [model._meta.db_table for model in models]
    try:
        for table in tables:
            _hide(table)
        fill()
        for table in tables:
            _run(f"ALTER TABLE temp.{table} RENAME TO staged_{table}")
        with writing():
            for table in tables:
                _run(f"INSERT INTO main.{table} SELECT * FROM staged_{table}")
            yield
    finally:
        for table in tables:
            _run(f"DROP TABLE IF EXISTS temp.{table}")
            _run(f"DROP TABLE IF EXISTS temp.staged_{table}")


def _hide(table: str) -> None:
    """The empty copy gets an index wherever the real table has one, so that it is as quick to verify."""
    with connection.cursor() as cursor:
        constraints = connection.introspection.get_constraints(cursor, table).values()
    indexed = {
        ", ".join(f'"{column}"' for column in each["columns"])
        for each in constraints
        if each["index"] or each["unique"] or each["primary_key"]
    }
    _run(f"CREATE TEMP TABLE {table} AS SELECT * FROM main.{table} WHERE 0")
    for number, columns in enumerate(sorted(indexed)):
        _run(f"CREATE INDEX temp.{table}_{number} ON {table} ({columns})")


def _run(statement: str) -> None:
    with connection.cursor() as cursor:
        cursor.execute(statement)
