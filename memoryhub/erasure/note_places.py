"""Where a note keeps text: the headings and front matter in its layout, and its file's name."""

from typing import Any

from memoryhub.erasure.scrubbing import Place
from memoryhub.memory.forgetting.sieve import ERASED, Sieve
from memoryhub.notes import names
from memoryhub.notes.layout import Layout
from memoryhub.notes.markdown.blocks import Kind
from memoryhub.notes.models import Note
from memoryhub.notes.rendering import words_in


def _layout(stored: object, sieve: Sieve | None) -> object:
    """A part keeps its place, since facts can stand under it. A slot's own spelling of its fact is dropped."""
    layout = Layout.load(stored)
    worded = [part for part in layout.parts if part.text not in ("", ERASED)]
    caught = sieve.catches([words_in(part) for part in worded]) if sieve else [True] * len(worded)
    for part, is_caught in zip(worded, caught, strict=True):
        if is_caught:
            part.text = "" if part.kind == Kind.FACT else ERASED
    return layout.dump() if any(caught) else stored


def _unchanged(value: object, sieve: Sieve | None) -> object:
    return value


class _Notes(Place):
    def said(self, row: Any) -> list[Any]:
        return [names.words_of_path(row.path), *map(words_in, Layout.load(row.layout).parts)]

    def scrubbed(self, row: Any, sieve: Sieve | None) -> dict[str, Any]:
        changed = super().scrubbed(row, sieve)
        neutral = names.neutral_path(row.pk, row.path)
        if row.path not in ("", neutral) and (
            sieve is None or sieve.catches([names.words_of_path(row.path)])[0]
        ):
            changed["path"] = neutral
        return changed and changed | {"revision": row.revision + 1}


PLACES = (_Notes("notes", Note, {"layout": _layout, "path": _unchanged, "revision": _unchanged}, batch=20),)
HARMLESS = {"notes.Note": ("project",)}
