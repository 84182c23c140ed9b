"""Writing and reading files as they are stored. What goes to a model passes `view.View`."""

from collections.abc import Callable
from dataclasses import dataclass

from django.db import connection
from django.db.models import QuerySet

from memoryhub.core import limits
from memoryhub.core.errors import Conflict, NotFound, TooLarge
from memoryhub.harness.files import paths, text
from memoryhub.harness.models import File, FileVersion
from memoryhub.memory.models import Session
from memoryhub.owners.scope import Can, Scope, owner_transaction

MAX_LENGTH = 10_000_000


def _under(rows: QuerySet[File], prefix: str) -> QuerySet[File]:
    if not prefix:
        return rows
    if connection.vendor == "sqlite":
        # SQLite's `startswith` ignores case and reads every row. A prefix ends in "/", and "0" comes next.
        return rows.filter(path__gte=prefix, path__lt=f"{prefix[:-1]}0")
    return rows.filter(path__startswith=prefix)


@dataclass(frozen=True)
class Folder:
    """A session's working files, or without a session the owner's shared ones."""

    scope: Scope
    session: Session | None = None
    # The run is noted on each version that is written.
    run_id: str | None = None

    def rows(self) -> QuerySet[File]:
        """Return the files, with the deleted ones."""
        rows = self.scope.rows(File).filter(session=self.session)
        return rows.select_related("current").defer("current__content")

    def files(self, directory: str | None = None) -> QuerySet[File]:
        return _under(self.rows().exclude(current=None), paths.prefix(directory))

    def _valid(self, path: str) -> str:
        return paths.valid(path, flat=self.session is not None)

    def get(self, path: str) -> File:
        found = self.scope.checked(self.files().filter(path=self._valid(path)))
        if not found:
            raise NotFound("No such file.")
        return found[0]

    def read(self, path: str) -> str:
        return content_of(self.get(path))

    def write(
        self, path: str, content: str, *, overwrite: bool, description: str | None = None, encoding: str = ""
    ) -> File:
        """Store the next version. A `description` of None leaves the one that it has."""
        self.scope.require(Can.WRITE)
        path = self._valid(path)
        limits.checked(content, "file", MAX_LENGTH, required=False)
        limits.checked(description or "", "description", limits.SUMMARY, required=False)
        self.scope.lock_owner()
        with owner_transaction(self.scope.owner.id):
            file = self.rows().filter(path=path).first()
            if file and file.current and not overwrite:
                raise Conflict(
                    "This file exists already, and was left as it is. Set overwrite to replace it."
                )
            if not (file and file.current):
                self._check_place(path)
            file = file or File.objects.create(owner=self.scope.owner, session=self.session, path=path)
            if description is not None:
                file.description = description
            if not encoding:
                # A file in another encoding probably came from Excel, which reads UTF-8 only behind a byte order mark.
                needs_mark = file.current and file.current.encoding != "utf-8"
                encoding = "utf-8-sig" if needs_mark else "utf-8"
            return self._add(file, content=content, size=len(content), encoding=encoding)

    def upload(self, path: str, data: bytes, *, overwrite: bool, encoding: str = "") -> File:
        if len(data) > MAX_LENGTH:
            raise TooLarge(f"The file has {len(data):,} bytes; the limit is {MAX_LENGTH:,}.")
        content, encoding = text.decoded(data, encoding)
        return self.write(path, content, overwrite=overwrite, encoding=encoding)

    def edit(self, path: str, change: Callable[[str], str]) -> File:
        """Read, change and write with no other writer in between."""
        with owner_transaction(self.scope.owner.id):
            return self.write(path, change(self.read(path)), overwrite=True)

    def delete(self, path: str) -> File:
        self.scope.require(Can.WRITE)
        with owner_transaction(self.scope.owner.id):
            return self._add(self.get(path), deleted=True)

    def _check_place(self, path: str) -> None:
        folders = [path[:at] for at, character in enumerate(path) if character == "/"]
        if self.session is None and (
            self.files().filter(path__in=folders).exists() or self.files(path).exists()
        ):
            raise Conflict("A file and a folder cannot have the same name.")

    def _add(self, file: File, **fields: object) -> File:
        file.version += 1
        version = FileVersion.objects.create(
            owner_id=file.owner_id,
            file=file,
            number=file.version,
            actor=str(self.scope.actor),
            run_id=self.run_id,
            **fields,
        )
        file.current = None if version.deleted else version
        file.save()
        return file


def content_of(file: File) -> str:
    return FileVersion.objects.values_list("content", flat=True).get(pk=file.current_id or "")


def version_of(scope: Scope, file_id: str, number: int | None = None) -> FileVersion:
    """Return that version, or the last that had content. History is closed to agents."""
    scope.require(Can.READ)
    versions = scope.get(File, file_id).versions.filter(deleted=False).order_by("-number")
    if number is not None:
        versions = versions.filter(number=number)
    found = scope.checked(versions[:1])
    if not found:
        raise NotFound("No such version.")
    return found[0]


def restore(scope: Scope, file_id: str, number: int | None = None) -> File:
    """Make an earlier version the next one. This also brings back a deleted file."""
    scope.require(Can.REVIEW)
    with owner_transaction(scope.owner.id):
        old = version_of(scope, file_id, number)
        folder = Folder(scope, old.file.session)
        return folder.write(old.file.path, old.content, overwrite=True, encoding=old.encoding)
