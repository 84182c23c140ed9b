"""Exporting owners to a file, a folder or a zip, as they were at one moment."""

import tempfile
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import IO

from django.db import connection, transaction

from memoryhub.core.errors import Conflict, Invalid, Unavailable
from memoryhub.exchange import maf_names
from memoryhub.exchange.writers import lossless, maf, markdown, shown
from memoryhub.owners.models import Owner, Role
from memoryhub.owners.scope import Actor, Can, Scope, record

# A json export needs more than the others, since it holds forgotten text and the fingerprint secret.
NEEDS = {"json": Can.REVIEW, "markdown": Can.READ, "maf": Can.READ}
SUFFIXES = {"json": ".json", "markdown": ".md", "maf": ".zip"}
# How often an export starts again because another fact has just been forgotten.
SNAPSHOTS = 10


class Export:
    """`of` is one owner's scope. To export everything it is an actor, who must be an admin of the installation."""

    def __init__(self, of: Scope | Actor, format: str) -> None:
        if format not in NEEDS:
            raise Invalid(f"The format is one of {', '.join(NEEDS)}.")
        if isinstance(of, Scope):
            of.require(NEEDS[format])
        self.of = of
        self.format = format
        # How many owners were written.
        self.owners = 0

    def to_stream(self, stream: IO[bytes], *, zipped: bool = False) -> None:
        """Write one document or a zip. A maf store is always a zip."""
        with self._scopes() as scopes:
            if not (zipped or self.format == "maf"):
                _write(stream, self._document(scopes))
                return
            with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as archive:
                for name, content in self._files(scopes):
                    with archive.open(name, "w", force_zip64=True) as member:
                        _write(member, content)

    def to_path(self, path: Path) -> Path:
        """Write the export so that it appears whole or not at all, and return where it is."""
        path = path.resolve()
        if self.format == "json" and path.is_dir():
            path /= "memoryhub.json"
        zipped = path.suffix.lower() == ".zip"
        has_many_files = self.format == "maf" or (self.format == "markdown" and not path.suffix)
        folder = path.is_dir() or (has_many_files and not zipped)
        _check_free(path, folder=folder)
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".memoryhub-", dir=path.parent) as scratch:
            draft = Path(scratch) / "export"
            if folder:
                self._to_folder(draft)
            else:
                with draft.open("wb") as stream:
                    self.to_stream(stream, zipped=zipped)
            if path.is_dir():
                # A folder that exists is filled in place: it may be someone's working directory.
                for entry in draft.iterdir():
                    entry.replace(path / entry.name)
            else:
                draft.replace(path)
        return path

    def _to_folder(self, root: Path) -> None:
        root.mkdir()
        with self._scopes() as scopes:
            for name, content in self._files(scopes):
                (root / name).parent.mkdir(parents=True, exist_ok=True)
                with (root / name).open("xb") as stream:
                    _write(stream, content)

    def _document(self, scopes: list[Scope]) -> Iterator[str]:
        if self.format == "json":
            return lossless.document(scopes, everything=isinstance(self.of, Actor))
        return markdown.document(scopes)

    def _files(self, scopes: list[Scope]) -> maf.Files:
        if self.format == "maf":
            yield from maf.store(scopes)
        elif self.format == "json":
            yield "memoryhub.json", self._document(scopes)
        else:
            for scope in scopes:
                name = maf_names.encoded(scope.owner.key, "~")
                yield f"{name}.md", self._document([scope])

    @contextmanager
    def _scopes(self) -> Iterator[list[Scope]]:
        of = self.of
        with self._settled_snapshot() as scopes:
            self.owners = len(scopes)
            yield sorted(scopes, key=lambda scope: scope.owner.key)
        if isinstance(of, Scope):
            of.record("export", format=self.format)
        else:
            record(of, "export", format=self.format, owners=self.owners)

    @contextmanager
    def _settled_snapshot(self) -> Iterator[list[Scope]]:
        """A snapshot cannot write. So for what agents may see, it is taken once no forgetting has work left."""
        tried: set[object] = set()
        for _ in range(SNAPSHOTS):
            with _snapshot():
                scopes = self._each_owner()
                sifted = [] if self.format == "json" else scopes
                unfinished = [scope for scope in sifted if shown.unfinished_work(scope) - tried]
                if not unfinished:
                    yield scopes
                    return
            for scope in unfinished:
                tried |= shown.finish(scope)
        raise Unavailable(
            "Facts are being forgotten faster than the export can start. Try again in a moment."
        )

    def _each_owner(self) -> list[Scope]:
        if isinstance(self.of, Scope):
            return [replace(self.of, owner=owner) for owner in Owner.objects.filter(pk=self.of.owner.id)]
        return [Scope(self.of, owner, Role.ADMIN) for owner in Owner.objects.all()]


def _write(stream: IO[bytes], content: Iterable[str]) -> None:
    for piece in content:
        stream.write(piece.encode())


def _check_free(path: Path, *, folder: bool) -> None:
    """An earlier export's file is replaced, and nothing else. Old files in a folder could hold forgotten text."""
    if path.is_dir():
        if any(path.iterdir()):
            raise Conflict(f"The folder {path} is not empty. Name a new or empty one.")
    elif path.exists():
        if path.is_file() and not folder:
            with path.open(errors="replace") as old:
                if not (start := old.read(100)) or start.startswith((lossless.MARK, markdown.MARK)):
                    return
        raise Conflict(f"{path} exists, and only an earlier json or markdown export is replaced.")


@contextmanager
def _snapshot() -> Iterator[None]:
    """Every read inside sees the same moment, and no writer waits for it."""
    if connection.in_atomic_block:
        yield
    elif connection.vendor == "sqlite":
        # `atomic()` is set up to take the write lock at once, which would make writers wait.
        with connection.cursor() as cursor:
            cursor.execute("BEGIN DEFERRED")
            try:
                yield
            finally:
                cursor.execute("ROLLBACK")
    else:
        with transaction.atomic(), connection.cursor() as cursor:
            cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
            yield
