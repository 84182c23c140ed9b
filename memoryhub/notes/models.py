from django.db import models

from memoryhub.memory.models import Topic
from memoryhub.owners.models import Owned


class Note(Owned):
    """How a topic is written as a Markdown file. The facts stay in the topic, and the layout only points to them."""

    topic = models.ForeignKey(Topic, models.DO_NOTHING, related_name="+", db_index=False)
    # Both are empty for a topic that was written as Markdown but belongs to no folder.
    project = models.TextField(default="")
    path = models.TextField(default="")
    # The parts of `layout.Layout`, in order.
    layout = models.JSONField(default=list)
    # Whether a folder has deleted the file. It still exists while it has a recalled fact.
    deleted = models.BooleanField(default=False)
    revision = models.PositiveIntegerField(default=0)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["topic"], name="one_note_a_topic"),
            models.UniqueConstraint(
                fields=["owner", "project", "path"], condition=~models.Q(project=""), name="one_note_a_path"
            ),
        ]
        indexes = [models.Index(fields=["owner", "project"])]
