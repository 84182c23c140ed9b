from django.db import models
from django.utils import timezone

from memoryhub.owners.models import Owned


class Session(Owned):
    """One conversation. Callers name it by `key`, which is theirs to choose."""

    key = models.TextField()
    length = models.PositiveIntegerField(default=0)
    # Whether it counts towards the next consolidation.
    unconsolidated = models.BooleanField(default=True)
    updated_at = models.DateTimeField(default=timezone.now)
    # When it was last erased. No trace of an earlier recall is stored after that.
    erased_at = models.DateTimeField(null=True)

    class Meta:
        indexes = [
            models.Index(fields=["owner", "id"]),
            models.Index(fields=["owner"], condition=models.Q(unconsolidated=True), name="to_consolidate"),
        ]
        constraints = [models.UniqueConstraint(fields=["owner", "key"], name="one_session_a_key")]


class Message(Owned):
    class Role(models.TextChoices):
        SYSTEM = "system"
        USER = "user"
        ASSISTANT = "assistant"
        TOOL = "tool"

    session = models.ForeignKey(Session, models.CASCADE, related_name="messages", db_index=False)
    # From 1, within the session.
    number = models.PositiveIntegerField()
    role = models.CharField(max_length=10, choices=Role)
    # For a tool message, the result.
    text = models.TextField(default="")
    # The text case-folded for search, since SQLite folds only ASCII.
    folded = models.TextField(default="")
    # An assistant's tool calls, or the call that a tool message answers: [{call_id, name, arguments?}].
    calls = models.JSONField(default=list)
    # The facts that are extracted from the message inherit this.
    metadata = models.JSONField(default=dict)
    at = models.DateTimeField(default=timezone.now)
    # Waits for extraction.
    unextracted = models.BooleanField(default=False)
    # A keyed digest of what was stored. It outlives erasure, so that an import does not bring the text back.
    digest = models.CharField(max_length=32)
    erased = models.BooleanField(default=False)

    class Meta:
        indexes = [
            models.Index(fields=["owner", "id"]),
            models.Index(
                fields=["session", "number"], condition=models.Q(unextracted=True), name="to_extract"
            ),
        ]
        constraints = [models.UniqueConstraint(fields=["session", "number"], name="one_message_a_number")]
