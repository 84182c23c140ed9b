"""This process's local models."""

from collections.abc import Sequence

import numpy as np
from django.conf import settings

from memoryhub.core.errors import Unavailable
from memoryhub.jobs.queue import enqueue
from memoryhub.jobs.registry import RetryLater
from memoryhub.meaning.loader import DEFAULT_ENTAILMENT, DEFAULT_SIMILARITY, Loader
from memoryhub.meaning.models import Embedder, Models
from memoryhub.owners.scope import Actor, Scope

RECHECKER = Actor("job", "recheck")

loader = Loader(
    settings.SIMILARITY_MODEL or DEFAULT_SIMILARITY, settings.ENTAILMENT_MODEL or DEFAULT_ENTAILMENT
)


def local_models() -> Models | None:
    """The models, or None. Waits the moment that loading from disk takes, but never for a download."""
    loader.start()
    for _ in range(100):
        if loader.status.state != "loading":
            break
        loader.wait(0.1)
    return loader.models


def local_embedder() -> Embedder | None:
    """The similarity model, or None. On a first start it is there well before the other model."""
    return loader.embedder or local_models() or loader.embedder


def models_for_job() -> Models:
    """The models, for a job that cannot do without them. It comes back later while they download."""
    if models := local_models():
        return models
    if loader.status.state == "failed":
        raise Unavailable(f"The local models are not available. {loader.status.error}")
    raise RetryLater(1)


def ask_for_recheck(scope: Scope) -> None:
    """Queue the embedding and tombstone checks that could not be done without the models."""
    enqueue(scope, "memory.recheck", {"embed": True}, key=f"recheck:{scope.owner.id}", actor=RECHECKER)


def ask_for_sweep(scope: Scope) -> None:
    enqueue(scope, "memory.sweep", key=f"sweep:{scope.owner.id}", actor=RECHECKER)


def vectors_of(
    models: Models | None, texts: Sequence[str], blobs: Sequence[bytes | memoryview | None]
) -> np.ndarray | None:
    """The texts' stored vectors, with those that are missing made now."""
    if models is None:
        return None
    stored = models.unpack(blobs)[0] if any(blobs) else None
    return models.complete(texts, stored)
