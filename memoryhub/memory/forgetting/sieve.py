"""The one filter between stored text and a model. Erasure uses it to find copies, too."""

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any

import regex

from memoryhub.memory import digests
from memoryhub.memory.forgetting.tombstones import Tombstones, tombstones_of
from memoryhub.memory.forgetting.verbatim import Wordings
from memoryhub.memory.model_loader import local_models
from memoryhub.memory.revisions import current_revision
from memoryhub.normalize import fold_wording
from memoryhub.owners.scope import Scope

WITHHELD = "[withheld: this stated something that was forgotten]"
ERASED = "[erased]"

# Ids, times and field names, of which JSON is full. They are not worth a model's time.
_LABEL = regex.compile(r"[a-z]+(_[a-z]+)+|(?=.*\d)[0-9a-v]{18}|[\da-f-]{32,36}|[\dT:.+Z-]{20,32}")
_ESCAPES = regex.compile(r"(?:\\u[0-9a-fA-F]{4})+")


class _Verbatim(str):
    """Searched for wordings, but not put to the models: JSON as it is written, and numbers."""


def strings(value: Any) -> Iterator[str]:
    """Every string in a JSON value, keys included. JSON within a string, as tool results often are, is opened."""
    if isinstance(value, str):
        if value.lstrip()[:1] in ("{", "[", '"'):
            with suppress(ValueError, RecursionError):
                yield from [*strings(json.loads(value)), _Verbatim(value.encode(errors="replace").decode())]
                return
        yield _ESCAPES.sub(lambda run: json.loads(f'"{run[0]}"'), value).encode(errors="replace").decode()
    elif isinstance(value, int) and abs(value) > 99_999:
        yield _Verbatim(value)
    elif isinstance(value, dict):
        for key, item in value.items():
            yield from strings(key)
            yield from strings(item)
    elif isinstance(value, list | tuple):
        for item in value:
            yield from strings(item)


class Sieve:
    """Make one just before each use: it knows the tombstones of that moment. Unsure counts as forgotten."""

    def __init__(self, tombstones: Tombstones, *, also: Iterable[str] = ()) -> None:
        """`also` are further texts, caught only where they stand word for word."""
        self.tombstones = tombstones
        self._wordings = tombstones.wordings
        if also:
            self._wordings = Wordings([*self._wordings.texts, *map(fold_wording, also)])

    def literal(self) -> "Sieve":
        """One that catches the same wordings, and no rewording."""
        unworded = [tombstone._replace(text="") for tombstone in self.tombstones.items]
        return Sieve(Tombstones(self.tombstones.secret, unworded, None), also=self._wordings.texts)

    @classmethod
    def of(cls, scope: Scope) -> "Sieve":
        now = current_revision(scope)
        return cls(tombstones_of(scope, now, local_models() if now.tombstones_changed else None))

    def __bool__(self) -> bool:
        return bool(self.tombstones)

    def catches(self, values: Sequence[Any]) -> list[bool]:
        """For each text or JSON value, whether any part of it states something forgotten."""
        if not self.tombstones:
            return [False] * len(values)
        parts = [set(strings(value)) for value in values]
        caught = self._caught(set().union(*parts))
        return [not caught.isdisjoint(found) for found in parts]

    def texts(self, texts: Sequence[str], instead: str = WITHHELD) -> list[str]:
        """The texts, each whole or withheld."""
        return [instead if hit else text for text, hit in zip(texts, self.catches(texts), strict=True)]

    def lines(self, text: str, instead: str | None = WITHHELD) -> str:
        """The text with each caught line replaced, or with `instead=None` removed."""
        if not self.tombstones:
            return text
        lines = text.split("\n")
        caught = self.catches(lines)
        # A wording that was wrapped stands in no single line.
        for width in range(2, 7) if self.quotes(text) else ():
            for at in range(len(lines) - width + 1):
                span = slice(at, at + width)
                if not all(caught[span]) and self._fills(lines[span]):
                    caught[span] = [True] * width
        kept = (instead if hit else line for line, hit in zip(lines, caught, strict=True))
        return "\n".join(line for line in kept if line is not None)

    def _fills(self, lines: list[str]) -> bool:
        """Whether a wording runs from the first of these lines to the last."""
        whole, *shorter = ("\n".join(part) for part in (lines, lines[1:], lines[:-1]))
        return self.quotes(whole) and not any(map(self.quotes, shorter))

    def value(self, value: Any, instead: str = WITHHELD) -> Any:
        """A JSON value of the same shape, with each caught string replaced."""
        if not self.tombstones:
            return value
        caught = self._caught(set(strings(value)))

        def cleaned(item: Any) -> Any:
            if isinstance(item, dict):
                return {cleaned(key): cleaned(inner) for key, inner in item.items()}
            if isinstance(item, list | tuple):
                return [cleaned(inner) for inner in item]
            return item if caught.isdisjoint(strings(item)) else instead

        return cleaned(value) if caught else value

    def quotes(self, text: str) -> bool:
        """Whether a wording stands in the text."""
        return self._wordings.stand_in(text)

    def _caught(self, texts: set[str]) -> set[str]:
        tombstones = self.tombstones
        keys = {text: digests.keyed(tombstones.secret, text) for text in texts if text.strip()}
        with tombstones.answers_lock:
            answers = {text: tombstones.answers.get(key) for text, key in keys.items()}
        fresh = {text: self.quotes(text) for text, answer in answers.items() if answer is None}
        undecided = [
            text
            for text, quoted in fresh.items()
            if not (quoted or isinstance(text, _Verbatim) or _LABEL.fullmatch(text))
        ]
        fresh.update(zip(undecided, map(bool, tombstones.judge(undecided)), strict=True))
        with tombstones.answers_lock:
            tombstones.answers.update({keys[text]: answer for text, answer in fresh.items()})
        return {text for text, answer in (answers | fresh).items() if answer}
