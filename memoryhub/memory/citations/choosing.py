"""Which of a session's messages a fact came from, and which of its sentences to quote."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from itertools import pairwise

import numpy as np

from memoryhub import sensitive
from memoryhub.meaning.models import Models
from memoryhub.meaning.scripts import sentences
from memoryhub.meaning.words import key_terms
from memoryhub.memory.models import Message

# A message is read up to this many characters, and a quote has at most this many.
CHARACTERS_READ = 5000
QUOTE_LENGTH = 600
# The models read the messages that share most words with the fact, and those nearest to it in time.
READ_FOR_WORDS = 8
READ_FOR_TIME = 24
# A score is a cosine, plus this weight times the share of the fact's words that the message has.
WORD_WEIGHT = 0.7
# An agent that posts each turn writes a fact just after its message, or just before.
SAME_TURN_BONUS = 0.08
# Up to this many further messages count as possible sources, if they score within this margin of the best.
OTHERS = 2
MARGIN = 0.16
# A fact often draws on two messages in a row, so those beside the best get this bonus, if they reach this score.
NEIGHBOUR_BONUS = 0.2
NEIGHBOUR_FLOOR = 0.45
# The best message from before the write stays a possible source with this score, whatever is said later.
PLAUSIBLE = 0.6


@dataclass(frozen=True)
class Citation:
    message_id: str
    quote: str
    other_messages: list[str] = field(default_factory=list)


class _Candidate:
    def __init__(self, message: Message) -> None:
        self.message = message
        self.text = message.text[:CHARACTERS_READ]
        self.terms = key_terms(self.text)
        self._vectors: np.ndarray | None = None

    @cached_property
    def sentences(self) -> list[str]:
        return sentences(self.text) or [self.text]

    def cosines(self, models: Models, vector: np.ndarray) -> np.ndarray:
        """How near each sentence is to the vector, and then each pair of neighbouring sentences."""
        if self._vectors is None:
            pairs = [f"{first} {second}" for first, second in pairwise(self.sentences)]
            self._vectors = models.embed_again([*self.sentences, *pairs])
        return self._vectors @ vector


class Chooser:
    """Chooses among some messages of one session. Without the models it goes by shared words alone."""

    def __init__(self, messages: Sequence[Message], models: Models | None) -> None:
        self._models = models
        self._candidates = [_Candidate(message) for message in messages]
        self._having = Counter(term for candidate in self._candidates for term in candidate.terms)

    def choose(self, text: str, written_at: datetime, *, named: str = "") -> Citation | None:
        """The citation for a fact's text. With `named`, that message is cited, and only a better one is added."""
        weights = self._weights(text)
        vector = self._models.embed_again([text])[0] if self._models else None
        scores = self._scores(weights, vector, written_at, named)
        ranked = sorted(scores, key=scores.__getitem__, reverse=True)
        chosen = next((each for each in ranked if each.message.id == named or not named), None)
        if chosen is None:
            return None
        if named:
            others = [each for each in ranked if scores[each] > scores[chosen]][:OTHERS]
        else:
            others = self._close_rivals(chosen, scores)
        earlier = next((each for each in ranked if each.message.at <= written_at), None)
        if earlier and earlier is not chosen and earlier not in others and scores[earlier] >= PLAUSIBLE:
            others.append(earlier)
        quote = self._quote(chosen, weights, vector)
        return Citation(chosen.message.id, quote, [each.message.id for each in others])

    def _close_rivals(self, best: _Candidate, scores: dict[_Candidate, float]) -> list[_Candidate]:
        rivals = {each: score for each, score in scores.items() if each is not best}
        at = self._candidates.index(best)
        for neighbour in self._candidates[max(at - 1, 0) : at + 2]:
            if rivals.get(neighbour, 0) >= NEIGHBOUR_FLOOR:
                rivals[neighbour] += NEIGHBOUR_BONUS
        ranked = sorted(rivals, key=rivals.__getitem__, reverse=True)
        return [each for each in ranked if rivals[each] > scores[best] - MARGIN][:OTHERS]

    def _weights(self, text: str) -> dict[str, float]:
        """The fact's terms, with weights that add up to one. A term of few messages weighs more."""
        total = len(self._candidates) + 1
        weights = {term: math.log(1 + total / (self._having[term] + 1)) for term in key_terms(text)}
        return {term: weight / sum(weights.values()) for term, weight in weights.items()}

    def _scores(
        self, weights: dict[str, float], vector: np.ndarray | None, written_at: datetime, named: str
    ) -> dict[_Candidate, float]:
        # The nearest in time come first, so that they win a tie.
        by_time = sorted(
            self._candidates, key=lambda each: (abs(each.message.at - written_at), -each.message.number)
        )
        shares = {each: _share(weights, each.terms) for each in by_time}
        by_words = sorted(by_time, key=shares.__getitem__, reverse=True)
        read = [*by_time[:READ_FOR_TIME], *by_words[:READ_FOR_WORDS]]
        read += [each for each in by_time if each.message.id == named]
        scores = {each: WORD_WEIGHT * shares[each] for each in read}
        if self._models and vector is not None:
            for candidate in scores:
                scores[candidate] += float(candidate.cosines(self._models, vector).max())
        # Messages that were posted together have one time, which tells nothing about any of them.
        if by_time and not any(other.message.at == by_time[0].message.at for other in by_time[1:2]):
            scores[by_time[0]] += SAME_TURN_BONUS
        return scores

    def _quote(self, candidate: _Candidate, weights: dict[str, float], vector: np.ndarray | None) -> str:
        found = candidate.sentences
        scores = np.array([WORD_WEIGHT * _share(weights, key_terms(sentence)) for sentence in found])
        if self._models and vector is not None:
            scores += candidate.cosines(self._models, vector)[: len(found)]
        return sensitive.masked(found[int(scores.argmax())])[:QUOTE_LENGTH]


def _share(weights: dict[str, float], terms: set[str]) -> float:
    return sum(weight for term, weight in weights.items() if term in terms)
