"""The files of a synced folder. No link is followed, and no file is changed unless it is as it was read."""

import hashlib
import os
import stat
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

from ..notes import path_fault

MARKDOWN = (".md", ".markdown")
_NO_FOLLOW = getattr(os, "O_NOFOLLOW", 0) | getattr(os, "O_BINARY", 0)
_DRAFT_SUFFIX = ".memoryhub-draft"


class Untouchable(Exception):
    """This path is not one that a sync may read or write. The message says why."""


class ChangedMeanwhile(Exception):
    """The file is no longer as it was read."""


def digest_of(content: bytes | None) -> str:
    """The digest is empty for a file that does not exist."""
    return "" if content is None else hashlib.sha256(content).hexdigest()


class Folder:
    def __init__(self, root: Path, *, only: str = "", suffixes: tuple[str, ...] | None = MARKDOWN) -> None:
        """`only` names the one file to sync. With `suffixes=None`, files of any name are notes."""
        self.root = root
        self.only = only
        self.suffixes = suffixes

    @classmethod
    def at(cls, path: Path) -> "Folder":
        """The folder at this path, or the single file if the path names one."""
        if path.suffix.lower() in MARKDOWN and (path.is_symlink() or not path.is_dir()):
            return cls(path.parent.resolve(), only=path.name)
        if path.exists() and not path.is_dir():
            raise Untouchable(f"{path} is neither a folder nor a Markdown file.")
        return cls(path.resolve())

    def __str__(self) -> str:
        return str(self.root / self.only)

    def covers(self, path: str) -> bool:
        if self.only:
            return path == self.only
        name = PurePosixPath(path)
        if ".git" in map(str.lower, name.parts) or path.endswith(_DRAFT_SUFFIX):
            return False
        return self.suffixes is None or name.suffix.lower() in self.suffixes

    def paths(self) -> list[str]:
        """The notes that are there, and the links that look like notes."""
        if self.only:
            return [self.only] if os.path.lexists(self.root / self.only) else []
        if not self.root.exists():
            return []
        return sorted(filter(self.covers, self._walk(self.root, "")))

    def _walk(self, folder: Path, prefix: str) -> Iterator[str]:
        with os.scandir(folder) as entries:
            for entry in entries:
                if not entry.is_dir(follow_symlinks=False):
                    yield prefix + entry.name
                elif entry.name != ".git":
                    # A known file in a folder that cannot be listed is reported when it is read.
                    with suppress(PermissionError):
                        yield from self._walk(Path(entry.path), f"{prefix}{entry.name}/")

    def read(self, path: str) -> bytes | None:
        """The file's bytes, or None if it does not exist."""
        try:
            with os.fdopen(os.open(self._located(path), os.O_RDONLY | _NO_FOLLOW), "rb") as stream:
                return stream.read()
        except FileNotFoundError:
            return None

    def _located(self, path: str) -> Path:
        if fault := path_fault(path):
            raise Untouchable(f"Its path {fault}.")
        if not self.covers(path):
            raise Untouchable("It is not one of this folder's notes.")
        located = self.root
        steps = path.split("/")
        for depth, step in enumerate(steps, 1):
            located /= step
            try:
                mode = located.lstat().st_mode
            except FileNotFoundError:
                continue
            if stat.S_ISLNK(mode):
                raise Untouchable("It is a link, or lies behind one. Links are not followed.")
            is_of_the_right_kind = stat.S_ISREG(mode) if depth == len(steps) else stat.S_ISDIR(mode)
            if not is_of_the_right_kind:
                raise Untouchable("Something other than a file is in its place.")
        return located

    def draft_of(self, path: str) -> Path:
        """Where a file's next content waits. It lies beside the file, so that one rename puts it in place."""
        located = self._located(path)
        return located.with_name(f".{digest_of(located.name.encode())[:12]}{_DRAFT_SUFFIX}")

    def remove_drafts(self) -> None:
        """A sync that was killed can leave one, and it may hold text that has been forgotten since."""
        with suppress(Untouchable, OSError):
            if self.only:
                self.draft_of(self.only).unlink(missing_ok=True)
                return
            for path in list(self._walk(self.root, "")):
                if path.endswith(_DRAFT_SUFFIX):
                    (self.root / path).unlink()

    def write_draft(self, path: str, content: bytes) -> None:
        located, draft = self._located(path), self.draft_of(path)
        draft.parent.mkdir(parents=True, exist_ok=True)
        draft.unlink(missing_ok=True)
        mode = stat.S_IMODE(located.stat().st_mode) if located.exists() else None
        with os.fdopen(
            os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL | _NO_FOLLOW, mode or 0o666), "wb"
        ) as stream:
            stream.write(content)
            stream.flush()
            os.fsync(stream.fileno())
        if mode is not None:
            draft.chmod(mode)

    def swap(self, path: str, *, old: bytes | None, delete: bool) -> None:
        """Put the draft in place of the file, or delete the file, if it still holds `old`."""
        located = self._located(path)
        if old is None:
            _move_to_a_free_name(self.draft_of(path), located)
            return
        if self.read(path) != old:
            raise ChangedMeanwhile
        # The old file is kept open, to notice a write that lands between the check and the rename.
        # Windows cannot rename over an open file, but for the same reason no other writer can have it open.
        watched = located.open("rb") if os.name == "posix" else None
        try:
            if delete:
                located.unlink()
            else:
                self.draft_of(path).replace(located)
            if watched and (latest := watched.read()) != old:
                self.write_draft(path, latest)
                self.draft_of(path).replace(located)
                raise ChangedMeanwhile
        finally:
            if watched:
                watched.close()

    def rename(self, path: str, new_path: str) -> None:
        target = self._located(new_path)
        target.parent.mkdir(parents=True, exist_ok=True)
        # A link would leave the file under both names if the sync were cut off, so this checks and then renames.
        if os.path.lexists(target):
            raise ChangedMeanwhile
        self._located(path).rename(target)


def _move_to_a_free_name(source: Path, target: Path) -> None:
    """A link fails if the name is taken, where a rename would overwrite."""
    try:
        os.link(source, target)
    except FileExistsError:
        raise ChangedMeanwhile from None
    except OSError:
        # Some file systems have no links.
        if os.path.lexists(target):
            raise ChangedMeanwhile from None
        source.rename(target)
    else:
        source.unlink()
