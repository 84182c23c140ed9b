from typing import TypedDict

from django.db import models
from django.db.models import Q
from django.utils import timezone

from memoryhub.approvals.models import Approval, Decision
from memoryhub.core.models import Row
from memoryhub.memory.models import Message, Session
from memoryhub.owners.models import Owned


class Mode(TypedDict):
    name: str
    restricted: bool
    instructions: str


def default_modes() -> list[Mode]:
    return [
        {
            "name": "plan",
            "restricted": True,
            "instructions": "Answer questions directly. For work that changes anything, look around and plan.",
        },
        {"name": "execute", "restricted": False, "instructions": "Do the work, then say what was done."},
    ]


class Agent(Row):
    """An agent of the whole installation. Runs name it, so that deleting one leaves their history."""

    name = models.CharField(max_length=60, unique=True)
    description = models.TextField(default="")
    instructions = models.TextField(default="")
    # An empty name stands for the model of the settings.
    model = models.TextField(default="")
    providers = models.JSONField(default=list)
    sources = models.JSONField(default=list)
    sub_agents = models.JSONField(default=list)
    # A session starts in the first mode.
    modes = models.JSONField(default=default_modes)
    finish_todos = models.BooleanField(default=False)
    max_steps = models.PositiveIntegerField(default=300)
    max_tokens = models.PositiveIntegerField(default=10_000_000)
    context_tokens = models.PositiveIntegerField(default=100_000)
    # A form names the version that it was filled in from. An agent that is not stored is at version 0.
    version = models.PositiveIntegerField(default=1)


class HostedSession(Owned):
    """What a session has beside its messages, once an agent is hosted in it."""

    session = models.OneToOneField(Session, models.CASCADE, related_name="+")
    agent = models.CharField(max_length=60)
    # Only a top session's mode counts. Its sub-agents follow it.
    mode = models.CharField(max_length=40, default="")
    # This is the mode that the model was last notified of.
    told = models.CharField(max_length=40, default="")
    # The providers' states are kept by source id. `revision` guards them, since erasure writes them too.
    states = models.JSONField(default=dict)
    revision = models.PositiveIntegerField(default=0)

    # The rest is set for a sub-agent's session, which is one task of its parent.
    parent = models.ForeignKey("self", models.CASCADE, null=True, related_name="tasks")
    root = models.ForeignKey("self", models.CASCADE, null=True, related_name="+")
    # These are the names of the agents that the sub-agent works for, from the top.
    above = models.JSONField(default=list)
    number = models.PositiveIntegerField(default=0)
    description = models.TextField(default="")
    cleared = models.BooleanField(default=False)

    class Meta:
        indexes = [models.Index(fields=["owner"])]

    @property
    def top(self) -> "HostedSession":
        return self.root or self


