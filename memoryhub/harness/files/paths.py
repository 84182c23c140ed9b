"""The one check of file names. They are keys in a table and never reach a disk, but a download's name might."""

import re
import unicodedata

from memoryhub.core import limits
from memoryhub.core.errors import Invalid

MAX_LENGTH = 500


def valid(path: str, *, flat: bool = False) -> str:
    """The path as it is stored: NFC, with forward slashes."""
    path = (
        unicodedata.normalize("NFC", limits.checked(path, "file name", MAX_LENGTH)).strip().replace("\\", "/")
    )
    if re.match(r"/|[A-Za-z]:", path):
        raise Invalid("The file name must be relative, not an absolute path.")
    if any(segment.strip() in ("", ".", "..") for segment in path.split("/")):
        raise Invalid("The file name must have no empty, '.' or '..' segment.")
    if re.search("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]", path):
        raise Invalid("The file name contains a control character.")
    if flat and "/" in path:
        raise Invalid("Working files have no folders, so the name cannot have a slash.")
    return path


def prefix(directory: str | None) -> str:
    """What the paths under a folder start with."""
    if (directory := (directory or "").strip()) in ("", "."):
        return ""
    return valid(directory.rstrip("/\\") or directory) + "/"
