"""Reports of imports. Only an owner's part of one quotes any text, so that erasure reaches it."""

from django.conf import settings
from django.db import models
from django.utils import timezone

from memoryhub.core.models import Row
from memoryhub.owners.models import Owned


class Import(Row):
    """One import. Its id is the `batch` of the changes that it makes."""

    class Status(models.TextChoices):
        READING = "reading"
        ASKING = "asking", "Needs an owner"
        PREVIEWED = "previewed", "Waits for you"
        RUNNING = "running"
        DONE = "done"
        FAILED = "failed"
        UNDOING = "undoing"
        UNDONE = "undone"

    name = models.TextField()
    formats = models.JSONField(default=list)
    actor = models.TextField()
    uploaded = models.BooleanField(default=False)
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="+")
    # These are what the uploader chose, if anything. The key is kept only until the import ends.
    owner_key = models.TextField(default="")
    format = models.CharField(max_length=20, default="")
    status = models.CharField(max_length=10, choices=Status, default=Status.RUNNING)
    progress = models.FloatField(default=0)
    # The report's [place, cause] pairs for what belongs to no owner.
    skipped = models.JSONField(default=list)
    error = models.TextField(default="")
    created_at = models.DateTimeField(default=timezone.now)
    updated_at = models.DateTimeField(default=timezone.now)

    @property
    def is_restore(self) -> bool:
        return self.formats == ["json"]


class OwnerImport(Owned):
    """What one import did for one owner."""

    batch = models.ForeignKey(Import, models.CASCADE, related_name="owner_imports")
    topics = models.PositiveIntegerField(default=0)
    stored = models.PositiveIntegerField(default=0)
    duplicate = models.PositiveIntegerField(default=0)
    held = models.PositiveIntegerField(default=0)
    refused = models.PositiveIntegerField(default=0)
    messages = models.PositiveIntegerField(default=0)
    # These count the facts of earlier imports that the files no longer have. A person decides on those in doubt.
    retired = models.PositiveIntegerField(default=0)
    in_doubt = models.PositiveIntegerField(default=0)
    # Each line of the report is [place, cause, text]. Release 0.1.0 kept no text.
    skipped = models.JSONField(default=list)
    # How many of its facts were still in memory after it was undone.
    kept = models.PositiveIntegerField(default=0)
    undone_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["owner", "batch"], name="one_owner_import")]


class ImportedMessages(Owned):
    """A run of a session's messages that an import gave, by their numbers."""

    batch = models.ForeignKey(Import, models.CASCADE, related_name="+")
    session = models.ForeignKey("memory.Session", models.CASCADE, related_name="+")
    first = models.PositiveIntegerField()
    last = models.PositiveIntegerField()
    # False if the session had them already. Undoing the import then leaves them.
    added = models.BooleanField(default=True)

    class Meta:
        indexes = [models.Index(fields=["owner"])]
