from django.db import models
from django.utils import timezone

from memoryhub.owners.models import Owned


class Gone(models.TextChoices):
    """Why a topic no longer exists."""

    DELETED = "deleted"
    MERGED = "merged"
    UNDONE = "undone"


class TopicState(Owned):
    title = models.TextField()
    # A keyed digest of the folded title.
    key = models.CharField(max_length=32)
    # Empty unless someone set one; the summary is then derived from the facts when it is read.
    summary = models.TextField(default="")
    gone = models.CharField(max_length=10, choices=Gone, default="")
    version = models.PositiveIntegerField(default=0)
    # The change that made this version.
    number = models.BigIntegerField(default=0)

    class Meta:
        abstract = True


TOPIC_STATE = ("title", "summary", "gone")


class Topic(TopicState):
    """The current state. Each change to the topic or to one of its facts makes a new version."""

    # How many of its facts have a status that is recalled.
    size = models.PositiveIntegerField(default=0)
    updated_at = models.DateTimeField(default=timezone.now)
    consolidated_version = models.PositiveIntegerField(default=0)

    class Meta:
        indexes = [models.Index(fields=["owner", "number"]), models.Index(fields=["owner", "id"])]
        constraints = [
            models.UniqueConstraint(
                fields=["owner", "key"], condition=models.Q(gone=""), name="one_topic_a_title"
            )
        ]


class TopicVersion(TopicState):
    topic = models.ForeignKey(Topic, models.DO_NOTHING, related_name="versions", db_index=False)
    digest = models.CharField(max_length=32)
    # Whether the topic got this title in this version. An import finds renamed topics by these.
    retitled = models.BooleanField(default=False)
    # As on a change: how many of its facts changed, and the first few versions' ids.
    detail = models.JSONField(default=dict)

    class Meta:
        indexes = [
            models.Index(fields=["owner", "number"]),
            models.Index(fields=["owner", "key"], condition=models.Q(retitled=True), name="former_titles"),
        ]
        constraints = [models.UniqueConstraint(fields=["topic", "version"], name="one_topic_version")]


class TopicSession(Owned):
    topic = models.ForeignKey(Topic, models.DO_NOTHING, related_name="sessions", db_index=False)
    session = models.TextField()

    class Meta:
        indexes = [models.Index(fields=["owner", "session"])]
        constraints = [models.UniqueConstraint(fields=["topic", "session"], name="one_topic_session")]
