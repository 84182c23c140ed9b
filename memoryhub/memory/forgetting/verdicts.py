"""Judging each text once. A text that has passed meets only the tombstones that have come since."""

import threading
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cache
from importlib.metadata import version
from typing import NamedTuple

import numpy as np
from cachetools import LRUCache
from django.conf import settings

from memoryhub.core.digests import keyed
from memoryhub.core.turns import taking_turns
from memoryhub.memory.forgetting.tombstones import Tombstones
from memoryhub.memory.judged import Store

# One of an owner's calls judges so many characters, and then lets the owner's other calls have a turn.
CHARACTERS_A_TURN = 20_000


class _Verdict(NamedTuple):
    """As the columns of `Verdict`."""

    number: int = 0
    stopped_by: str = ""


# By the owner's generation and the digest. The timer stores a verdict only a moment after it is made.
_recent: LRUCache[tuple[int, str], _Verdict] = LRUCache(100_000)
_lock = threading.Lock()


@cache
def _judge_name() -> str:
    """Another release or model may judge otherwise."""
    return f"{version('django-memoryhub')} {settings.ENTAILMENT_MODEL}"


class Judging:
    def __init__(
        self,
        tombstones: Tombstones,
        known_vectors: Mapping[str, np.ndarray],
        *,
        said: bool,
        of_messages: bool,
    ) -> None:
        """With `of_messages` the texts' vectors are stored too. Other texts may never be stored themselves."""
        self.tombstones = tombstones
        self.known_vectors = known_vectors
        self.said = said
        self.of_messages = of_messages

    def stopped_among(self, texts: Sequence[str]) -> set[str]:
        store = self.tombstones.store
        if not texts or store is None:
            return set(self._stopped_by(self.tombstones, texts))
        label = f"{_judge_name()} {store.model_name} {self.said}"
        digests = {text: keyed(store.secret, f"{label} {text}") for text in texts}
        verdicts = _earlier_verdicts(store, digests)
        unjudged = [text for text in texts if not self._still_holds(verdicts[text])]
        for turn in _turns_of(unjudged):
            # One owner thus has one share of the models' time, and equal calls do the work once.
            with taking_turns("judge", store.owner_id):
                verdicts |= self._brought_up_to_date(store, {text: digests[text] for text in turn})
        return {text for text, verdict in verdicts.items() if verdict.stopped_by}

    def _still_holds(self, verdict: _Verdict) -> bool:
        if verdict.stopped_by:
            return self.tombstones.has_unchanged(verdict.stopped_by, since=verdict.number)
        return verdict.number >= self.tombstones.number

    def _brought_up_to_date(self, store: Store, digests: dict[str, str]) -> dict[str, _Verdict]:
        verdicts = _earlier_verdicts(store, digests)
        by_number_passed = defaultdict(list)
        for text, verdict in verdicts.items():
            if not self._still_holds(verdict):
                by_number_passed[0 if verdict.stopped_by else verdict.number].append(text)
        for number, texts in by_number_passed.items():
            stopped_by = self._stopped_by(self.tombstones.newer_than(number), texts)
            for text in texts:
                verdicts[text] = _Verdict(self.tombstones.number, stopped_by.get(text, ""))
                store.keep_verdict(digests[text], *verdicts[text])
        with _lock:
            _recent.update({(store.generation, digests[text]): verdict for text, verdict in verdicts.items()})
        return verdicts

    def _stopped_by(self, tombstones: Tombstones, texts: Sequence[str]) -> dict[str, str]:
        """By text, the id of the tombstone that stops it."""
        vectors = None
        if self.known_vectors and texts:
            # A row of zeros stands for a vector that is not known.
            unknown = np.zeros_like(next(iter(self.known_vectors.values())))
            vectors = np.array([self.known_vectors.get(text, unknown) for text in texts])
        found = tombstones.judge(texts, vectors, said=self.said, keep_vectors=self.of_messages)
        return {text: restatement.by for text, restatement in zip(texts, found, strict=True) if restatement}


def _earlier_verdicts(store: Store, digests: dict[str, str]) -> dict[str, _Verdict]:
    """By text. One that has never been judged has passed no tombstone."""
    with _lock:
        known = {digest: _recent.get((store.generation, digest)) for digest in digests.values()}
    if unknown := [digest for digest, verdict in known.items() if verdict is None]:
        stored = store.verdicts(unknown)
        known |= {digest: _Verdict(*stored.get(digest, ())) for digest in unknown}
        with _lock:
            for digest in unknown:
                _recent.setdefault((store.generation, digest), known[digest] or _Verdict())
    return {text: known[digest] or _Verdict() for text, digest in digests.items()}


def _turns_of(texts: Sequence[str]) -> list[list[str]]:
    turns: list[list[str]] = []
    room = 0
    for text in texts:
        if room <= 0:
            turns.append([])
            room = CHARACTERS_A_TURN
        turns[-1].append(text)
        room -= len(text)
    return turns
