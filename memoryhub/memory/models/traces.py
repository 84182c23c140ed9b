from typing import NamedTuple

from django.db import models

from memoryhub.core import ids
from memoryhub.owners.models import Owned


class Given(NamedTuple):
    """One fact of a recall. A fact that no search found, such as a pinned one, has no score."""

    id: str
    version: int
    score: float | None


class Recall(Owned):
    """The trace of one recall: which facts an agent was given. It holds no text, not even the query."""

    class Kind(models.TextChoices):
        CONTEXT = "context"
        SEARCH = "search"
        TOPIC = "topic"

    at = models.DateTimeField(db_index=True)
    kind = models.CharField(max_length=10, choices=Kind)
    # The session's key. It is empty if the caller named none.
    session = models.TextField(default="")
    actor = models.TextField()
    # A list of `Given`, in the order in which the agent got them.
    facts = models.JSONField(default=list)

    class Meta:
        indexes = [models.Index(fields=["owner", "id"]), models.Index(fields=["owner", "session", "id"])]

    @property
    def given(self) -> list[Given]:
        return [Given(*fact) for fact in self.facts]


class Delivery(Owned):
    """A version of a fact has reached a session. One row stands for all such recalls, and names the latest."""

    # This is no foreign key, since the fact may be one that another owner shares.
    fact_id = models.CharField(max_length=ids.LENGTH)
    version = models.PositiveIntegerField()
    session = models.TextField(default="")
    recall_id = models.CharField(max_length=ids.LENGTH)
    at = models.DateTimeField(db_index=True)

    class Meta:
        indexes = [models.Index(fields=["fact_id", "recall_id"])]
        constraints = [
            models.UniqueConstraint(fields=["owner", "session", "fact_id", "version"], name="one_delivery")
        ]
