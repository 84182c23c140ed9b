"""An index's copy of the pairs, and the order that they give to recalled facts."""

from collections import defaultdict
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from memoryhub.meaning import updates
from memoryhub.memory.models import AS_JUDGED, LABELLED, Pair
from memoryhub.owners.scope import Scope

if TYPE_CHECKING:
    from memoryhub.memory.index import Index

# One fact brings along so many later ones, and those theirs, to this depth.
BROUGHT_ALONG, DEPTH = 2, 20


@dataclass(frozen=True)
class Guess:
    is_labelled: bool
    odds: float


class Pairs:
    def __init__(self) -> None:
        self.number = 0
        # By a fact's id, the other fact of each of its pairs.
        self.of_fact: defaultdict[str, dict[str, Guess]] = defaultdict(dict)

    def catch_up(self, scope: Scope, number: int) -> set[str]:
        """Read the pairs that changed up to that number. Returns the ids of their facts."""
        if number == self.number:
            return set()
        rows = scope.rows(Pair).filter(AS_JUDGED, number__gt=self.number)
        touched = set()
        for first_id, second_id, verdict, odds in rows.values_list(
            "first_id", "second_id", "verdict", "odds"
        ):
            touched |= {first_id, second_id}
            for one, other in ((first_id, second_id), (second_id, first_id)):
                if verdict in (*LABELLED, Pair.Verdict.POSSIBLE):
                    self.of_fact[one][other] = Guess(verdict in LABELLED, odds)
                else:
                    self.of_fact[one].pop(other, None)
        self.number = number
        return touched

    def drop(self, fact_id: str) -> None:
        """The fact has been reworded, so what was guessed of it no longer counts."""
        for other in self.of_fact.pop(fact_id, ()):
            self.of_fact[other].pop(fact_id, None)


def _later_rows(memory: "Index", row: int, valid: np.ndarray | None) -> list[tuple[int, Guess]]:
    """The later facts that this one is paired with and that hold now, the latest first."""
    fact, found = memory.entry(row), []
    for other_id, guess in memory.pairs.of_fact.get(fact.id, {}).items():
        other_row = memory.row_of.get(other_id)
        if other_row is None or (valid is not None and not valid[other_row]):
            continue
        other = memory.entry(other_row)
        if (other.observed_at, other.id) > (fact.observed_at, fact.id):
            found.append((other.observed_at, other.id, other_row, guess))
    return [(other_row, guess) for *_, other_row, guess in sorted(found, reverse=True)]


def outdated_by(memory: "Index", row: int, valid: np.ndarray | None) -> str | None:
    """The id of the latest fact that probably replaces this one."""
    return next(
        (memory.entry(later).id for later, guess in _later_rows(memory, row, valid) if guess.is_labelled),
        None,
    )


def later_first(
    memory: "Index", ranked: list[tuple[int, float]], valid: np.ndarray | None, question: np.ndarray | None
) -> list[tuple[int, float]]:
    """The ranked rows, each after the facts that probably replace it. Those take its score, if it is higher."""
    if not memory.pairs.of_fact:
        return ranked
    ordered: dict[int, float] = {}

    def place(row: int, score: float, depth: int) -> None:
        if row in ordered:
            return
        if depth < DEPTH:
            for later in _leaders(memory, row, valid, question):
                place(later, score, depth + 1)
        ordered[row] = score

    for row, score in ranked:
        place(row, score, 0)
    return list(ordered.items())


def _leaders(memory: "Index", row: int, valid: np.ndarray | None, question: np.ndarray | None) -> list[int]:
    """The later facts that go before this one, the likeliest first."""
    weighed = []
    for later, guess in _later_rows(memory, row, valid):
        odds = guess.odds
        if question is not None:
            earlier_cosine, later_cosine = (memory.ranking.vectors[[row, later]] @ question).tolist()
            odds = updates.for_question(odds, earlier_cosine, later_cosine)
        if guess.is_labelled or (question is not None and odds > updates.LEADS):
            weighed.append((odds, later))
    # The fact that its label names is always among them.
    named = memory.row_of.get(outdated_by(memory, row, valid) or "")
    likeliest = [later for _, later in sorted(weighed, reverse=True)]
    return [later for at, later in enumerate(likeliest) if at < BROUGHT_ALONG or later == named]
