from django.db import models
from django.utils import timezone

from memoryhub.core.models import Row
from memoryhub.owners.models import Owner, Role
from memoryhub.owners.scope import Actor, Scope


class Job(Row):
    class Status(models.TextChoices):
        QUEUED = "queued"
        RUNNING = "running"
        DONE = "done"
        FAILED = "failed"

    owner = models.ForeignKey(Owner, models.CASCADE, null=True, related_name="+", db_index=False)
    name = models.CharField(max_length=60)
    arguments = models.JSONField(default=dict)
    queue = models.CharField(max_length=20)
    # Jobs with one key run one at a time.
    key = models.CharField(max_length=120, default="")
    actor = models.TextField()
    role = models.CharField(max_length=10, choices=Role)

    status = models.CharField(max_length=10, choices=Status, default=Status.QUEUED)
    attempt = models.PositiveIntegerField(default=0)
    interruptions = models.PositiveIntegerField(default=0)
    run_after = models.DateTimeField(default=timezone.now)
    # For a running job, when its worker's lease ends. For a queued one, when its message counts as lost.
    lease_until = models.DateTimeField(null=True)

    progress = models.FloatField(null=True)
    result = models.JSONField(null=True)
    error = models.TextField(default="")
    # Why a job that has begun is queued again, if it said.
    waiting_for = models.TextField(default="")
    # How often the hosted model's server has been busy since the job last made progress, and since when.
    outages = models.PositiveIntegerField(default=0)
    outage_since = models.DateTimeField(null=True)
    input_tokens = models.BigIntegerField(default=0)
    output_tokens = models.BigIntegerField(default=0)
    created_at = models.DateTimeField(default=timezone.now)
    started_at = models.DateTimeField(null=True)
    finished_at = models.DateTimeField(null=True)

    class Meta:
        indexes = [
            models.Index(fields=["owner", "id"]),
            models.Index(fields=["status", "id"]),
            models.Index(fields=["key", "status"]),
        ]
        constraints = [
            models.UniqueConstraint(
                fields=["key"], condition=models.Q(status="running") & ~models.Q(key=""), name="one_job_a_key"
            )
        ]

    @property
    def scope(self) -> Scope:
        """A job acts as whoever queued it."""
        assert self.owner is not None, f"{self.name} has no owner"
        return Scope(Actor.parse(self.actor), self.owner, Role(self.role))

    @property
    def ended(self) -> bool:
        return self.status in (self.Status.DONE, self.Status.FAILED)


class Worker(Row):
    """A worker process's heartbeat, with how many jobs it takes at once from each queue."""

    slots = models.JSONField()
    seen_at = models.DateTimeField()


class LastRun(models.Model):
    """When something that concerns the whole installation last happened."""

    name = models.CharField(primary_key=True, max_length=120)
    at = models.DateTimeField()


class Spending(models.Model):
    """All the model tokens that jobs of one name have used. It outlives the jobs, so it only grows."""

    name = models.CharField(primary_key=True, max_length=60)
    input_tokens = models.BigIntegerField(default=0)
    output_tokens = models.BigIntegerField(default=0)
