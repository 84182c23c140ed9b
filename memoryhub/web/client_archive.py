"""The light client as a source archive, so that pip can install the version that matches this server."""

import io
import tarfile
from functools import cache
from pathlib import Path

from memoryhub import client

FOLDER = Path(client.__file__).parent
OTHER_FILES = ("pyproject.toml", "LICENSE", "py.typed")


@cache
def archive() -> bytes:
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as tar:
        for path in [*sorted(FOLDER.rglob("*.py")), *(FOLDER / name for name in OTHER_FILES)]:
            content = path.read_bytes()
            # A new entry, unlike one read from the disk, names no account of this machine.
            entry = tarfile.TarInfo(f"memoryhub-client/{path.relative_to(FOLDER).as_posix()}")
            entry.size, entry.mtime = len(content), int(path.stat().st_mtime)
            tar.addfile(entry, io.BytesIO(content))
    return packed.getvalue()
