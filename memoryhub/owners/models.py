import secrets

from django.conf import settings
from django.db import models
from django.utils import timezone

from memoryhub.core.models import Row


class Role(models.TextChoices):
    AGENT = "agent"
    END_USER = "end_user"
    VIEWER = "viewer"
    REVIEWER = "reviewer"
    ADMIN = "admin"


def new_secret() -> str:
    return secrets.token_hex(32)


class Owner(Row):
    key = models.TextField(unique=True)
    # The key of this owner's fingerprints. It lives here so that a new SECRET_KEY voids no tombstone.
    secret = models.CharField(max_length=64, default=new_secret)
    is_sample = models.BooleanField(default=False)
    created_at = models.DateTimeField(default=timezone.now)

    # The end of the change chain, and what caches compare themselves with.
    number = models.BigIntegerField(default=0)
    head = models.CharField(max_length=64, default="")
    tombstones_changed = models.BigIntegerField(default=0)
    pairs_changed = models.BigIntegerField(default=0)
    generation = models.BigIntegerField(default=0)
    totals = models.JSONField(default=dict)

    consolidate_after_sessions = models.PositiveIntegerField(default=5)
    consolidate_after_facts = models.PositiveIntegerField(default=20)
    consolidate_after_hours = models.PositiveIntegerField(default=24)
    # Whether it keeps these three settings when the installation's defaults change.
    own_policy = models.BooleanField(default=False)
    consolidated_at = models.DateTimeField(null=True)
    new_facts = models.BigIntegerField(default=0)

    def __str__(self) -> str:
        return self.key

    @property
    def recalled(self) -> int:
        return int(self.totals.get("active", 0) + self.totals.get("disputed", 0))


class Owned(Row):
    """A row of one owner. Declare an index that starts with `owner`; none is made by default."""

    owner = models.ForeignKey(Owner, models.CASCADE, related_name="+", db_index=False)

    class Meta:
        abstract = True


def is_owned(model: type[models.Model]) -> bool:
    """Whether its rows can belong to an owner. Not only an `Owned` one's do: a job's or a rule's may."""
    return any(field.name == "owner" and field.related_model is Owner for field in model._meta.fields)


class Member(Owned):
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="memberships")
    role = models.CharField(max_length=10, choices=Role)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["owner", "user"], name="one_membership")]


class Share(Owned):
    """Lets another owner's agents read this owner's recalled facts."""

    # This is a key and not a foreign key, since the reader may not exist yet.
    reader_key = models.TextField(db_index=True)
    # The row stays, so that an erasure still finds the copies that the reader was given.
    ended = models.BooleanField(default=False)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["owner", "reader_key"], name="one_share_a_reader")]


class Visit(Owned):
    """The owner's change number at a person's latest visit, and at the visit before it."""

    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    earlier = models.BigIntegerField()
    latest = models.BigIntegerField()
    at = models.DateTimeField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["owner", "user"], name="one_visit_a_person")]


class Token(Row):
    name = models.TextField()
    digest = models.CharField(max_length=64, unique=True)
    hint = models.CharField(max_length=12)
    role = models.CharField(max_length=10, choices=Role)
    # This is a key and not a foreign key, since the owner may not exist yet. Null means every owner.
    owner_key = models.TextField(null=True, db_index=True)  # noqa: DJ001
    created_at = models.DateTimeField(default=timezone.now)
    # The actor who answers for the token: its maker, or the admin who kept it when its maker was removed.
    created_by = models.TextField(default="")
    last_used_at = models.DateTimeField(null=True)
    # The HTTP status of the latest call, until one succeeds. The Connect page reports it.
    first_status = models.PositiveSmallIntegerField(null=True)
    revoked_at = models.DateTimeField(null=True)

    @property
    def has_connected(self) -> bool:
        return self.first_status is not None and self.first_status < 400


