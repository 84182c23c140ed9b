"""The check of a text against some tombstones."""

import threading
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
import regex
from cachetools import LRUCache
from django.db.models import QuerySet
from django.db.models.functions import Greatest

from memoryhub.meaning.models import Models
from memoryhub.meaning.scripts import claims
from memoryhub.meaning.tombstones import Forgotten, candidates, restatements
from memoryhub.memory import digests
from memoryhub.memory.forgetting.claims import claim_fingerprints, unsettled_claims
from memoryhub.memory.forgetting.codes import code_keys, find_codes
from memoryhub.memory.forgetting.spellings import spelled_out
from memoryhub.memory.forgetting.verbatim import Wordings
from memoryhub.memory.judged import Store
from memoryhub.memory.model_loader import vectors_of
from memoryhub.memory.models import Fact, TombstoneState
from memoryhub.memory.sections import makes_a_claim
from memoryhub.normalize import fold_wording

# What sets a quoted claim off from the words around it, as in 'Note: ...' or 'She said that ...'.
_LEAD_IN = regex.compile(r"""^\W+|(?<=[.!?])\W+$|:\s+|["“”「」]|\s[-–—|]\s|\bthat\s""")
# The cosine with a forgotten text from which a heading is put to the judge.
CLOSE_HEADING = 0.7


class Tombstone(NamedTuple):
    # The id of the forgotten fact.
    id: str
    # The text is empty once the fact is erased. The fingerprints of its sentences and clauses are kept instead.
    text: str
    fingerprint: str
    state: str
    vector: bytes | memoryview | None
    claim_fingerprints: Sequence[str] = ()
    # The number of the last change that altered what it covers.
    number: int = 0
    # A literal tombstone stops only its own wording and codes, and is never put to the models.
    literal: bool = False

    @classmethod
    def of(cls, fact: Fact, state: str = "") -> "Tombstone":
        """Give a `state` for a fact that is only about to get its tombstone."""
        return cls(
            fact.id,
            fact.text,
            fact.fingerprint,
            state or fact.tombstone,
            fact.vector,
            fact.claim_fingerprints,
        )

    @classmethod
    def of_each(cls, facts: QuerySet[Fact]) -> list["Tombstone"]:
        columns = ("id", "text", "fingerprint", "tombstone", "vector", "claim_fingerprints")
        rows = facts.values_list(*columns, Greatest("number", "settled_in"))
        return [cls(*row) for row in rows]


@dataclass(frozen=True)
class Restatement:
    """A tombstone's verdict on a text that says its fact again."""

    kind: Literal["refused", "held", "unsure"]
    # The id of the tombstone.
    by: str


