"""Whether a path lies under a folder, by its spelling alone, since only the agent can see its disk."""

import posixpath
import re
import unicodedata
from typing import NamedTuple

from memoryhub.approvals.matching.values import Truth

# An anchor is a root, a home, a drive or a URL's scheme. Paths with different anchors cannot be compared.
ANCHOR = re.compile(r"/|~[^/]*/?|\$[^/]*/?|[A-Za-z][A-Za-z0-9+.-]*:/?")


class Path(NamedTuple):
    anchor: str
    segments: tuple[str, ...]

    @property
    def escapes(self) -> bool:
        return self.segments[:1] == ("..",)


def _split(text: str) -> Path:
    anchor = found[0] if (found := ANCHOR.match(text)) else ""
    rest = text[len(anchor) :].lstrip("/")
    # Above a root there is only the root, but above a home or the working folder there is more.
    rooted = anchor == "/" or anchor.endswith(":/")
    segments = posixpath.normpath(f"/{rest}" if rooted else rest).split("/")
    if anchor.startswith(("~", "$")):
        anchor = anchor.rstrip("/")
    return Path(anchor, tuple(segment for segment in segments if segment not in ("", ".")))


def normalise(text: str) -> Path:
    return _split(text.replace("\\", "/"))


def readings(text: str) -> list[Path]:
    """On POSIX a backslash is part of a name, which changes what a later `..` takes away."""
    ambiguous = text.startswith("/") and "\\" in text and ".." in text
    return [normalise(text), _split(text)] if ambiguous else [normalise(text)]


def fold(segment: str) -> str:
    return unicodedata.normalize("NFC", segment).casefold()


def under(path: Path, folder: Path) -> Truth:
    if path.anchor != folder.anchor or path.escapes:
        return Truth.UNKNOWN
    start = path.segments[: len(folder.segments)]
    if start == folder.segments:
        return Truth.YES
    # Windows and macOS take these for the same folder.
    return Truth.possible([*map(fold, start)] == [*map(fold, folder.segments)])
