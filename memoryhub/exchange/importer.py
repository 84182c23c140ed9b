"""What a file in `importers/` declares about its format."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from memoryhub.exchange.files import File, Tree
from memoryhub.exchange.items import Item, OwnedItem

# A reader gives a plain item where the source names no owner.
Items = Iterator[Item | OwnedItem]


@dataclass(frozen=True)
class Folder:
    """Files that an importer reads together."""

    files: list[File]
    read: Callable[[], Items]


@dataclass(frozen=True, kw_only=True)
class Importer:
    # The value of `--format`, of at most 20 characters.
    name: str
    # The name that people see.
    label: str
    # Other values of `--format` that mean the same.
    aliases: tuple[str, ...] = ()
    # Importers are listed and asked in this order, lowest first.
    order: int = 50

    # Reads one file. An error that it raises goes into the report, and the other files are still read.
    read: Callable[[File], Items] | None = None
    # A file with one of these suffixes is of this format, whatever it holds.
    suffixes: tuple[str, ...] = ()
    # A pattern that marks a JSON file. The importer whose pattern matches nearest to the start gets the file.
    json_pattern: str = ""
    # Tells from the start of a text file whether the file is of this format.
    recognises_text: Callable[[str], bool] | None = None
    # Whether it reads the text files that no other importer recognises.
    takes_other_text: bool = False

    # Finds this format's folders among the files. The flag says that the user asked for this format by name.
    find_folders: Callable[[Tree, bool], list[Folder]] | None = None
