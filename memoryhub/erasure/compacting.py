"""Deleted text stays readable in a database's free space until its files are rewritten."""

import shutil
from pathlib import Path

from django.conf import settings
from django.db import OperationalError, connection

from memoryhub.core.errors import is_disk_trouble
from memoryhub.core.transactions import writing
from memoryhub.erasure import postgres
from memoryhub.erasure.models import Receipt
from memoryhub.jobs.registry import RetryLater

# While a checkpoint waits for readers it keeps every writer out, so it waits only this many milliseconds.
CHECKPOINT_PATIENCE = 100
SECONDS_UNTIL_SPACE_IS_TRIED = 60
NO_SPACE = "The disk has no room to rewrite the database. Free some space, and the erasure goes on by itself."


def is_quick() -> bool:
    """Whether a rewrite would keep others waiting for about a second at most."""
    if connection.vendor == "sqlite":
        size = Path(connection.settings_dict["NAME"]).stat().st_size
    else:
        size = postgres.largest_table_bytes()
    return bool(size <= settings.REWRITE_AT_ONCE_MEGABYTES * 2**20)


def empty_log() -> None:
    """SQLite overwrites what is deleted, but its log has the old pages. Emptying that keeps nobody waiting."""
    if connection.vendor == "sqlite":
        _checkpoint()


def compact(receipt: Receipt) -> None:
    """Return once the receipt's text is off the disk. Until then, raise `RetryLater` with the reason."""
    receipt.refresh_from_db()
    try:
        if connection.vendor == "sqlite":
            _compact_sqlite(receipt)
        elif not receipt.rewritten:
            postgres.rewrite(receipt)
    except OperationalError as error:
        if is_disk_trouble(error):
            raise RetryLater(SECONDS_UNTIL_SPACE_IS_TRIED, NO_SPACE) from None
        raise


def _compact_sqlite(receipt: Receipt) -> None:
    if not receipt.rewritten:
        # One rewrite serves every erasure that had removed its text before it began.
        served = list(Receipt.awaiting_rewrite().values_list("id", flat=True))
        if not _has_room():
            raise RetryLater(SECONDS_UNTIL_SPACE_IS_TRIED, NO_SPACE)
        with connection.cursor() as cursor:
            cursor.execute("VACUUM")
        with writing():
            Receipt.objects.filter(pk__in=served).update(rewritten=True)
    if not _checkpoint():
        raise RetryLater(2, "A long read, such as an export, still needs the database's old pages.")


def _has_room() -> bool:
    """A rewrite makes a temporary copy, and writes it back through the log. Trying without room fills the disk."""
    file = Path(connection.settings_dict["NAME"])
    return shutil.disk_usage(file.parent).free > 2 * file.stat().st_size


def _checkpoint() -> bool:
    with connection.cursor() as cursor:
        (usual,) = cursor.execute("PRAGMA busy_timeout").fetchone()
        cursor.execute(f"PRAGMA busy_timeout = {CHECKPOINT_PATIENCE}")
        try:
            for _ in range(3):
                was_blocked, *_ = cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
                if not was_blocked:
                    return True
            return False
        finally:
            cursor.execute(f"PRAGMA busy_timeout = {usual}")
