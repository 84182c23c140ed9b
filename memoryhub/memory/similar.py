"""The recalled facts that are most like a text, from any topic."""

import numpy as np
from django.utils import timezone

from memoryhub.core.metadata import Metadata
from memoryhub.meaning.aspects import aspect_of
from memoryhub.meaning.models import Models
from memoryhub.memory import index
from memoryhub.memory.index import Entry
from memoryhub.owners.scope import Scope

# A fact is offered to a writer from this likeness on. The writer can tell a wrong one, so little is left out.
WORTH_SHOWING = 0.2


def facts_like(
    scope: Scope, models: Models | None, text: str, vector: np.ndarray | None, count: int, metadata: Metadata
) -> list[Entry]:
    """The most alike first. Only facts that hold now, and have just this metadata, count."""
    aspect = aspect_of(models, vector) if models and vector is not None else None
    with index.current(scope, models) as memory:
        comparable = memory.within(metadata, exactly=True).valid(timezone.now())
        nearest = memory.ranking.nearest(text, vector, aspect, count, comparable)
        found = [memory.entry(row) for row, likeness in nearest if likeness >= WORTH_SHOWING]
    return scope.checked(found)
