import os
import sqlite3
import tempfile
from argparse import ArgumentParser
from contextlib import closing
from pathlib import Path

from django.conf import settings
from django.core.management import CommandError
from django.db import connection

from memoryhub.management import base


class Command(base.Command):
    help = "Copy a live SQLite installation into a new folder. To restore, use that folder as MEMORYHUB_DATA_DIR."
    # A copy made for an upgrade must be of the database as it was.
    migrates = False

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("path", type=Path)

    def handle(self, *, path: Path, **options: object) -> None:
        if connection.vendor != "sqlite":
            raise CommandError("This installation is on PostgreSQL. Use pg_dump, or `memoryhub export`.")
        if not connection.introspection.table_names():
            self.stderr.write(f"{settings.DATA_DIR} had no database, so this backs up an empty one.")
            base.prepare_database()
        path = path.resolve()
        if path.exists() and (not path.is_dir() or any(path.iterdir())):
            raise CommandError(f"{path} already exists. Name a new or empty folder.")
        path.parent.mkdir(parents=True, exist_ok=True)
        # The copy is renamed into place, so that a backup that exists is whole.
        with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
            draft = Path(scratch, "backup")
            draft.mkdir()
            try:
                with closing(sqlite3.connect(draft / "memoryhub.sqlite3")) as copy:
                    connection.connection.backup(copy)
            except sqlite3.Error as error:
                raise CommandError(f"The backup failed: {error}.") from error
            with (draft / "secret_key").open("w") as key:
                key.write(settings.SECRET_KEY)
                key.flush()
                os.fsync(key.fileno())
            draft.rename(path)
        self.stdout.write(f"Backed up to {path}.")
