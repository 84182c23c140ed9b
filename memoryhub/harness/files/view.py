"""Files as a model may see them: without what was forgotten, and in pieces that fit."""

import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from itertools import islice

from memoryhub.approvals.matching.patterns import Pattern, compile_regex
from memoryhub.core import limits
from memoryhub.core.errors import Invalid
from memoryhub.core.paging import Page, cursor_at, position_of
from memoryhub.harness.files import paths, text
from memoryhub.harness.files.store import Folder, content_of
from memoryhub.harness.models import File
from memoryhub.memory.forgetting.sieve import WITHHELD, Sieve

READ_LENGTH = 30_000
MAX_MATCHES = 100
LINE_SHOWN = 300
SEARCH_SECONDS = 10
NEIGHBOURS = 5
NUMBER_WIDTH = 7


def _matches_glob(name: str, glob: str | None) -> bool:
    """A file matches by its whole path or its last part. `**/` may stand for no folder at all."""
    name = name.casefold()
    glob = (glob or "").strip().casefold()
    globs = (glob, glob.replace("**/", ""))
    return not glob or any(
        fnmatchcase(part, each) for part in (name, name.rpartition("/")[2]) for each in globs
    )


def _count_that_fits(lines: list[str], *, margin: int) -> int:
    """Count the lines that fit into one read. The first always does."""
    room = READ_LENGTH
    for count, line in enumerate(lines):
        room -= len(line) + margin
        if room < 0 and count:
            return count
    return len(lines)


