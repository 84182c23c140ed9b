"""Rewriting PostgreSQL's tables, so that removed text leaves their files."""

from django.apps import apps
from django.db import OperationalError, connection
from django.db.backends.utils import CursorWrapper
from psycopg import errors

from memoryhub.core.errors import Unavailable
from memoryhub.core.transactions import writing
from memoryhub.erasure import places
from memoryhub.erasure.models import Receipt
from memoryhub.jobs.registry import RetryLater

# Everyone who needs a table queues behind a rewrite that waits for it, so the rewrite soon gives up.
LOCK_TIMEOUT = "300ms"
PAUSE_SECONDS = 2
# The planner's statistics hold sample values from the tables.
STATISTICS = "pg_statistic"
OLDER_TRANSACTION = (
    "A transaction that began before the erasure is still open, as during an export or a backup."
)
SKIPPED = (
    "The text is removed, but may still be on the disk: PostgreSQL skipped the table {table}, which memoryhub's "
    "role may not rewrite. Make that role the owner of the database and its tables, then retry."
)

# A rewrite keeps every row that a running transaction of any database, a snapshot of this one, or a replica may need.
_IS_STILL_NEEDED = """
    SELECT pg_snapshot_xmin(pg_current_snapshot()) <= %(horizon)s::text::xid8 OR EXISTS (
        SELECT FROM (
            SELECT backend_xmin FROM pg_stat_activity
            WHERE pid != pg_backend_pid() AND (datname = current_database() OR datname IS NULL)
            UNION ALL SELECT xmin FROM pg_replication_slots
        ) AS readers (oldest)
        WHERE age(oldest) >= age(xid(%(horizon)s::text::xid8))
    )
"""
_LARGEST_TABLE = "SELECT max(pg_total_relation_size(name::regclass)) FROM unnest(%s::text[]) AS name"
_STATISTICS_OF_EMPTY_TABLE = """
    SELECT quote_ident(attname), format_type(atttypid, atttypmod)
    FROM pg_class JOIN pg_attribute ON attrelid = pg_class.oid JOIN pg_stats USING (attname)
    WHERE pg_class.oid = %s::regclass AND tablename = relname AND schemaname = current_schema
        AND reltuples = 0 AND pg_has_role(relowner, 'USAGE')
"""


def rewrite(receipt: Receipt) -> None:
    """Go on with the rewrite for this receipt, and for every other whose text was removed by the same time."""
    with connection.cursor() as cursor:
        if receipt.horizon is None:
            _set_horizon(cursor)
            receipt.refresh_from_db()
        cursor.execute(_IS_STILL_NEEDED, {"horizon": receipt.horizon})
        if cursor.fetchone()[0]:
            raise RetryLater(PAUSE_SECONDS, OLDER_TRANSACTION)
        served = Receipt.awaiting_rewrite().filter(horizon=receipt.horizon)
        for table in (*_tables(), STATISTICS):
            if table not in receipt.rewritten_tables:
                if not _rewrite_table(cursor, table):
                    # The table's statistics were skipped too, so a retry has to begin again.
                    with writing():
                        served.update(horizon=None, rewritten_tables=[])
                    raise Unavailable(SKIPPED.format(table=table))
                receipt.rewritten_tables.append(table)
                with writing():
                    served.update(rewritten_tables=receipt.rewritten_tables)
    with writing():
        served.update(rewritten=True, horizon=None, rewritten_tables=[])


def _tables() -> list[str]:
    """Every table that can hold text, since rows that were deleted earlier may have had it too.

    An erased owner's keys and names are in the other tables as well.
    """
    ours = [model for model in apps.get_models() if model.__module__.startswith("memoryhub.")]
    if not Receipt.awaiting_rewrite().filter(subject=Receipt.Subject.OWNER).exists():
        ours = [model for model in ours if model._meta.label in places.WITH_TEXT]
    return [model._meta.db_table for model in ours]


def largest_table_bytes() -> int:
    """Tables are rewritten one at a time, so the longest wait is that for the largest."""
    with connection.cursor() as cursor:
        cursor.execute(_LARGEST_TABLE, [_tables()])
        return int(cursor.fetchone()[0])


def _run_impatiently(cursor: CursorWrapper, statement: str, table: str) -> None:
    cursor.execute(f"SET lock_timeout = '{LOCK_TIMEOUT}'")
    try:
        cursor.execute(statement)
    except OperationalError as error:
        if isinstance(error.__cause__, errors.LockNotAvailable | errors.DeadlockDetected):
            raise RetryLater(
                PAUSE_SECONDS, f"The table {table} is in use, as during an export or a backup."
            ) from None
        raise
    finally:
        cursor.execute("RESET lock_timeout")


def _set_horizon(cursor: CursorWrapper) -> None:
    """Renew the statistics, and note a transaction that is later than that and than the removals."""
    served = list(Receipt.awaiting_rewrite().filter(horizon=None).values_list("id", flat=True))
    for table in _tables():
        _renew_statistics(cursor, table)
    with writing():
        cursor.execute("SELECT pg_current_xact_id()::text::bigint")
        Receipt.objects.filter(pk__in=served, horizon=None).update(horizon=cursor.fetchone()[0])


def _renew_statistics(cursor: CursorWrapper, table: str) -> None:
    _run_impatiently(cursor, f"ANALYZE {table}", table)
    # ANALYZE leaves the old statistics of an empty table. Setting a column's type again drops them.
    cursor.execute(_STATISTICS_OF_EMPTY_TABLE, [table])
    changes = [f"ALTER {column} TYPE {column_type}" for column, column_type in cursor.fetchall()]
    if changes:
        _run_impatiently(cursor, f"ALTER TABLE {table} {', '.join(changes)}", table)


def _rewrite_table(cursor: CursorWrapper, table: str) -> bool:
    """Whether it was rewritten. PostgreSQL only warns when it skips a table, so the proof is a new file."""

    def file_of_table() -> int:
        cursor.execute("SELECT pg_relation_filenode(%s)", [table])
        return int(cursor.fetchone()[0])

    before = file_of_table()
    _run_impatiently(cursor, f"VACUUM (FULL) {table}", table)
    return file_of_table() != before
