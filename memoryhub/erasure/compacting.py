"""Deleted text stays readable in a database's free space until the file is rewritten."""

from django.apps import apps
from django.db import connection

from memoryhub.core.transactions import writing
from memoryhub.erasure.models import Receipt
from memoryhub.jobs.registry import RetryLater
from memoryhub.owners.models import is_owned

# Milliseconds. While a checkpoint waits for readers, it keeps every writer out.
PATIENCE = 100


def compact(receipt: Receipt) -> None:
    """One rewrite serves every erasure that had removed its text before it began."""
    waiting = list(
        Receipt.objects.filter(rewritten=False).exclude(remaining=None).values_list("id", flat=True)
    )
    if receipt.id in waiting:
        _rewrite()
        with writing():
            Receipt.objects.filter(pk__in=waiting).update(rewritten=True)
    if connection.vendor == "sqlite" and not _empty_log():
        raise RetryLater(2)  # A long read, such as an export, still needs the old pages.


def _rewrite() -> None:
    with connection.cursor() as cursor:
        if connection.vendor == "sqlite":
            cursor.execute("VACUUM")
            return
        # Every table, since rows that were deleted earlier may have held the text too.
        # ANALYZE as well, since the planner's statistics hold sample values.
        for model in filter(is_owned, apps.get_models()):
            cursor.execute(f"VACUUM (FULL, ANALYZE) {model._meta.db_table}")


def _empty_log() -> bool:
    with connection.cursor() as cursor:
        (usual,) = cursor.execute("PRAGMA busy_timeout").fetchone()
        cursor.execute(f"PRAGMA busy_timeout = {PATIENCE}")
        try:
            return any(not cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0] for _ in range(3))
        finally:
            cursor.execute(f"PRAGMA busy_timeout = {usual}")
