"""The tools that both file providers have."""

from collections.abc import Callable
from functools import partial
from typing import Any

from pydantic import BaseModel, Field, field_validator

from memoryhub.harness.contract import Turn
from memoryhub.harness.files import paths, text
from memoryhub.harness.files.store import MAX_LENGTH, Folder
from memoryhub.harness.files.view import View
from memoryhub.harness.models import File
from memoryhub.tools.base import Arguments, Tool, ToolFunction, tool

MAX_LISTED = 300


class Named(Arguments):
    file_name: str

    @field_validator("file_name")
    @classmethod
    def _as_stored(cls, name: str) -> str:
        """The name is normalised here, so that rules judge the name that will be used."""
        return paths.valid(name)


class Reading(Named):
    offset: int = Field(0, ge=0, description="How many characters to skip.")


class Range(Named):
    start_line: int = Field(ge=1)
    end_line: int | None = Field(None, ge=1, description="Inclusive.")


class Listing(Arguments):
    glob_pattern: str | None = Field(None, max_length=256, description="Such as *.csv")


class Search(Listing):
    regex_pattern: str = Field(min_length=1, max_length=256)


class ListingIn(Listing):
    directory: str | None = None


class SearchIn(Search):
    directory: str | None = None


class Replacing(Named):
    old_string: str
    new_string: str
    replace_all: bool = False


class LineEdit(Arguments):
    line_number: int
    new_line: str = Field(description="With its line break. Empty deletes the line.")
    expected_line: str | None = Field(None, description="What the line must be now.")


class LineEdits(Named):
    edits: list[LineEdit] = Field(min_length=1)


def written(file: File) -> str:
    return f"Written, as version {file.version}."


def file_tools(
    prefix: str,
    folder: Callable[[Turn], Folder],
    write: Callable[[Turn, Any], str],
    writing: type[BaseModel],
    *,
    flat: bool,
    **write_options: Any,
) -> list[Tool]:
    """Make the eight tools for one folder. `write_options` go to those that change a file."""

    def read(turn: Turn, given: Reading) -> str:
        """Read a file. Of a long one you get a piece, with a note on how to go on."""
        return View(folder(turn)).read(given.file_name, given.offset) or "(The file is empty.)"

    def read_lines(turn: Turn, given: Range) -> str:
        """Read a range of a file's lines, each after its number and a tab. The first is 1."""
        return View(folder(turn)).read_lines(given.file_name, given.start_line, given.end_line)

    def ls(turn: Turn, given: Listing) -> list[dict[str, str]]:
        """List files."""
        page = View(folder(turn)).children(
            getattr(given, "directory", None), given.glob_pattern, limit=MAX_LISTED
        )
        if page.next:
            page.items.append({"note": "More are left out. Narrow the glob_pattern."})
        return page.items

    def grep(turn: Turn, given: Search) -> list[dict[str, object]]:
        """Find the lines that match a regular expression (RE2 syntax), in any case."""
        return View(folder(turn)).grep(
            given.regex_pattern, given.glob_pattern, getattr(given, "directory", None)
        )

    def delete(turn: Turn, given: Named) -> str:
        """Delete a file."""
        folder(turn).delete(given.file_name)
        return "Deleted."

    def replace(turn: Turn, given: Replacing) -> str:
        """Replace exact text in a file."""

        def change(content: str) -> str:
            old, new = given.old_string, given.new_string
            return text.replaced(content, old, new, everywhere=given.replace_all, max_length=MAX_LENGTH)

        return written(folder(turn).edit(given.file_name, change))

    def replace_lines(turn: Turn, given: LineEdits) -> str:
        """Replace lines of a file by number. If one edit does not fit, none is made."""
        return written(
            folder(turn).edit(given.file_name, lambda content: text.with_lines(content, given.edits))
        )

    reading_tool = partial(tool, prefix=prefix, read_only=True)

    def writing_tool(arguments: type[BaseModel]) -> Callable[[ToolFunction], Tool]:
        return tool(arguments, prefix=prefix, **write_options)

    return [
        reading_tool(Reading)(read),
        reading_tool(Range)(read_lines),
        reading_tool(Listing if flat else ListingIn)(ls),
        reading_tool(Search if flat else SearchIn)(grep),
        writing_tool(writing)(write),
        writing_tool(Named)(delete),
        writing_tool(Replacing)(replace),
        writing_tool(LineEdits)(replace_lines),
    ]
