"""Lines and edits. A line ends at a line feed and keeps it, so a final one leaves an empty last line."""

import codecs
from collections.abc import Sequence
from contextlib import suppress
from typing import Protocol

from memoryhub.core.errors import Conflict, Invalid

MARKS = {codecs.BOM_UTF8: "utf-8-sig", codecs.BOM_UTF16_LE: "utf-16", codecs.BOM_UTF16_BE: "utf-16"}
# Excel's plain "CSV" is in one of these, by the language of Windows.
ENCODINGS = {
    "utf-8": "UTF-8",
    "cp1252": "Western",
    "cp1250": "Central European",
    "cp1251": "Cyrillic",
    "cp1253": "Greek",
    "cp1254": "Turkish",
    "cp1255": "Hebrew",
    "cp1256": "Arabic",
    "cp1257": "Baltic",
    "cp874": "Thai",
    "cp932": "Japanese",
    "gb18030": "Simplified Chinese",
    "cp950": "Traditional Chinese",
    "cp949": "Korean",
}


class LineEdit(Protocol):
    line_number: int
    new_line: str
    expected_line: str | None


def decoded(data: bytes, encoding: str = "") -> tuple[str, str]:
    """Return an upload's text and encoding. A statistical guess would take some valid UTF-8 for Windows-1252."""
    if encoding and encoding not in ENCODINGS:
        raise Invalid(f"The encoding is one of {', '.join(ENCODINGS)}.")
    marked = [name for mark, name in MARKS.items() if data.startswith(mark)]
    unmarked = [encoding] if encoding else ["utf-8", "cp1252"]
    for name in marked or unmarked:
        with suppress(UnicodeError):
            if "\0" not in (content := data.decode(name)):
                return content, name
    raise Invalid("This is not a text file, or not in that encoding. Save a spreadsheet as CSV first.")


def lines_of(content: str) -> list[str]:
    *whole, last = content.split("\n")
    return [*(f"{line}\n" for line in whole), last]


def bare(line: str) -> str:
    return line.removesuffix("\n").removesuffix("\r")


def replaced(content: str, old: str, new: str, *, everywhere: bool, max_length: int) -> str:
    if not old:
        raise Invalid("old_string is empty.")
    count = content.count(old)
    if not count:
        raise Conflict("old_string is not in the file. It must match exactly, white space included.")
    if count > 1 and not everywhere:
        raise Conflict(f"old_string is in the file {count} times. Give more of it, or set replace_all.")
    if len(content) + count * (len(new) - len(old)) > max_length:
        raise Invalid(f"The file would pass the limit of {max_length:,} characters.")
    return content.replace(old, new)


def with_lines(content: str, edits: Sequence[LineEdit]) -> str:
    """Make all of the edits, or none."""
    lines = lines_of(content)
    if len({edit.line_number for edit in edits}) < len(edits):
        raise Invalid("Two edits name the same line.")
    for edit in edits:
        if not 1 <= edit.line_number <= len(lines):
            raise Invalid(f"There is no line {edit.line_number}; the file has {len(lines)}.")
        if edit.expected_line is not None and bare(edit.expected_line) != bare(lines[edit.line_number - 1]):
            raise Conflict(f"Line {edit.line_number} is not the expected_line. Read it again.")
        lines[edit.line_number - 1] = edit.new_line
    return "".join(lines)