class Invitation(Row):
    """A one-time link that creates a person: the first admin, or a member of one owner."""

    digest = models.CharField(max_length=64, unique=True)
    owner = models.ForeignKey(Owner, models.CASCADE, null=True, related_name="+")
    role = models.CharField(max_length=10, choices=Role)
    invited_by = models.TextField(default="")
    expires_at = models.DateTimeField()


class PasswordLink(Row):
    """A one-time link with which a person sets a new password."""

    digest = models.CharField(max_length=64, unique=True)
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    made_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    expires_at = models.DateTimeField()


class Submission(models.Model):
    """A form that has been sent. `web/submissions.py` uses it to answer a repeat without acting again."""

    key = models.CharField(primary_key=True, max_length=64)
    at = models.DateTimeField(default=timezone.now, db_index=True)
    # The answer, encrypted with a key that only the sender's browser has. It is null until there is one.
    answer = models.BinaryField(null=True)


class Event(Row):
    """Something that happened outside the change chain. `detail` never holds memory text."""

    owner = models.ForeignKey(Owner, models.CASCADE, null=True, related_name="+", db_index=False)
    at = models.DateTimeField(default=timezone.now)
    actor = models.TextField()
    kind = models.CharField(max_length=40)
    detail = models.JSONField(default=dict)

    class Meta:
        indexes = [models.Index(fields=["owner", "id"]), models.Index(fields=["kind", "id"])]


class Reply(Owned):
    """The answer to a write that carried an Idempotency-Key."""

    key = models.CharField(max_length=64, unique=True)
    request = models.CharField(max_length=64)
    status = models.PositiveSmallIntegerField()
    body = models.JSONField(null=True)
    # The owner's `tombstones_changed` when the reply was stored.
    tombstones_changed = models.BigIntegerField(default=0)
    at = models.DateTimeField(default=timezone.now)

    class Meta:
        indexes = [models.Index(fields=["owner"])]


class Staff(Row):
    """A person's role for every owner, present and future: viewer or reviewer."""

    user = models.OneToOneField(settings.AUTH_USER_MODEL, models.CASCADE, related_name="staff")
    role = models.CharField(max_length=10, choices=Role)


class Defaults(models.Model):
    """The installation's defaults for owners' settings. There is at most one row."""

    consolidate_after_sessions = models.PositiveIntegerField(default=5)
    consolidate_after_facts = models.PositiveIntegerField(default=20)
    consolidate_after_hours = models.PositiveIntegerField(default=24)
    # These are added to extraction's instructions, for every owner.
    instructions = models.TextField(default="")
    version = models.PositiveIntegerField(default=0)

    @classmethod
    def current(cls) -> "Defaults":
        return cls.objects.filter(pk=1).first() or cls(pk=1)

    @property
    def policy(self) -> dict[str, int]:
        """The values that an owner copies, by the names of its columns."""
        return {
            "consolidate_after_sessions": self.consolidate_after_sessions,
            "consolidate_after_facts": self.consolidate_after_facts,
            "consolidate_after_hours": self.consolidate_after_hours,
        }


class Instructions(Owned):
    """What an admin adds to extraction's instructions, for one owner."""

    text = models.TextField(default="")
    version = models.PositiveIntegerField(default=0)

    class Meta:
        verbose_name_plural = "extraction instructions"
        constraints = [models.UniqueConstraint(fields=["owner"], name="one_set_of_instructions")]


class EndUserLink(Owned):
    """A one-time link to the end user's page. Once it is used, the row stands for that browser's visit."""

    # The hash of the link's secret, and after its use that of the browser's.
    digest = models.CharField(max_length=64, unique=True)
    used = models.BooleanField(default=False)
    # What the backend calls its user.
    name = models.TextField()
    token = models.ForeignKey(Token, models.CASCADE, related_name="+")
    expires_at = models.DateTimeField(db_index=True)

    class Meta:
        indexes = [models.Index(fields=["owner"])]
