from django.db import models
from django.utils import timezone

from memoryhub.core import ids
from memoryhub.core.models import Row
from memoryhub.owners.models import Owned, Owner


class Receipt(Row):
    """The record of one erasure, with no text in it. It has its job's id, and outlives the job and the owner."""

    class Subject(models.TextChoices):
        FACT = "fact"
        SESSION = "session"
        # Texts that an earlier erasure left for a person to decide.
        SUSPECT = "suspect"
        OWNER = "owner"

    class Stage(models.TextChoices):
        WAITING = "waiting", "Not removed yet"
        REMOVED = "removed", "Removed"
        OFF_DISK = "off_disk", "Off the disk"

    # Once the owner is erased this is null, and a keyed digest of the owner's key finds the receipt.
    owner = models.ForeignKey(Owner, models.CASCADE, null=True, related_name="+")
    owner_digest = models.CharField(max_length=64, default="", db_index=True)
    subject = models.CharField(max_length=10, choices=Subject)
    subject_id = models.CharField(max_length=ids.LENGTH)
    actor = models.TextField()
    requested_at = models.DateTimeField(default=timezone.now)
    # When no query could return the text any more, and when it had left the database's files.
    removed_at = models.DateTimeField(null=True)
    finished_at = models.DateTimeField(null=True)
    # The number of rows that were scrubbed, by place.
    counts = models.JSONField(default=dict)
    # The places that were searched. Release 0.1.0 did not record them.
    checked = models.JSONField(default=list)
    # In how many rows and uploads a last search still found the wording. It is null until the text is removed.
    remaining = models.PositiveIntegerField(null=True)
    # The ids of the facts that a reviewer spared, of those that are held as suspects, and of renamed topics.
    spared = models.JSONField(default=list)
    held = models.JSONField(default=list)
    renamed = models.JSONField(default=list)
    # How many uploads that wait to be imported have the wording.
    uploads = models.PositiveIntegerField(default=0)
    # What is still to do once the text is removed: facts to put back, and the database to rewrite.
    returning = models.JSONField(default=list)
    rewritten = models.BooleanField(default=False)
    # When the rewrite is due, if it would keep others waiting too long to be done at once.
    rewrite_at = models.DateTimeField(null=True)
    # On PostgreSQL: a transaction from after the removal, and the tables that have been rewritten since.
    horizon = models.BigIntegerField(null=True)
    rewritten_tables = models.JSONField(default=list)

    @classmethod
    def awaiting_rewrite(cls) -> "models.QuerySet[Receipt]":
        return cls.objects.filter(rewritten=False).exclude(remaining=None)

    @classmethod
    def put_off(cls) -> "models.QuerySet[Receipt]":
        return cls.objects.filter(finished_at=None, rewrite_at__isnull=False)

    @property
    def is_rewrite_due(self) -> bool:
        return self.rewrite_at is not None and self.rewrite_at <= timezone.now()

    @property
    def stage(self) -> Stage:
        if self.finished_at:
            return self.Stage.OFF_DISK
        return self.Stage.WAITING if self.remaining is None else self.Stage.REMOVED


class ExtraWord(Owned):
    """A word that a reviewer added to a preview or an erasure. A job's arguments may hold no text."""

    job_id = models.CharField(max_length=ids.LENGTH)
    text = models.TextField()

    class Meta:
        indexes = [models.Index(fields=["owner", "job_id"])]
