"""The names around a note: its project, its path in a folder, and its topic's title."""

import re
from itertools import count
from pathlib import PurePosixPath

from memoryhub import sensitive
from memoryhub.client.notes import path_fault
from memoryhub.core import limits
from memoryhub.core.errors import Invalid
from memoryhub.core.text import shorten
from memoryhub.memory import topics
from memoryhub.memory.forgetting.sieve import Sieve
from memoryhub.memory.models import ChangeKind, Source, Topic
from memoryhub.normalize import fold_wording
from memoryhub.notes.models import Note
from memoryhub.owners.scope import Scope

DEFAULT_PROJECT = "default"
LONGEST_PROJECT = 100


def valid_project(name: str) -> str:
    limits.checked(name, "project's name", LONGEST_PROJECT)
    if not name.isprintable() or name != name.strip():
        raise Invalid("The project's name has a control character, or a space at one end.")
    return name


def valid_path(path: str) -> str:
    if fault := path_fault(limits.checked(path, "path", limits.KEY)):
        raise Invalid(f"The path {fault}.")
    return path


def words_of_path(path: str) -> list[str]:
    """The claims that a path makes, as in "kim_is_pregnant.md": the whole of it, and each step."""
    stem = path.removesuffix(PurePosixPath(path).suffix)
    return [re.sub(r"[-_/]+", " ", words) for words in {stem, *stem.split("/")}]


def neutral_path(note_id: str, path: str) -> str:
    return f"note-{note_id[-8:]}{PurePosixPath(path).suffix}"


def has_forgotten_words(text: str, sieve: Sieve) -> bool:
    """This asks no model, so it is quick and never wrong."""
    return sieve.quotes(text) or sieve.tombstones.by_wording(text) is not None


def shown_path(note_id: str, path: str, sieve: Sieve) -> str:
    """A file whose name has the very words of something forgotten gets a name that says nothing."""
    if sieve and any(has_forgotten_words(words, sieve) for words in words_of_path(path)):
        return neutral_path(note_id, path)
    return path


def foreign_topics(scope: Scope, project: str) -> set[str]:
    """The ids of the topics that are notes of other projects."""
    return set(scope.rows(Note).exclude(project__in=["", project]).values_list("topic_id", flat=True))


def topic_for(scope: Scope, note: Note, name: str, sieve: Sieve) -> Topic | str:
    """The topic that an import made of this file, if there is one, and otherwise a title that is free."""
    title = name
    if (
        not fold_wording(name)
        or sensitive.has_secret(name)
        or sieve.catches([[name, *words_of_path(name)]])[0]
    ):
        title = str(PurePosixPath(note.path).with_suffix(""))
    title = shorten(title, limits.TITLE - LONGEST_PROJECT - 20)
    if not fold_wording(title):
        title = "Note"
    imported = topics.find(scope, title)
    if imported and not Note.objects.filter(topic=imported).exists():
        sources = Source.objects.filter(fact__topic=imported, kind=ChangeKind.IMPORT)
        if sources.filter(ref=PurePosixPath(note.path).name).exists():
            return imported
    if note.project != DEFAULT_PROJECT:
        title = f"{note.project}/{title}"
    candidates = (f"{title} ({number})" if number > 1 else title for number in count(1))
    return next(candidate for candidate in candidates if topics.find(scope, candidate) is None)
