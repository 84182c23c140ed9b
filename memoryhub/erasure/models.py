from django.db import models
from django.utils import timezone

from memoryhub.core import ids
from memoryhub.core.models import Row
from memoryhub.owners.models import Owner


class Receipt(Row):
    """Proof of one erasure, with no text in it. It has its job's id, and outlives the job."""

    class Subject(models.TextChoices):
        FACT = "fact"
        SESSION = "session"
        OWNER = "owner"

    # Null for an owner's own erasure, which it also outlives.
    owner = models.ForeignKey(Owner, models.CASCADE, null=True, related_name="+")
    subject = models.CharField(max_length=10, choices=Subject)
    subject_id = models.CharField(max_length=ids.LENGTH)
    actor = models.TextField()
    requested_at = models.DateTimeField(default=timezone.now)
    finished_at = models.DateTimeField(null=True)
    # Rows scrubbed, by place.
    counts = models.JSONField(default=dict)
    # Rows that a last search still found the wording in.
    remaining = models.PositiveIntegerField(null=True)
    # What is still to do once the text is gone: facts to put back, and the database to rewrite.
    returning = models.JSONField(default=list)
    rewritten = models.BooleanField(default=False)

    def as_result(self) -> dict[str, object]:
        return {
            "id": self.id,
            "subject": self.subject,
            "subject_id": self.subject_id,
            "actor": self.actor,
            "requested_at": self.requested_at.isoformat(),
            "at": self.finished_at and self.finished_at.isoformat(),
            "counts": self.counts,
            "remaining": self.remaining,
        }