class Run(Owned):
    class Status(models.TextChoices):
        QUEUED = "queued"
        RUNNING = "running"
        WAITING = "waiting"
        DONE = "done"
        FAILED = "failed"
        CANCELLED = "cancelled"

    hosted = models.ForeignKey(HostedSession, models.CASCADE, related_name="runs")
    actor = models.TextField()
    input = models.TextField()
    # The session switches to this mode when the run begins.
    mode = models.CharField(max_length=40, default="")
    # A sub-agent's run names the user's run that it serves.
    origin = models.ForeignKey("self", models.CASCADE, null=True, related_name="+", db_index=False)
    # With `joins`, the run ahead of this one may take its input in. `into` names the run that did.
    joins = models.BooleanField(default=False)
    into = models.ForeignKey("self", models.CASCADE, null=True, related_name="joined", db_index=False)

    status = models.CharField(max_length=10, choices=Status, default=Status.QUEUED)
    # A run is closed once it has ended and its providers have been notified. Until then the session's next run waits.
    closed = models.BooleanField(default=False)
    output = models.TextField(default="")
    error = models.TextField(default="")
    # These are the model server's own words for the error. They can quote the prompt, so only reviewers get them.
    reason = models.TextField(default="")
    created_at = models.DateTimeField(default=timezone.now)
    finished_at = models.DateTimeField(null=True)

    # These are the numbers of messages: the run's input, the user's current ones, and the reply being acted on.
    number = models.PositiveIntegerField(null=True)
    current = models.JSONField(default=list)
    reply = models.PositiveIntegerField(null=True)
    # These count that reply's calls that have results, and how often the next was sent outside without one.
    answered = models.PositiveIntegerField(default=0)
    sent = models.PositiveIntegerField(default=0)
    approval = models.ForeignKey(Approval, models.SET_NULL, null=True, related_name="+")
    # The approval is for a call that a restricted mode would refuse.
    approval_needs_unrestricted = models.BooleanField(default=False)

    # Each retry grants the agent's limits again.
    tries = models.PositiveIntegerField(default=1)
    steps = models.PositiveIntegerField(default=0)
    input_tokens = models.BigIntegerField(default=0)
    output_tokens = models.BigIntegerField(default=0)
    # These are the input tokens that the model server read from its cache.
    cached_tokens = models.BigIntegerField(default=0)
    # This is the last request's size, as the model server counted it.
    context_tokens = models.BigIntegerField(default=0)

    # While the model server is unavailable, these count the failed requests, and say since when and why.
    outages = models.PositiveIntegerField(default=0)
    outage_since = models.DateTimeField(null=True)
    waiting_for = models.TextField(default="")

    class Meta:
        indexes = [
            models.Index(fields=["owner", "id"]),
            models.Index(fields=["hosted", "id"], condition=Q(closed=False), name="open_runs"),
            # The nulls are left out, or SQLite would list an owner's top runs by reading every owner's.
            models.Index(fields=["origin"], condition=Q(origin__isnull=False), name="runs_serving"),
            models.Index(fields=["into"], condition=Q(into__isnull=False), name="runs_joined"),
        ]

    @property
    def host(self) -> "Run":
        """The run that answers its input."""
        return self.into or self

    @property
    def top_id(self) -> str:
        """The user's run: this one, or the one that it serves."""
        return self.origin_id or self.id

    @property
    def error_with_reason(self) -> str:
        return f"{self.error} The server said: {self.reason}" if self.error and self.reason else self.error

    @property
    def live(self) -> bool:
        return self.status in LIVE

    @property
    def blocked(self) -> bool:
        return self.approval is not None and self.approval.decision == Decision.PENDING

    @property
    def effective_status(self) -> str:
        """A run whose approval has been decided waits only for a worker, so it counts as queued."""
        decided = self.status == self.Status.WAITING and self.approval is not None and not self.blocked
        return self.Status.QUEUED if decided else self.status


LIVE = (Run.Status.QUEUED, Run.Status.RUNNING, Run.Status.WAITING)


class StepRecord(Owned):
    """What the transcript leaves out of one step, kept so that later requests can repeat that step exactly.

    Only the model reads a record. It is never searched or extracted from, and a run can go on without it.
    """

    message = models.OneToOneField(Message, models.CASCADE, related_name="+")
    # This is the number of the owner's last change when the request was built.
    change = models.BigIntegerField()
    # These are the texts that providers added to the request, as [key, text], and the facts that those show.
    briefings = models.JSONField(default=list)
    fact_ids = models.JSONField(default=list)
    # This is the model's reply as pydantic-ai's JSON, with its reasoning and signatures.
    reply = models.TextField()

    class Meta:
        indexes = [models.Index(fields=["owner", "id"])]


class File(Owned):
    # A shared file has no session.
    session = models.ForeignKey(Session, models.CASCADE, null=True, related_name="+", db_index=False)
    path = models.TextField()
    description = models.TextField(default="")
    version = models.PositiveIntegerField(default=0)
    # A deleted file has no current version.
    current = models.ForeignKey("FileVersion", models.SET_NULL, null=True, related_name="+")

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["owner", "path"], condition=Q(session=None), name="one_shared_path"
            ),
            models.UniqueConstraint(
                fields=["session", "path"], condition=Q(session__isnull=False), name="one_working_path"
            ),
        ]
        indexes = [
            models.Index(fields=["owner", "id"]),
            # PostgreSQL finds a prefix only in an index that is in byte order.
            models.Index(
                fields=["owner", "path"],
                opclasses=["varchar_ops", "text_pattern_ops"],
                condition=Q(session=None),
                name="shared_by_folder",
            ),
        ]


class FileVersion(Owned):
    file = models.ForeignKey(File, models.CASCADE, related_name="versions", db_index=False)
    number = models.PositiveIntegerField()
    deleted = models.BooleanField(default=False)
    # The size is in characters.
    size = models.PositiveIntegerField(default=0)
    # A download has this encoding, so that an upload comes back as it came.
    encoding = models.CharField(max_length=30, default="utf-8")
    actor = models.TextField()
    # This is the user's run that wrote the version, itself or through a sub-agent.
    run = models.ForeignKey(Run, models.SET_NULL, null=True, related_name="+")
    at = models.DateTimeField(default=timezone.now)
    # The content comes last, so that SQLite reads the other columns without walking through it.
    content = models.TextField(default="")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["file", "number"], name="one_file_version")]
        indexes = [models.Index(fields=["owner", "id"])]
