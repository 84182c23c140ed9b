"""Making the vectors that facts lack: those written while the models were missing, or by another model."""

from django.db.models import BinaryField, Q, QuerySet
from django.db.models.functions import Substr

from memoryhub.core.transactions import writing
from memoryhub.meaning.models import Embedder
from memoryhub.memory.models import Fact
from memoryhub.owners.scope import Scope

BATCH = 500


def lacking(facts: QuerySet[Fact], embedder: Embedder) -> QuerySet[Fact]:
    """Those of the facts that have a text, but no vector of this model."""
    tag = Substr("vector", 1, len(embedder.tag), output_field=BinaryField())
    return facts.exclude(text="").alias(tag=tag).filter(Q(vector=None) | ~Q(tag=embedder.tag))


def embed_missing(scope: Scope, embedder: Embedder) -> int:
    """Give each of the owner's facts a vector of this model. Returns how many were made."""
    count, last = 0, ""
    rows = lacking(scope.rows(Fact), embedder).order_by("id").only("text")
    while batch := list(rows.filter(id__gt=last)[:BATCH]):
        vectors = embedder.embed([fact.text for fact in batch])
        with writing():
            for fact, vector in zip(batch, vectors, strict=True):
                count += Fact.objects.filter(pk=fact.pk, text=fact.text).update(vector=embedder.pack(vector))
        last = batch[-1].id
    return count
