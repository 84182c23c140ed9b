"""Finding the importers, and recognising which of them each file is for."""

import pkgutil
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache, partial
from importlib import import_module

from memoryhub.core.errors import HubError, Invalid
from memoryhub.exchange import importers
from memoryhub.exchange.files import File, Tree
from memoryhub.exchange.importer import Importer, Items
from memoryhub.exchange.items import OwnedItem, Skipped
from memoryhub.exchange.parsing import json_input
from memoryhub.exchange.writers import markdown

# An export is recognised like any other format, but it is restored whole, so it has no reader.
EXPORT = Importer(name="json", label="memoryhub export", json_pattern=r'"format"\s*:\s*"memoryhub"')

_TEXT_SUFFIXES = (".txt", ".text", ".md", ".markdown", "")
_JSON_START = re.compile(r'\s*(\[\s*|")?\{\s*\\?"')


@cache
def known() -> dict[str, Importer]:
    """Every format by its name: those that the files in `importers/` declare, and then the export."""
    modules = pkgutil.iter_modules(importers.__path__, f"{importers.__name__}.")
    declared: list[Importer] = [import_module(module.name).IMPORTER for module in modules]
    declared.sort(key=lambda importer: (importer.order, importer.name))
    return {importer.name: importer for importer in (*declared, EXPORT)}


def labels() -> dict[str, str]:
    return {name: importer.label for name, importer in known().items()}


def resolve_alias(name: str) -> str:
    for importer in known().values():
        if name in importer.aliases:
            return importer.name
    return name


@dataclass
class Input:
    """Files that one importer reads together. The format is empty for files that none can read."""

    format: str
    read: Callable[[], Items]

    def items(self) -> Iterator[OwnedItem]:
        for found in self.read():
            if isinstance(found, OwnedItem):
                yield found
            else:
                yield OwnedItem(None, found)


def export_in(tree: Tree, asked: str = "") -> File | None:
    """The memoryhub export that is to be restored, if the tree is one."""
    if len(tree.files) != 1:
        return None
    file = tree.files[0]
    if asked == EXPORT.name or (not asked and _importer_of(file) is EXPORT):
        return file
    return None


def recognise(tree: Tree, asked: str = "") -> list[Input]:
    """Share the files out among the importers. `asked` is the only format to take, if the user named one."""
    inputs, loose_files = _folders(tree, asked)
    has_folders = bool(inputs)
    skipped = list(tree.skipped)
    for file in loose_files:
        importer = _importer_of(file)
        if asked and len(tree.files) == 1:
            importer = known()[asked]
        if importer and importer.takes_other_text and has_folders:
            skipped.append(Skipped(str(file), "It lies outside the memory folder. Import it alone, as text."))
        elif asked and importer is not known()[asked]:
            skipped.append(Skipped(str(file), f"It is not in the format that was asked for ({asked})."))
        else:
            name = importer.name if importer and importer.read else ""
            inputs.append(Input(name, partial(_read, file, importer)))
    return [*inputs, Input("", lambda: iter(skipped))]


def _folders(tree: Tree, asked: str) -> tuple[list[Input], list[File]]:
    """The folders that importers take whole, and the files that are left."""
    inputs = []
    for name, importer in known().items():
        if importer.find_folders is None or asked not in ("", name):
            continue
        folders = importer.find_folders(tree, asked == name)
        inputs += [Input(name, folder.read) for folder in folders]
        taken = {file for folder in folders for file in folder.files}
        tree = replace(tree, files=[file for file in tree.files if file not in taken])
    return inputs, tree.files


def _is_json(file: File) -> bool:
    return file.suffix in (".json", ".jsonl") or bool(_JSON_START.match(file.head(200)))


def _is_plain_text(file: File) -> bool:
    return file.suffix in _TEXT_SUFFIXES and not file.path.name.startswith(".")


def _importer_of(file: File) -> Importer | None:
    for importer in known().values():
        if file.suffix in importer.suffixes:
            return importer
    if _is_json(file):
        return _json_importer(file.head())
    if _is_plain_text(file):
        return _text_importer(file.head())
    return None


def _json_importer(head: str) -> Importer | None:
    """JSON escapes the quotes within a string, so a fact's text cannot pass for a key in a pattern."""
    starts = {}
    for importer in known().values():
        if importer.json_pattern and (match := re.search(importer.json_pattern, head)):
            starts[importer] = match.start()
    return min(starts, key=starts.__getitem__, default=None)


def _text_importer(head: str) -> Importer | None:
    if head.startswith(markdown.MARK):
        return None
    for importer in known().values():
        if importer.recognises_text and importer.recognises_text(head):
            return importer
    return next(importer for importer in known().values() if importer.takes_other_text)


def _read(file: File, importer: Importer | None) -> Items:
    try:
        if importer is None or importer.read is None:
            raise Invalid(_why_unreadable(file, importer))
        yield from importer.read(file)
    except HubError as error:
        yield Skipped(str(file), str(error))


def _why_unreadable(file: File, importer: Importer | None) -> str:
    if importer is EXPORT:
        return "It is a memoryhub export. Import it alone, to restore it."
    if file.head().startswith(markdown.MARK):
        return "It is a Markdown export, which is for reading. Import a json or maf export instead."
    if not file.head().strip():
        file.require_text()
        return "It is empty."
    if file.suffix == ".zip":
        return "An archive is read only when it is imported alone."
    if _is_json(file):
        file.require_text()
        if file.suffix != ".jsonl":
            json_input.outline(file)
        json_formats = ", ".join(each.label for each in known().values() if each.json_pattern)
        return f"It is JSON, but in none of these formats: {json_formats}."
    return "Its format is not recognised. If it has one fact a line, import it alone, as text."
