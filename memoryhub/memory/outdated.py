"""An index's copy of the pairs, and the order that they give to recalled facts."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from django.db.models import Q, QuerySet

from memoryhub.meaning import updates
from memoryhub.memory.entries import Entry
from memoryhub.memory.models import LABELLED, Pair, as_judged
from memoryhub.owners.scope import Scope

if TYPE_CHECKING:
    from memoryhub.memory.index import Index

# One fact brings along so many later ones, and those theirs, to this depth.
BROUGHT_ALONG, DEPTH = 2, 20
FACTS_AT_ONCE = 400


@dataclass(frozen=True)
class Guess:
    is_labelled: bool
    odds: float


class Pairs:
    def __init__(self) -> None:
        self.number = 0
        # By a fact's id, the other fact of each of its pairs.
        self.of_fact: defaultdict[str, dict[str, Guess]] = defaultdict(dict)

    def catch_up(self, scope: Scope, number: int, changed_facts: Iterable[str]) -> None:
        """Read the pairs that changed up to that number, and those of changed facts, which may have been reworded."""
        stale = [fact_id for fact_id in changed_facts if fact_id in self.of_fact]
        for fact_id in stale:
            for other_id in list(self.of_fact[fact_id]):
                self._put(fact_id, other_id, Pair.Verdict.DISMISSED, 0)
        for start in range(0, len(stale), FACTS_AT_ONCE):
            some = stale[start : start + FACTS_AT_ONCE]
            self._read(Pair.objects.filter(Q(first_id__in=some) | Q(second_id__in=some)))
        if number != self.number:
            self._read(scope.rows(Pair).filter(number__gt=self.number))
            self.number = number

    def _read(self, rows: QuerySet[Pair]) -> None:
        for row in rows.filter(as_judged()).values_list("first_id", "second_id", "verdict", "odds"):
            self._put(*row)

    def _put(self, first_id: str, second_id: str, verdict: str, odds: float) -> None:
        for one, other in ((first_id, second_id), (second_id, first_id)):
            if verdict in (*LABELLED, Pair.Verdict.POSSIBLE):
                self.of_fact[one][other] = Guess(verdict in LABELLED, odds)
            else:
                self.of_fact[one].pop(other, None)


def _later_rows(memory: "Index", row: int, valid: np.ndarray | None) -> list[tuple[int, Guess]]:
    """The later facts that this one is paired with and that hold now."""
    fact, found = memory.entry(row), []
    for other_id, guess in memory.pairs.of_fact.get(fact.id, {}).items():
        other_row = memory.row_of.get(other_id)
        if other_row is None or (valid is not None and not valid[other_row]):
            continue
        other = memory.entry(other_row)
        if (other.observed_at, other.id) > (fact.observed_at, fact.id):
            found.append((other_row, guess))
    return found


def _outdated_by(memory: "Index", row: int, valid: np.ndarray | None) -> str | None:
    """The id of the later fact that is likeliest to replace this one."""
    labels = [(guess.odds, later) for later, guess in _later_rows(memory, row, valid) if guess.is_labelled]
    return memory.entry(max(labels)[1]).id if labels else None


def labelled(memory: "Index", row: int, valid: np.ndarray | None) -> Entry:
    entry = memory.entry(row)
    if entry.id not in memory.pairs.of_fact:
        return entry
    return entry._replace(outdated_by=_outdated_by(memory, row, valid))


def with_later_first(
    memory: "Index", row: int, valid: np.ndarray | None, question: np.ndarray | None
) -> list[int]:
    """The rows of the facts that probably replace this one, and then its own."""
    if memory.entry(row).id not in memory.pairs.of_fact:
        return [row]
    ordered: list[int] = []

    def place(earlier: int, depth: int) -> None:
        if depth < DEPTH:
            for later in _leaders(memory, earlier, valid, question):
                if later not in ordered:
                    place(later, depth + 1)
        ordered.append(earlier)

    place(row, 0)
    return ordered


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
    named = memory.row_of.get(_outdated_by(memory, row, valid) or "")
    likeliest = [later for _, later in sorted(weighed, reverse=True)]
    return [later for at, later in enumerate(likeliest) if at < BROUGHT_ALONG or later == named]
