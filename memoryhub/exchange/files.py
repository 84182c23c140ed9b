"""The files of a folder, a zip or a single file. A zip is read in place and never unpacked."""

import io
import lzma
import re
import stat
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO

from memoryhub.core.errors import Invalid, NotFound, TooLarge
from memoryhub.core.text import printable
from memoryhub.exchange.items import Skipped

MAX_FILES = 200_000
MAX_LINE = 16_000_000
MAX_UNPACKED = 4 * 2**30
# Text shrinks about tenfold. Below the floor, no expansion can do harm.
MAX_EXPANSION = 100
EXPANSION_FLOOR = 8 * 2**20

NOT_UTF8 = "It is not UTF-8 text. Save it as UTF-8 and import it again."
_SYSTEM_FILES = re.compile(r"__MACOSX|\.DS_Store|\._.*|\.git|Thumbs\.db|desktop\.ini", re.DOTALL)
# Text that is copied from a terminal can hold colour codes.
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_UNDECODED = re.compile("[\0\udc80-\udcff]")
# These are flags of a zip's entry.
_IS_ENCRYPTED = 0x1
_NAME_IS_UTF8 = 0x800


@dataclass(frozen=True)
class File:
    path: PurePosixPath
    opener: Callable[[], IO[bytes]]

    def __str__(self) -> str:
        return printable(str(self.path))

    @property
    def name(self) -> str:
        return printable(self.path.name)

    @property
    def suffix(self) -> str:
        return self.path.suffix.lower()

    @contextmanager
    def text(self) -> Iterator[io.TextIOWrapper]:
        """Bytes that are not UTF-8 come through as surrogates, for `is_text` to find."""
        try:
            with io.TextIOWrapper(self.opener(), "utf-8-sig", "surrogateescape") as stream:
                yield stream
        except (
            OSError,
            EOFError,
            NotImplementedError,
            zipfile.BadZipFile,
            zlib.error,
            lzma.LZMAError,
        ) as error:
            cause = getattr(error, "strerror", None) or "the archive is damaged"
            raise Invalid(f"It cannot be read: {cause}.") from None

    def head(self, length: int = 65_536) -> str:
        try:
            with self.text() as stream:
                return stream.read(length)
        except Invalid:
            return ""

    def require_text(self) -> None:
        number = 1
        with self.text() as stream:
            while piece := stream.read(2**20):
                if fault := _UNDECODED.search(piece):
                    number += piece.count("\n", 0, fault.start())
                    detail = ", which has a NUL" if fault[0] == "\0" else ""
                    raise Invalid(f"{NOT_UTF8} See line {number}{detail}.")
                number += piece.count("\n")

    def raw_lines(self) -> Iterator[tuple[int, str]]:
        """The lines, numbered from 1, with their line ends."""
        with self.text() as stream:
            for number, line in enumerate(iter(partial(stream.readline, MAX_LINE + 1), ""), 1):
                if len(line) > MAX_LINE:
                    raise TooLarge(
                        f"Line {number} is past the limit of {MAX_LINE:,} characters. Reading stopped."
                    )
                yield number, line

    def lines(self) -> Iterator[tuple[int, str]]:
        """A file that is not text throughout gives no line at all."""
        self.require_text()
        for number, line in self.raw_lines():
            yield number, _COLOUR.sub("", line).rstrip()

    def all_lines(self) -> list[str]:
        return [line for _, line in self.lines()]


def is_text(line: str) -> bool:
    return not _UNDECODED.search(line)


@dataclass
class Tree:
    files: list[File] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)
    # The folders that lead to the files, where those are known. They can name a store's owner.
    above: tuple[str, ...] = ()


@contextmanager
def opened(path: Path) -> Iterator[Tree]:
    if not path.exists():
        raise NotFound(f"There is no file or folder {printable(str(path))}.")
    with ExitStack() as stack:
        if path.is_dir():
            tree = Tree(above=path.resolve().parts[1:])
            _walk(path, path, tree)
        elif not path.is_file():
            raise Invalid(f"{printable(str(path))} is not a regular file.")
        elif path.suffix.lower() == ".zip" or zipfile.is_zipfile(path):
            try:
                tree = _archive_tree(stack.enter_context(zipfile.ZipFile(path)), path.stat().st_size)
            except (zipfile.BadZipFile, NotImplementedError, UnicodeDecodeError):
                raise Invalid(f"{printable(path.name)} is not a zip archive, or is damaged.") from None
        else:
            tree = Tree([File(PurePosixPath(path.name), partial(_bytes, path))])
        tree.files.sort(key=lambda file: file.path)
        yield tree


def _bytes(path: Path) -> IO[bytes]:
    return path.open("rb")


def _walk(folder: Path, root: Path, tree: Tree) -> None:
    for path in folder.iterdir():
        file = File(PurePosixPath(path.relative_to(root).as_posix()), partial(_bytes, path))
        if _SYSTEM_FILES.fullmatch(path.name):
            continue
        if path.is_symlink() or not (path.is_dir() or path.is_file()):
            tree.skipped.append(Skipped(str(file), "It is a link or a special file, and is not followed."))
        elif path.is_dir():
            _walk(path, root, tree)
        else:
            tree.files.append(file)
        _check_count(len(tree.files))


def _check_count(files: int) -> None:
    if files > MAX_FILES:
        raise TooLarge(f"There are more than {MAX_FILES:,} files. Import them in parts.")


def _archive_tree(archive: zipfile.ZipFile, packed: int) -> Tree:
    entries = archive.infolist()
    _check_count(len(entries))
    # zipfile gives no more bytes than an entry declares, so the declared sizes can be trusted.
    unpacked = sum(entry.file_size for entry in entries)
    if unpacked > min(MAX_UNPACKED, max(EXPANSION_FLOOR, MAX_EXPANSION * packed)):
        raise TooLarge(
            f"The archive would expand from {packed:,} to {unpacked:,} bytes; the limit is "
            f"{MAX_EXPANSION} times its size and {MAX_UNPACKED // 2**30} GB. Nothing was imported."
        )
    files: dict[PurePosixPath, File] = {}
    for entry in entries:
        name = _name(entry)
        path = PurePosixPath(name)
        fault = _fault(entry, name)
        if not fault and path in files:
            fault = "is there twice"
        if fault:
            raise Invalid(f"The archive was refused: {printable(name)} {fault}. Nothing was imported.")
        if not name.endswith("/") and not any(map(_SYSTEM_FILES.fullmatch, path.parts)):
            files[path] = File(path, partial(archive.open, entry))
    return Tree(list(files.values()))


def _name(entry: zipfile.ZipInfo) -> str:
    name = entry.filename.replace("\\", "/")
    if entry.flag_bits & _NAME_IS_UTF8:
        return name
    # macOS and Info-ZIP write UTF-8 names without saying so, which zipfile then reads as code page 437.
    try:
        return name.encode("cp437").decode()
    except UnicodeError:
        return name


def _fault(entry: zipfile.ZipInfo, name: str) -> str:
    if ".." in name.split("/") or re.match(r"/|[A-Za-z]:/", name):
        return "leads outside it, by '..' or an absolute path"
    if stat.S_IFMT(entry.external_attr >> 16) not in (0, stat.S_IFREG, stat.S_IFDIR):
        return "is a link or a special file"
    if entry.flag_bits & _IS_ENCRYPTED:
        return "is encrypted"
    return ""