class View:
    def __init__(self, folder: Folder) -> None:
        self.folder = folder
        self.sieve = Sieve.of(folder.scope)

    def _hidden(self, names: Sequence[str]) -> list[bool]:
        return self.sieve.catches(names)

    def shown(self, files: Sequence[File]) -> list[File]:
        """Return the files whose names state nothing forgotten, with sifted descriptions. Do not save them."""
        caught = self._hidden([file.path for file in files])
        files = [file for file, hit in zip(self.folder.scope.checked(files), caught, strict=True) if not hit]
        for file, description in zip(
            files, self.sieve.texts([file.description for file in files]), strict=True
        ):
            file.description = description
        return files

    def children(
        self, directory: str | None = None, glob: str | None = None, *, cursor: str | None = None, limit: int
    ) -> Page[dict[str, str]]:
        """List one level, folders first. What a page withholds makes it shorter."""
        start = len(paths.prefix(directory))
        # By type and name: the paths inside a folder, or a file's id.
        found: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
        for file_id, path in self.folder.files(directory).values_list("id", "path"):
            name, slash, _ = path[start:].partition("/")
            if slash:
                found["directory", name].append(path)
            else:
                found["file", name].append(file_id)
        after = position_of(cursor, "entry") if cursor else ""
        keys = sorted(key for key in found if "/".join(key) > after and _matches_glob(key[1], glob))
        entries = [
            {"name": name, "type": kind}
            for kind, name in keys[:limit]
            if kind == "directory" and not all(self._hidden([path])[0] for path in found[kind, name])
        ]
        files = self.folder.scope.each(File, [found[key][0] for key in keys[:limit] if key[0] == "file"])
        for file in self.shown(sorted(files.values(), key=lambda file: file.path)):
            described = {"description": file.description} if file.description else {}
            entries.append({"name": file.path[start:], "type": "file", **described})
        return Page(entries, cursor_at("/".join(keys[limit - 1]), "entry") if len(keys) > limit else None)

    def read(self, path: str, offset: int = 0) -> str:
        """Read from this character on, as much as fits."""
        content = self.folder.read(path)
        if offset > len(content):
            raise Invalid(f"That is past the end. The file has {len(content):,} characters.")
        lines = text.lines_of(content)
        at = content.count("\n", 0, offset)
        column = offset - content.rfind("\n", 0, offset) - 1
        if column:
            return self._part_of_line(lines, at, column)
        return self._line_range(lines, at + 1, None, numbered=False)

    def read_lines(self, path: str, start: int, end: int | None) -> str:
        return self._line_range(text.lines_of(self.folder.read(path)), start, end, numbered=True)

    def _part_of_line(self, lines: list[str], at: int, column: int) -> str:
        """Part of one line, judged with what stands around it: a cut may fall inside a sentence."""
        line = lines[at]
        end = min(column + READ_LENGTH, len(line))
        around = line[max(column - limits.FACT, 0) : end + limits.FACT]
        shown = line[column:end] if self._sifted(lines, at, at + 1, around) == around else WITHHELD
        offset = sum(map(len, lines[:at])) + end
        if more := sum(map(len, lines)) - offset:
            shown += f"\n[cut: {more:,} more characters. Use read with offset {offset} for more.]"
        return shown

    def _line_range(self, lines: list[str], start: int, end: int | None, *, numbered: bool) -> str:
        """Lines from `start` to `end`, or as many as fit, with a note on where to go on."""
        if start > len(lines) or (end is not None and end < start):
            raise Invalid(f"That is no range of lines. The file has {len(lines):,}.")
        if len(lines[start - 1]) > READ_LENGTH:
            part = self._part_of_line(lines, start - 1, 0)
            return f"{start}\t{part}" if numbered else part
        wanted = lines[start - 1 : end]
        count = _count_that_fits(wanted, margin=NUMBER_WIDTH if numbered else 0)
        shown = self._sifted(lines, start - 1, start - 1 + count, "".join(wanted[:count]))
        if numbered:
            shown = "".join(
                f"{number}\t{line}" for number, line in enumerate(text.lines_of(shown)[:count], start)
            )
        if any(wanted[count:]):
            last = start + count - 1
            shown += f"\n[cut after line {last} of {len(lines)}. Use read_lines from {last + 1} for more.]"
        return shown

    def _sifted(self, lines: list[str], start: int, end: int, body: str) -> str:
        """Sift `body`, which stands for these lines, together with their neighbours: a sentence may be wrapped."""
        before = [line[-LINE_SHOWN:] for line in lines[max(start - NEIGHBOURS, 0) : start]]
        after = [text.bare(line[:LINE_SHOWN]) for line in lines[end : end + NEIGHBOURS]]
        own = body.removesuffix("\n")
        judged = self.sieve.lines("".join(before) + "\n".join([own, *after])).split("\n")
        return "\n".join(judged[len(before) : len(judged) - len(after)]) + body[len(own) :]

    def grep(self, pattern: str, glob: str | None, directory: str | None = None) -> list[dict[str, object]]:
        try:
            compiled = compile_regex(f"(?i){pattern}")
        except ValueError as error:
            raise Invalid(str(error)) from None
        found: list[dict[str, object]] = []
        deadline = time.monotonic() + SEARCH_SECONDS
        room = MAX_MATCHES
        start = len(paths.prefix(directory))
        try:
            for file in self.shown(list(self.folder.files(directory).order_by("path"))):
                if not _matches_glob(file.path[start:], glob):
                    continue
                lines = list(islice(self._hits(file, compiled, deadline), room))
                if lines:
                    found.append(
                        {"file_name": file.path, "snippet": lines[0]["line"], "matching_lines": lines}
                    )
                room -= len(lines)
                if room == 0:
                    found.append(
                        {"note": f"Cut at {MAX_MATCHES} lines. Narrow the search to see any others."}
                    )
                    break
        except TimeoutError:
            raise Invalid(f"The search took over {SEARCH_SECONDS} seconds. Search fewer files.") from None
        return found

    def _hits(self, file: File, pattern: Pattern, deadline: float) -> Iterator[dict[str, object]]:
        """Withheld lines are no hits: even a blanked one would confirm what it says."""
        lines = text.lines_of(content_of(file))
        for at, line in enumerate(lines):
            if time.monotonic() > deadline:
                raise TimeoutError
            if match := pattern.search(text.bare(line)):
                if self.sieve and self._sifted(lines, at, at + 1, line) != line:
                    continue
                if len(line) > LINE_SHOWN:
                    line = f"…{line[max(match.start() - LINE_SHOWN // 2, 0) :][:LINE_SHOWN]}…"
                yield {"line_number": at + 1, "line": line}
