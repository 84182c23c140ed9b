"""Comparing new facts with their nearest ones, from any topic."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from django.db.models import Q

from memoryhub.meaning import conflicts, updates
from memoryhub.meaning.models import Models
from memoryhub.memory import similar
from memoryhub.memory.model_loader import vectors_of
from memoryhub.memory.models import ChangeKind, Fact, Pair, Source
from memoryhub.owners.scope import Scope

NEIGHBOURS = 5
# Two facts of unknown order need so much more, and the second must tell of a change.
UNORDERED_DOUBT = 1.0


@dataclass
class Candidate:
    earlier: Fact
    later: Fact
    # Whether the dates tell which of the two came first.
    is_ordered: bool
    odds: float = 0
    verdict: str = ""

    @property
    def ids(self) -> tuple[str, str]:
        return min(self.earlier.id, self.later.id), max(self.earlier.id, self.later.id)


def candidates(scope: Scope, models: Models, facts: Sequence[Fact]) -> list[Candidate]:
    """The pairs that these facts are in and that nobody has judged, with the local models' verdicts."""
    vectors = _vectors_by_text(models, facts)
    nearest = {}
    for fact in facts:
        alike = similar.facts_like(
            scope, models, fact.text, vectors[fact.text], NEIGHBOURS + 1, fact.metadata
        )
        nearest[fact.id] = [each.id for each in alike]
    known = scope.each(Fact, {other_id for found in nearest.values() for other_id in found})
    undated = _undated(scope, [*facts, *known.values()])
    found: dict[tuple[str, str], Candidate] = {}
    for fact in facts:
        for other in (known[other_id] for other_id in nearest[fact.id]):
            earlier, later = sorted((fact, other), key=lambda each: (each.observed_at, each.id))
            # A later fact that waits for its own turn will look for this one then.
            has_own_turn = other is later and other.uncompared
            if not has_own_turn and _may_conflict(earlier, later):
                is_ordered = earlier.observed_at != later.observed_at and later.id not in undated
                candidate = Candidate(earlier, later, is_ordered)
                found[candidate.ids] = candidate
    for pair in stored_pairs(scope, [fact.id for fact in facts]):
        if (pair.first_digest, pair.second_digest) == (pair.first.digest, pair.second.digest):
            found.pop((pair.first_id, pair.second_id), None)
    vectors |= _vectors_by_text(models, [fact for fact in known.values() if fact.text not in vectors])
    worth_judging = [
        each for each in found.values() if each.is_ordered or _tells_of_change(models, each, vectors)
    ]
    return _judged(models, worth_judging, vectors)


def _vectors_by_text(models: Models, facts: Sequence[Fact]) -> dict[str, np.ndarray]:
    texts = [fact.text for fact in facts]
    vectors = vectors_of(models, texts, [fact.vector for fact in facts])
    assert vectors is not None
    return dict(zip(texts, vectors, strict=True))


def stored_pairs(scope: Scope, fact_ids: list[str]) -> list[Pair]:
    rows = Pair.objects.filter(Q(first_id__in=fact_ids) | Q(second_id__in=fact_ids))
    return scope.checked(rows.select_related("first", "second"))


def _may_conflict(earlier: Fact, later: Fact) -> bool:
    if earlier.fingerprint == later.fingerprint:
        return False
    # A passing state, such as a trip, ends no lasting one.
    if later.valid_to and not earlier.valid_to:
        return False
    # The same words under two headings are about two things.
    return not (earlier.section and later.section and earlier.section != later.section)


def _undated(scope: Scope, facts: Sequence[Fact]) -> set[str]:
    """The facts whose date is only that of their import."""
    as_recorded = [fact.id for fact in facts if fact.observed_at == fact.recorded_at]
    imported = Source.objects.filter(fact_id__in=as_recorded, kind=ChangeKind.IMPORT, via="")
    return set(imported.values_list("fact_id", flat=True))


def _tells_of_change(models: Models, candidate: Candidate, vectors: dict[str, np.ndarray]) -> bool:
    both = np.array([vectors[candidate.earlier.text], vectors[candidate.later.text]])
    before, after = conflicts.leaning_to_change(models, both)
    return after > max(before, 0) + conflicts.CHANGE


def _judged(models: Models, found: list[Candidate], vectors: dict[str, np.ndarray]) -> list[Candidate]:
    texts = [(each.earlier.text, each.later.text) for each in found]
    for candidate, odds in zip(found, updates.outdating(models, texts, vectors), strict=True):
        candidate.odds = odds if candidate.is_ordered else odds - UNORDERED_DOUBT
        candidate.verdict = Pair.Verdict.LIKELY if candidate.odds >= updates.LIKELY else Pair.Verdict.POSSIBLE
    return [each for each in found if each.odds >= updates.POSSIBLE]
