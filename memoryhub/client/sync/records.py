"""What a folder was last sent of each note. The records lie outside the folder, and hold none of its text."""

import sqlite3
from pathlib import Path
from typing import Self

from pydantic import BaseModel

_SCHEMA = """
CREATE TABLE IF NOT EXISTS binding (owner TEXT, project TEXT);
CREATE TABLE IF NOT EXISTS files (path TEXT PRIMARY KEY, record TEXT);
CREATE TABLE IF NOT EXISTS intents (path TEXT PRIMARY KEY, record TEXT);
"""


class Busy(Exception):
    """Another sync of this folder is running."""


class Record(BaseModel):
    id: str
    # The digest of the file's content. It is empty while the file's deletion waits for review.
    digest: str
    base: str | None
    stamp: str
    waiting: list[str] = []


class Records:
    """While these are open, no other sync of the folder runs. Without a `location` they last only in memory."""

    def __init__(self, location: Path | None = None, *, wait: float = 30, read_only: bool = False) -> None:
        self._database = sqlite3.connect(location or ":memory:", timeout=wait, check_same_thread=False)
        try:
            self._database.executescript(
                f"PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE; {_SCHEMA} COMMIT;"
            )
        except sqlite3.OperationalError as error:
            self._database.close()
            if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
                raise Busy("Another sync of this folder is running.") from None
            raise
        if read_only:
            stored, self._database = self._database, sqlite3.connect(":memory:")
            stored.backup(self._database)
            stored.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._database.close()

    def binding(self) -> tuple[str, str] | None:
        """The owner and the project that the folder belongs to, once it has been synced."""
        found: tuple[str, str] | None = self._database.execute(
            "SELECT owner, project FROM binding"
        ).fetchone()
        return found

    def bind(self, owner: str, project: str) -> None:
        with self._database:
            self._database.execute("INSERT INTO binding VALUES (?, ?)", (owner, project))

    def clear(self, *, binding: bool) -> None:
        with self._database:
            self._database.execute("DELETE FROM files")
            self._database.execute("DELETE FROM intents")
            if binding:
                self._database.execute("DELETE FROM binding")

    def files(self) -> dict[str, Record]:
        return self._all("files")

    def intents(self) -> dict[str, Record]:
        """The records of the files that were about to be written when a sync was interrupted."""
        return self._all("intents")

    def _all(self, table: str) -> dict[str, Record]:
        rows = self._database.execute(f"SELECT path, record FROM {table}")
        return {path: Record.model_validate_json(record) for path, record in rows}

    def intend(self, path: str, record: Record) -> None:
        with self._database:
            self._database.execute("REPLACE INTO intents VALUES (?, ?)", (path, record.model_dump_json()))

    def abandon(self, path: str) -> None:
        with self._database:
            self._database.execute("DELETE FROM intents WHERE path = ?", (path,))

    def save(self, path: str, record: Record, *, instead_of: str = "") -> None:
        """A record that has no base only removes the earlier one."""
        with self._database:
            self._database.execute("DELETE FROM intents WHERE path = ?", (path,))
            self._database.execute("DELETE FROM files WHERE path IN (?, ?)", (path, instead_of))
            if record.base is not None:
                self._database.execute("INSERT INTO files VALUES (?, ?)", (path, record.model_dump_json()))
