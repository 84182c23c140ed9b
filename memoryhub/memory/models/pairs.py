from django.db import models
from django.db.models import OuterRef, Q, Subquery
from django.db.models.lookups import Exact
from django.utils import timezone

from memoryhub.core import ids
from memoryhub.memory.models.facts import Fact
from memoryhub.owners.models import Owned


class Pair(Owned):
    """Two facts of which the later may have outdated the earlier. Their dates say which is which, at any time."""

    class Verdict(models.TextChoices):
        # The order of the two depends on the question. Nothing is labelled, and nobody is asked.
        POSSIBLE = "possible"
        LIKELY = "likely"
        # The hosted model agrees.
        CONFIRMED = "confirmed"
        # The hosted model sees no conflict.
        DISMISSED = "dismissed"
        # A person says so.
        BOTH_TRUE = "both_true"

    # The one with the lower id is the first.
    first = models.ForeignKey(Fact, models.DO_NOTHING, related_name="+", db_index=False)
    second = models.ForeignKey(Fact, models.DO_NOTHING, related_name="+")
    # The verdict holds only for these wordings.
    first_digest = models.CharField(max_length=32)
    second_digest = models.CharField(max_length=32)
    verdict = models.CharField(max_length=10, choices=Verdict)
    # What the local models made of it, as log-odds.
    odds = models.FloatField()
    found_at = models.DateTimeField(default=timezone.now)
    # The owner's `pairs_changed` when this row last changed, by which indexes catch up.
    number = models.BigIntegerField(default=0)
    # The stamp of the latest rulebook that it was put to.
    rules_stamp = models.CharField(max_length=ids.LENGTH, default="")
    # Whether it was settled once. If it is open again, a person has undone that, so no rule repeats it.
    was_settled = models.BooleanField(default=False)

    class Meta:
        indexes = [
            models.Index(fields=["owner", "number"]),
            models.Index(
                fields=["id"], condition=Q(verdict="likely") | Q(verdict="confirmed"), name="pairs_to_decide"
            ),
        ]
        constraints = [models.UniqueConstraint(fields=["first", "second"], name="one_pair_of_two_facts")]

    @property
    def earlier(self) -> Fact:
        return min(self.first, self.second, key=lambda fact: (fact.observed_at, fact.id))

    @property
    def later(self) -> Fact:
        return self.second if self.earlier == self.first else self.first

    @property
    def version(self) -> str:
        """What a decision on it must have seen."""
        return f"{self.number}.{self.first.version}.{self.second.version}"


LABELLED = (Pair.Verdict.LIKELY, Pair.Verdict.CONFIRMED)


def as_judged(*conditions: Q) -> Q:
    """The pairs whose facts still say what was judged, have the same metadata, and each meet the conditions.

    These are subqueries, since SQLite would start a join from the facts, and compare each with every other.
    """

    def metadata_of(side: str) -> Subquery:
        fact = Fact.objects.filter(*conditions, pk=OuterRef(f"{side}_id"), digest=OuterRef(f"{side}_digest"))
        return Subquery(fact.values("metadata_digest"))

    return Q(Exact(metadata_of("first"), metadata_of("second")))
