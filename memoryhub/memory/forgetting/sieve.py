"""The one filter between stored text and a model. Erasure uses it to find copies, too."""

import json
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from memoryhub.core.digests import keyed
from memoryhub.memory.forgetting.in_force import tombstones_of
from memoryhub.memory.forgetting.spellings import spelled_out
from memoryhub.memory.forgetting.strings import is_prose, strings
from memoryhub.memory.forgetting.tombstones import Tombstones
from memoryhub.memory.forgetting.verdicts import Judging
from memoryhub.memory.model_loader import local_models
from memoryhub.memory.revisions import current_revision
from memoryhub.owners.scope import Scope

WITHHELD = "[withheld: this stated something that was forgotten]"
ERASED = "[erased]"


class Sieve:
    """Make one just before each use: it knows the tombstones of that moment. Unsure counts as forgotten."""

    def __init__(self, tombstones: Tombstones, *, said: bool = False, of_messages: bool = False) -> None:
        """`said` is for what a user said, in which a person who is named is someone else."""
        self.tombstones = tombstones
        self.said = said
        self.of_messages = of_messages
        # The vectors of texts that a caller has at hand, which then need not be embedded again.
        self.known_vectors: dict[str, np.ndarray] = {}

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
        caught = self.caught_among(set().union(*parts))
        return [not caught.isdisjoint(found) for found in parts]

    def catches_facts(self, texts: list[str], vectors: np.ndarray | None) -> list[bool]:
        """As `catches`, for another owner's facts. As in a sweep, only those near a tombstone meet the models."""
        tombstones = self.tombstones
        if vectors is None or not tombstones.items:
            return self.catches(texts)
        self.known_vectors = dict(zip(texts, vectors, strict=True))
        near = self.caught_among({texts[at] for at in tombstones.worth_judging(texts, vectors)})
        has_erased = len(tombstones.with_text) < len(tombstones.items)
        return [
            text in near or self._has_wording(text) or (has_erased and bool(tombstones.by_wording(text)))
            for text in texts
        ]

    def texts(self, texts: Sequence[str], instead: str = WITHHELD) -> list[str]:
        """The texts, each whole or withheld."""
        return [instead if hit else text for text, hit in zip(texts, self.catches(texts), strict=True)]

    def text(self, text: str) -> str:
        """Any text, sifted so that JSON keeps its shape, and other text its other lines."""
        if self.tombstones and text[:1] in ("{", "["):
            with suppress(ValueError, RecursionError):
                value = json.loads(text)
                clean = self.value(value)
                return text if clean == value else json.dumps(clean, ensure_ascii=False)
        return self.lines(text)

    def lines(self, text: str, instead: str | None = WITHHELD) -> str:
        """The text with each caught line replaced, or with `instead=None` removed."""
        if not self.tombstones:
            return text
        lines = text.split("\n")
        caught = self.catches(lines)
        # A wording that was wrapped stands in no single line.
        widths = range(2, 7) if self.quotes(text) else range(0)
        for width in widths:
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
        caught = self.caught_among(set(strings(value)))

        def cleaned(item: Any) -> Any:
            if isinstance(item, dict):
                return {cleaned(key): cleaned(inner) for key, inner in item.items()}
            if isinstance(item, list | tuple):
                return [cleaned(inner) for inner in item]
            return item if caught.isdisjoint(strings(item)) else instead

        return cleaned(value) if caught else value

    def quotes(self, text: str) -> bool:
        """Whether a wording stands in the text."""
        return self.tombstones.wordings.stand_in(text)

    def caught_among(self, texts: set[str]) -> set[str]:
        """Those of the texts that state something forgotten."""
        tombstones = self.tombstones
        keys = {text: (keyed(tombstones.secret, text), self.said) for text in texts if text.strip()}
        with tombstones.answers_lock:
            answers = {text: tombstones.answers.get(key) for text, key in keys.items()}
        fresh = {text: self._has_wording(text) for text, answer in answers.items() if answer is None}
        undecided = [text for text, has_wording in fresh.items() if not has_wording and is_prose(text)]
        judging = Judging(tombstones, self.known_vectors, said=self.said, of_messages=self.of_messages)
        fresh |= dict.fromkeys(judging.stopped_among(undecided), True)
        with tombstones.answers_lock:
            tombstones.answers.update({keys[text]: answer for text, answer in fresh.items()})
        return {text for text, answer in (answers | fresh).items() if answer}

    def _has_wording(self, text: str) -> bool:
        return self.tombstones.is_suspect(text) or any(map(self.quotes, (text, *spelled_out(text))))
