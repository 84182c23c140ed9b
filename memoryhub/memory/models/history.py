from django.db import models

from memoryhub.core import ids
from memoryhub.owners.models import Owned, Owner


class ChangeKind(models.TextChoices):
    """What a change did. The labels are those of the activity page."""

    ADD = "add", "Added"
    EXTRACT = "extract", "Extracted"
    IMPORT = "import", "Imported"
    EDIT = "edit", "Edited"
    REPLACE = "replace", "Replaced"
    REPEAT = "repeat", "Said again"
    MOVE = "move", "Moved"
    VERIFY = "verify", "Verification"
    PIN = "pin", "Pinning"
    DISPUTE = "dispute", "Disputed"
    HOLD = "hold", "Held"
    LET_IN = "let_in", "Let in"
    KEEP_OUT = "keep_out", "Kept out"
    RETIRE = "retire", "Retired"
    FORGET = "forget", "Forgot"
    CONFIRM = "confirm", "Confirmed a tombstone"
    RESTORE = "restore", "Restored"
    LIFT = "lift", "Lifted a tombstone"
    SWEEP = "sweep", "Held copies"
    RECHECK = "recheck", "Checked again"
    CONSOLIDATE = "consolidate", "Consolidated"
    RENAME = "rename", "Renamed a topic"
    SUMMARY = "summary", "Changed a summary"
    MERGE_TOPIC = "merge_topic", "Merged a topic"
    DELETE_TOPIC = "delete_topic", "Deleted a topic"
    UNDO = "undo", "Undid"
    ERASE = "erase", "Erased"


class Change(Owned):
    """One atomic edit of an owner's memory. Its versions are the rows that carry its number."""

    number = models.BigIntegerField()
    at = models.DateTimeField()
    actor = models.TextField()
    kind = models.CharField(max_length=20, choices=ChangeKind)
    reason = models.TextField(default="")
    reason_digest = models.CharField(max_length=32, default="")
    session = models.TextField(default="")
    # Changes that are undone together, such as one import's, share a batch.
    batch = models.CharField(max_length=ids.LENGTH, default="")
    # Ids and counts, never memory text: the rule or proposal behind it, what it undid or scrubbed.
    detail = models.JSONField(default=dict)
    hash = models.CharField(max_length=64)
    # Which fields the hash covers. The default is for changes that were stored or exported without a format.
    format = models.PositiveSmallIntegerField(default=1)

    class Meta:
        indexes = [
            models.Index(fields=["owner", "at"]),
            models.Index(fields=["owner", "id"]),
            models.Index(fields=["batch"], condition=models.Q(batch__gt=""), name="changes_by_batch"),
        ]
        constraints = [models.UniqueConstraint(fields=["owner", "number"], name="one_change_a_number")]


class Census(models.Model):
    """How many facts observed on one day have one status now. Charts read this, and never count facts."""

    pk = models.CompositePrimaryKey("owner", "day", "status")
    owner = models.ForeignKey(Owner, models.CASCADE, related_name="+", db_index=False)
    day = models.DateField()
    status = models.CharField(max_length=10)
    facts = models.IntegerField()

    class Meta:
        verbose_name_plural = "daily counts"
