from typing import Any

from django.db import models
from django.utils import timezone

from memoryhub.core import ids
from memoryhub.memory.models import Topic
from memoryhub.normalize import collapse_spaces
from memoryhub.owners.models import Owned


class Proposal(Owned):
    """A suggested rewrite of one topic at one version. It changes nothing until it is decided."""

    class Status(models.TextChoices):
        OPEN = "open"
        APPLIED = "applied"
        REJECTED = "rejected"
        # All of its hunks had gone stale by the next pass.
        REPLACED = "replaced"
        EMPTY = "empty"

    class Author(models.TextChoices):
        LOCAL = "local", "the local models"
        MODEL = "model", "the hosted model"
        OUTSIDE = "outside", "an outside tool"
        FOLDER = "folder", "an edit of its file"

    class Stake(models.TextChoices):
        """What makes a proposal more urgent than others."""

        LOSS = "loss"
        OFTEN_RECALLED = "often_recalled"

    topic = models.ForeignKey(Topic, models.DO_NOTHING, related_name="+")
    version = models.PositiveIntegerField()
    # The topic's version when the flags were last worked out.
    checked_version = models.PositiveIntegerField()
    status = models.CharField(max_length=10, choices=Status, default=Status.OPEN)
    author = models.CharField(max_length=10, choices=Author)
    actor = models.TextField()
    # It is set when the proposal is made, so that the proposal keeps its place in the inbox.
    stake = models.CharField(max_length=14, choices=Stake, default="")
    # The topic's size when it was proposed.
    facts = models.PositiveIntegerField()
    characters = models.PositiveBigIntegerField()
    created_at = models.DateTimeField(default=timezone.now)
    decided_at = models.DateTimeField(null=True)
    change_id = models.CharField(max_length=ids.LENGTH, null=True)  # noqa: DJ001
    comment = models.TextField(default="")

    class Meta:
        indexes = [
            models.Index(fields=["owner", "status", "id"]),
            models.Index(fields=["id"], condition=models.Q(status="open"), name="proposals_open"),
            models.Index(
                fields=["stake", "id"], condition=models.Q(status="open"), name="proposals_by_stake"
            ),
        ]


class Hunk(Owned):
    class Kind(models.TextChoices):
        ADD = "add"
        DROP = "drop"
        EDIT = "edit"
        MERGE = "merge"
        SUPERSEDE = "supersede"
        SUMMARY = "summary"

    class Decision(models.TextChoices):
        ACCEPTED = "accepted"
        REJECTED = "rejected"

    proposal = models.ForeignKey(Proposal, models.CASCADE, related_name="hunks")
    kind = models.CharField(max_length=10, choices=Kind)
    # [{id, text, flags, state}], where `state` is a digest of the fact as it was. For a summary, the topic's id.
    # A fact that is dropped without loss also has `heirs`, the ids of the unchanged facts that say it.
    before = models.JSONField()
    # [{text, flags}]. An entry of either list also has its `section`, if that is not empty.
    after = models.JSONField()
    # A keyed digest of what it proposes, by which a rejected hunk is known again.
    key = models.CharField(max_length=32)
    decision = models.CharField(max_length=10, choices=Decision, null=True)  # noqa: DJ001
    decided_by = models.TextField(default="")
    # The change that was made when it was decided, if there was one.
    change_id = models.CharField(max_length=ids.LENGTH, default="")
    # The decision that it had until that change was undone.
    undone_decision = models.CharField(max_length=10, choices=Decision, default="")

    # Derived when it is read, by `reading.mark_stale`.
    stale = False

    class Meta:
        ordering = ["id"]
        indexes = [models.Index(fields=["owner", "key"])]

    @property
    def flags(self) -> list[str]:
        return [flag for side in (*self.before, *self.after) for flag in side["flags"]]

    @property
    def risky(self) -> bool:
        """It comes first, starts as rejected, and no rule applies it."""
        return bool(self.flags) or self.kind == self.Kind.SUPERSEDE

    @property
    def old(self) -> list[dict[str, Any]]:
        """The facts that it replaces."""
        return [] if self.kind == self.Kind.SUMMARY else self.before

    @property
    def texts(self) -> list[str]:
        return [side["text"] for side in self.after]

    @property
    def sections(self) -> list[list[str]]:
        """The section of each of `texts`."""
        return [side.get("section", []) for side in self.after]


def hunk_side(text: str, section: list[str]) -> dict[str, Any]:
    """An entry for a hunk's `before` or `after`, not yet checked."""
    side: dict[str, Any] = {"text": text, "flags": []}
    if section:
        side["section"] = section
    return side


def section_for(text: str, sides: list[dict[str, Any]]) -> list[str]:
    """Where a text in place of these entries stands: under the one that has this text, or else under the first."""
    same = [side for side in sides if collapse_spaces(side["text"]) == collapse_spaces(text)]
    for side in same or sides:
        return list(side.get("section", []))
    return []
