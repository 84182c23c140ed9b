"""Holding a forgotten fact's copies after the forgetting has been answered.

A job sweeps all of the owner's facts. Until it has, each read sweeps the facts that it is about to give out.
"""

import threading
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from typing import TypeVar

from cachetools import LRUCache

from memoryhub.core.transactions import apart
from memoryhub.core.turns import taking_turns
from memoryhub.memory.forgetting import copies
from memoryhub.memory.forgetting.tombstones import Tombstones
from memoryhub.memory.model_loader import RECHECKER, local_models
from memoryhub.memory.models import RECALLED, ChangeKind, Fact
from memoryhub.memory.write import Draft, commit
from memoryhub.owners.models import Role
from memoryhub.owners.scope import Scope

T = TypeVar("T")


@dataclass
class _Unswept:
    """An owner's tombstones that wait for their sweep, and the facts that reads have found to be no copies."""

    stamp: object
    tombstones: Tombstones
    # Each as its id and its version.
    passed: set[tuple[str, int]] = field(default_factory=set)


_known: LRUCache[str, _Unswept] = LRUCache(1000)
_lock = threading.Lock()


def finish(scope: Scope) -> None:
    """Hold every copy now. This is for the job, and for work that reads most of an owner's facts."""
    if copies.unswept_versions(scope):
        with taking_turns("sweep", scope.owner.id):
            if copies.unswept_versions(scope):
                _sweep(scope, None)


def without_copies(scope: Scope, read: Callable[[], T], shown_by: Callable[[T], Iterable[str]]) -> T:
    """The answer of `read`, once none of the recalled facts that it shows is a copy. `shown_by` gives their ids."""
    gone: set[str] = set()
    while True:
        # This is asked first. A sweep that ends during the read may hold a fact that the read has taken already.
        unswept = _unswept(scope)
        answer = read()
        newly_gone = _hold_among(scope, unswept, set(shown_by(answer)) - gone) if unswept else None
        if not newly_gone:
            return answer
        gone |= newly_gone


def hold_copies_among(scope: Scope, fact_ids: Iterable[str]) -> None:
    """Call this before reading these facts. A lazy `fact_ids` is only run while a sweep is due."""
    if unswept := _unswept(scope):
        _hold_among(scope, unswept, set(fact_ids))


def _unswept(scope: Scope) -> _Unswept | None:
    waiting = copies.unswept_versions(scope)
    with _lock:
        known = _known.get(scope.owner.id) if waiting else _known.pop(scope.owner.id, None)
    if not waiting:
        return None
    models = local_models()
    if known is None or known.stamp != (waiting, models):
        known = _Unswept((waiting, models), copies.unswept_tombstones(scope, models))
        with _lock:
            _known[scope.owner.id] = known
    return known


def _hold_among(scope: Scope, unswept: _Unswept, fact_ids: set[str]) -> set[str]:
    """Returns those of these facts that are no longer recalled."""
    recalled = _recalled_among(scope, fact_ids)
    if unjudged := {fact_id for fact_id, _ in recalled - unswept.passed}:
        found = copies.find_among(scope, unswept.tombstones, unjudged).facts
        if found:
            _sweep(scope, {fact.id for fact, _ in found})
        still_recalled = _recalled_among(scope, fact_ids)
        unswept.passed |= recalled & still_recalled
        recalled = still_recalled
    return fact_ids - {fact_id for fact_id, _ in recalled}


def _recalled_among(scope: Scope, fact_ids: Collection[str]) -> set[tuple[str, int]]:
    facts = scope.each(Fact.objects.only("owner", "version", "status"), fact_ids).values()
    return {(fact.id, fact.version) for fact in facts if fact.status in RECALLED}


def _sweep(scope: Scope, among: Collection[str] | None) -> None:
    # The sweep is not the reader's doing, and stays even if the reader's own work is rolled back.
    with apart():
        commit(Draft(Scope(RECHECKER, scope.owner, Role.REVIEWER), ChangeKind.SWEEP, sweep_among=among))
