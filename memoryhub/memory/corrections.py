"""The wordings that a person has put right, so that an agent cannot bring them back unseen."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from cachetools import LRUCache

from memoryhub.core.sql import values
from memoryhub.meaning.judge import preserved
from memoryhub.meaning.models import Models
from memoryhub.memory import digests
from memoryhub.memory.models import RECALLED, Fact, FactVersion
from memoryhub.memory.revisions import Revision
from memoryhub.owners.scope import Scope

OWNERS_KEPT = 2000
FACTS_AT_ONCE = 500
# A text is judged against the nearest few wordings whose cosine with it is at least NEAR.
NEAR = 0.6
JUDGED = 2


@dataclass(frozen=True)
class Wording:
    # The fact that stands in its place.
    correction_id: str
    text: str
    section: list[str]
    fingerprint: str


@dataclass(frozen=True)
class Corrections:
    revision: Revision
    models: Models | None
    wordings: list[Wording] = field(default_factory=list)
    vectors: np.ndarray | None = None
    # The positions of the wordings, by fingerprint.
    positions: dict[str, list[int]] = field(default_factory=dict)

    def undone_by(
        self, scope: Scope, text: str, section: Sequence[str], vector: np.ndarray | None
    ) -> Fact | None:
        """The correction that this text would take back, if any."""
        if not self.wordings:
            return None
        fingerprint = digests.fingerprint(scope.owner.secret, text)
        for at in dict.fromkeys([*self.positions.get(fingerprint, ()), *self._nearest(vector)]):
            wording = self.wordings[at]
            if section and wording.section and list(section) != wording.section:
                continue
            correction = scope.get(Fact, wording.correction_id)
            stands = correction.status in RECALLED and (correction.verified or correction.corrected_in)
            if not stands or correction.fingerprint in (fingerprint, wording.fingerprint):
                continue
            if fingerprint == wording.fingerprint or self._rewords(text, wording, correction):
                return correction
        return None

    def _nearest(self, vector: np.ndarray | None) -> list[int]:
        if vector is None or self.vectors is None:
            return []
        cosines = self.vectors @ vector
        return [at for at in np.argsort(-cosines)[:JUDGED].tolist() if cosines[at] >= NEAR]

    def _rewords(self, text: str, wording: Wording, correction: Fact) -> bool:
        """Whether the text says what was corrected. A correction that only added to it took nothing back."""
        assert self.models is not None
        if preserved(self.models, [(text, wording.text)])[0] <= 0:
            return False
        return max(preserved(self.models, [(correction.text, wording.text), (text, correction.text)])) <= 0


_known: LRUCache[str, Corrections] = LRUCache(OWNERS_KEPT)
_lock = threading.Lock()


def corrections_of(scope: Scope, revision: Revision, models: Models | None) -> Corrections:
    """The owner's corrections, from a cache that catches up by change number."""
    with _lock:
        known = _known.get(scope.owner.id)
    if known is None or known.models is not models or known.revision.generation != revision.generation:
        known = Corrections(Revision(generation=revision.generation), models)
    if known.revision.number == revision.number:
        return known
    changed = values(
        Fact,
        ("id", "version", "verified", "corrected_in"),
        "owner_id = %s AND number > %s AND (verified OR corrected_in > 0)",
        scope.owner.id,
        known.revision.number,
    )
    if changed:
        known = _with_wordings_of(scope, known, changed)
    known = Corrections(revision, models, known.wordings, known.vectors, known.positions)
    with _lock:
        _known[scope.owner.id] = known
    return known


def _with_wordings_of(scope: Scope, known: Corrections, changed: list[list[int | str]]) -> Corrections:
    # A person who verifies a fact vouches for its present wording, against all the earlier ones.
    vouched = {
        str(fact_id): int(version if verified else corrected_in)
        for fact_id, version, verified, corrected_in in changed
    }
    verified_ids = {str(fact_id) for fact_id, _, verified, _ in changed if verified}
    kept = [at for at, wording in enumerate(known.wordings) if wording.correction_id not in vouched]
    fact_ids = list(vouched)
    fresh = []
    for start in range(0, len(fact_ids), FACTS_AT_ONCE):
        some = {fact_id: vouched[fact_id] for fact_id in fact_ids[start : start + FACTS_AT_ONCE]}
        fresh += _earlier_wordings(scope, some, verified_ids.intersection(some))
    wordings = [known.wordings[at] for at in kept] + fresh
    vectors = None
    if known.models and wordings:
        vectors = known.models.embed([wording.text for wording in fresh])
        if known.vectors is not None:
            vectors = np.concatenate([known.vectors[kept], vectors])
    positions: dict[str, list[int]] = {}
    for at, wording in enumerate(wordings):
        positions.setdefault(wording.fingerprint, []).append(at)
    return Corrections(known.revision, known.models, wordings, vectors, positions)


def _earlier_wordings(scope: Scope, vouched: dict[str, int], verified_ids: set[str]) -> list[Wording]:
    """What these facts said before the given versions, and the facts that the verified ones replaced."""
    versions = list(
        FactVersion.objects.filter(fact_id__in=vouched).values_list("fact_id", "version", "text", "section")
    )
    right = {fact_id: text for fact_id, version, text, _ in versions if version == vouched[fact_id]}
    found = {
        (fact_id, text): section
        for fact_id, version, text, section in versions
        if version < vouched[fact_id] and text != right[fact_id]
    }
    replaced = Fact.objects.filter(replaced_by__gt="", replaced_by__in=verified_ids)
    for fact_id, text, section in replaced.values_list("replaced_by", "text", "section"):
        found[fact_id, text] = section
    return [
        Wording(fact_id, text, section, digests.fingerprint(scope.owner.secret, text))
        for (fact_id, text), section in found.items()
        if text
    ]
