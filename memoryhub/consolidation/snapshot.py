"""A topic as a consolidator sees it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from django.utils import timezone

from memoryhub.core.digests import keyed
from memoryhub.meaning.models import Models
from memoryhub.memory import queries
from memoryhub.memory.model_loader import vectors_of
from memoryhub.memory.models import RECALLED, Fact, Status, Topic
from memoryhub.owners.scope import Scope

# What a hunk's meaning rests on. A hold that has been released again leaves these as they were.
_STATE = ("topic_id", "digest", "status", "verified", "pinned", "confidence", "valid_from", "valid_to")


@dataclass
class Rewrite:
    """One hunk, before it is checked. Only a supersession or a summary names its kind."""

    old: list[Fact]
    new: list[str]
    kind: str = ""
    # The section of each new text. Without these, the new texts stand where the old facts did.
    sections: list[list[str]] | None = None


@dataclass
class Snapshot:
    scope: Scope
    topic: Topic
    facts: list[Fact]
    models: Models | None

    @classmethod
    def of(cls, scope: Scope, topic: Topic, models: Models | None) -> "Snapshot":
        """Read after the topic, so that the facts are no older than its version."""
        rows = Fact.objects.filter(queries.true_at(timezone.now()), topic=topic, status__in=RECALLED)
        return cls(scope, topic, scope.checked(rows.order_by("id")), models)

    @cached_property
    def _vectors(self) -> tuple[np.ndarray | None, dict[str, int]]:
        vectors = vectors_of(self.models, [f.text for f in self.facts], [f.vector for f in self.facts])
        return vectors, {fact.id: at for at, fact in enumerate(self.facts)}

    def vectors(self, facts: list[Fact]) -> np.ndarray | None:
        vectors, places = self._vectors
        return None if vectors is None else vectors[[places[fact.id] for fact in facts]]

    @property
    def active(self) -> list[Fact]:
        """A consolidator leaves disputed facts alone: a rewrite would shed the label."""
        return [fact for fact in self.facts if fact.status == Status.ACTIVE]

    @property
    def summary(self) -> str:
        return self.topic.summary or queries.derived_summary(
            (f.section, f.text) for f in self.active[: queries.SUMMARY_FACTS]
        )


def state_of(secret: str, fact: Fact) -> str:
    state = [str(getattr(fact, name)) for name in _STATE]
    # Stored hunks have digests that were made without a section.
    if fact.section_digest:
        state.append(fact.section_digest)
    if fact.metadata_digest:
        state.append(fact.metadata_digest)
    return keyed(secret, repr(state))