class Tombstones:
    def __init__(
        self,
        secret: str,
        items: Sequence[Tombstone],
        models: Models | None,
        *,
        quotes: Collection[str] = (),
        let_in: Mapping[str, Sequence[str]] | None = None,
        suspects: Collection[str] = (),
        number: int = 0,
        store: Store | None = None,
    ) -> None:
        """The sieve also catches the `quotes`, and the texts that have the fingerprints in `suspects`.

        `let_in` has, by the id of a tombstone, the texts that it held and that a person let in.
        Only an owner's tombstones in force have a `store` for their verdicts, and the `number` of their last change.
        """
        self.number = number
        self.store = store
        self.storing_models = models.storing_in(store) if models and store else models
        self.secret = secret
        self.items = list(items)
        self.models = models
        self.quotes = quotes
        self.let_in = let_in or {}
        self.suspects = suspects
        # Where two tombstones share a wording, the confirmed one decides.
        confirmed_last = sorted(items, key=lambda item: item.state == TombstoneState.CONFIRMED)
        self._by_fingerprint = {item.fingerprint: item for item in confirmed_last}
        self.with_text = [item for item in items if item.text]
        self._numbers = {item.id: item.number for item in items}
        self._newer: dict[int, Tombstones] = {}
        # The sieve's answers, by a text's digest and whether it was said. They hold for as long as these tombstones do.
        self.answers: LRUCache[tuple[str, bool], bool] = LRUCache(20_000)
        self.answers_lock = threading.Lock()

    @cached_property
    def _compared(self) -> list[Tombstone]:
        """What the models compare a text with. A tombstone with a settled part has an entry for each other part."""
        return [part for item in self.with_text if not item.literal for part in self._unsettled(item)]

    @cached_property
    def forgotten(self) -> Forgotten:
        texts = [item.text for item in self._compared]
        return Forgotten(texts, vectors_of(self.models, texts, [item.vector for item in self._compared]))

    def has_unchanged(self, tombstone_id: str, *, since: int) -> bool:
        return tombstone_id in self._numbers and self._numbers[tombstone_id] <= since

    def newer_than(self, number: int) -> "Tombstones":
        """Those that a text has not met, if it passed the tombstones after the change with this number."""
        if not number:
            return self
        if number not in self._newer:
            items = [item for item in self.items if item.number > number]
            self._newer[number] = Tombstones(
                self.secret, items, self.models, let_in=self.let_in, store=self.store
            )
        return self._newer[number]

    def _unsettled(self, item: Tombstone) -> list[Tombstone]:
        if item.id not in self.let_in:
            return [item]
        rest = unsettled_claims(self.models, item.text, self.let_in[item.id])
        return [item._replace(text=claim, vector=None) for claim in rest] or [item]

    def __bool__(self) -> bool:
        return bool(self.items or self.suspects or self.quotes)

    @cached_property
    def wordings(self) -> Wordings:
        """What gives these facts away word for word: their texts, their quotes, and the codes in them."""
        texts = {item.text for item in self.with_text}
        codes = [code for text in texts for code in find_codes(fold_wording(text))]
        return Wordings(texts, anywhere=[*self.quotes, *codes])

    @cached_property
    def _by_claim(self) -> dict[str, Tombstone]:
        """The tombstones by the fingerprints of their sentences and clauses, but for those that were let in."""
        found: dict[str, Tombstone] = {}
        for item in self.items:
            own = {*item.claim_fingerprints, *claim_fingerprints(self.secret, item.text)}
            if item.id in self.let_in:
                own -= {digests.fingerprint(self.secret, text) for text in self.let_in[item.id]}
            found |= dict.fromkeys(own, item)
        return found

    @cached_property
    def codes(self) -> dict[str, Tombstone]:
        return {code: item for item in self.with_text for code in code_keys(item.text)}

    def is_pending(self, tombstone_id: str) -> bool:
        return any(item.id == tombstone_id and item.state == TombstoneState.PENDING for item in self.items)

    def worth_judging(
        self, texts: list[str], vectors: np.ndarray | None, sharing: np.ndarray | None = None
    ) -> list[int]:
        """The positions of the facts that are near a tombstone, or have one of its codes. It calls no model."""
        near = candidates(self.forgotten, texts, vectors, sharing)
        if self.codes:
            near += [at for at, text in enumerate(texts) if self.by_code(text)]
        return near

    def judge(
        self,
        texts: Sequence[str],
        vectors: np.ndarray | None = None,
        *,
        said: bool = False,
        keep_vectors: bool = False,
    ) -> list[Restatement | None]:
        """For each text, the tombstone that stops it: by its wording, by a code, or else by its meaning.

        `said` is for the texts of messages, in which a person who is named is not the user.
        """
        if not self.items:
            return [None] * len(texts)
        models = self.storing_models if keep_vectors else self.models
        verdicts = self._judge_as_written(models, texts, vectors, said)
        names = [
            (at, name) for at, text in enumerate(texts) if not verdicts[at] for name in spelled_out(text)
        ]
        of_names = self._judge_as_written(models, [name for _, name in names], None, said)
        for (at, _), verdict in zip(names, of_names, strict=True):
            # A name is never refused, since it is not the same wording.
            if verdict and not verdicts[at]:
                verdicts[at] = Restatement("unsure" if verdict.kind == "unsure" else "held", verdict.by)
        return verdicts

    def _judge_as_written(
        self, models: Models | None, texts: Sequence[str], vectors: np.ndarray | None, said: bool
    ) -> list[Restatement | None]:
        verdicts = [self.by_wording(text) or self.by_code(text) for text in texts]
        undecided = [at for at, verdict in enumerate(verdicts) if verdict is None]
        if not undecided or not self._compared:
            return verdicts
        their_vectors = None if vectors is None else vectors[undecided]
        if self.storing_models:
            # The claims' own vectors are kept, whatever texts they are first needed for.
            self.forgotten.claims(self.storing_models)
        matches = restatements(
            models, self.forgotten, [texts[at] for at in undecided], their_vectors, said=said
        )
        for at, match in zip(undecided, matches, strict=True):
            if match:
                verdicts[at] = Restatement("held" if match.sure else "unsure", self._compared[match.index].id)
        return verdicts

    def judge_sections(self, sections: Sequence[Sequence[str]]) -> list[Restatement | None]:
        """For each section, the tombstone that one of its headings restates.

        A heading goes to a model with each fact below it, so those facts are held. They are never refused, since
        their own texts were not forgotten.
        """
        headings = {heading for section in sections for heading in section} if self.items else set()
        suspects = self._close_to_a_tombstone(list(filter(makes_a_claim, headings)))
        verdicts = dict(zip(suspects, self.judge(suspects), strict=True))
        for heading in headings - verdicts.keys():
            verdicts[heading] = self.by_wording(heading) or self.by_code(heading)
        stopped: dict[str, Restatement] = {}
        for heading, verdict in verdicts.items():
            if verdict:
                stopped[heading] = Restatement("unsure" if verdict.kind == "unsure" else "held", verdict.by)
        return [next(filter(None, map(stopped.get, section)), None) for section in sections]

    def _close_to_a_tombstone(self, headings: list[str]) -> list[str]:
        """A wrong guess about one heading would hold every fact below it, so the judge sees only the likely ones."""
        if self.models is None or not (headings and self.forgotten.texts):
            return headings
        forgotten = self.models.complete(self.forgotten.texts, self.forgotten.vectors)
        cosines = (self.models.embed_again(headings) @ forgotten.T).max(axis=1)
        return [heading for heading, cosine in zip(headings, cosines, strict=True) if cosine >= CLOSE_HEADING]

    def by_wording(self, text: str) -> Restatement | None:
        """This check needs only fingerprints, so it still works after an erasure."""
        if same := self._by_fingerprint.get(digests.fingerprint(self.secret, text)):
            return Restatement("refused" if same.state == TombstoneState.CONFIRMED else "held", same.id)
        pieces = set()
        for part in (text, *text.splitlines(), *claims(text)):
            pieces |= {part, *_LEAD_IN.split(part)}
        for piece in sorted(pieces - {""}):
            fingerprint = digests.fingerprint(self.secret, piece)
            if contained := self._by_fingerprint.get(fingerprint) or self._by_claim.get(fingerprint):
                return Restatement("held", contained.id)
        return None

    def is_suspect(self, text: str) -> bool:
        """Whether an erasure left this text, or one of its lines, for a person to decide."""
        if not self.suspects:
            return False
        return any(
            digests.fingerprint(self.secret, part) in self.suspects for part in (text, *text.splitlines())
        )

    def by_code(self, text: str) -> Restatement | None:
        """An address or a long number gives its fact away, whatever stands around it."""
        for code in code_keys(text):
            if code in self.codes:
                return Restatement("held", self.codes[code].id)
        return None
