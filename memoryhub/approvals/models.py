from typing import Any

from django.db import models
from django.db.models import Q
from django.utils import timezone

from memoryhub.approvals.matching.rules import RESERVED, Call, Matcher
from memoryhub.core import ids
from memoryhub.core.models import Row
from memoryhub.owners.models import Owned, Owner, Role
from memoryhub.owners.scope import Actor, Scope


class Effect(models.TextChoices):
    ALLOW = "allow"
    ASK = "ask"
    DENY = "deny"


class Decision(models.TextChoices):
    PENDING = "pending"
    ALLOW = "allow"
    DENY = "deny"


class RuleState(Row):
    class Status(models.TextChoices):
        ACTIVE = "active"
        DISABLED = "disabled"
        REVOKED = "revoked"

    # The owner is null for a rule of the whole installation.
    owner = models.ForeignKey(Owner, models.CASCADE, null=True, related_name="+", db_index=False)
    action = models.TextField()
    effect = models.CharField(max_length=5, choices=Effect)
    conditions = models.JSONField(default=list)
    session = models.TextField(default="")
    agent = models.TextField(default="")
    expires_at = models.DateTimeField(null=True)
    max_uses = models.PositiveIntegerField(null=True)
    status = models.CharField(max_length=10, choices=Status, default=Status.ACTIVE)
    version = models.PositiveIntegerField(default=0)

    class Meta:
        abstract = True


TERMS = ("action", "effect", "conditions", "session", "agent", "expires_at", "max_uses")


class Rule(RuleState):
    uses = models.PositiveBigIntegerField(default=0)
    last_used_at = models.DateTimeField(null=True)
    created_at = models.DateTimeField(default=timezone.now)
    # An upgrade found lines or spaces that may not be what was meant, and a person has yet to look.
    needs_review = models.BooleanField(default=False)

    class Meta:
        indexes = [
            models.Index(fields=["owner", "id"]),
            models.Index(fields=["owner"], condition=Q(needs_review=True), name="rules_to_review"),
        ]

    @property
    def name(self) -> str:
        return f"{self.effect.capitalize()} {self.action}"

    @property
    def terms(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in TERMS}

    @property
    def effective_status(self) -> str:
        """The status, or for an active rule that no longer applies, `expired` or `spent`."""
        if self.status == self.Status.ACTIVE:
            if self.expires_at and self.expires_at <= timezone.now():
                return "expired"
            if self.max_uses is not None and self.uses >= self.max_uses:
                return "spent"
        return self.status

    def matcher(self) -> Matcher:
        return Matcher(id=self.id, version=self.version, **self.terms)


class RuleVersion(RuleState):
    rule = models.ForeignKey(Rule, models.CASCADE, related_name="versions")
    kind = models.CharField(max_length=10)
    actor = models.TextField()
    at = models.DateTimeField(default=timezone.now)

    class Meta:
        indexes = [models.Index(fields=["owner"])]


class Rulebook(models.Model):
    """A stamp that changes with an owner's rules, or the installation's. Caches compare themselves with it."""

    INSTALLATION = "installation"

    key = models.CharField(primary_key=True, max_length=ids.LENGTH)
    owner = models.ForeignKey(Owner, models.CASCADE, null=True, related_name="+")
    # The stamp is not a counter, which would give a number out twice after a rollback.
    stamp = models.CharField(max_length=ids.LENGTH)


class Approval(Owned):
    class By(models.TextChoices):
        RULE = "rule"
        PERSON = "person"
        DEFAULT = "default"
        EXPIRY = "expiry"
        WITHDRAWAL = "withdrawal"

    action = models.TextField()
    arguments = models.JSONField()
    session = models.TextField(default="")
    agent = models.TextField(default="")
    call_id = models.TextField(default="")
    # The key is a digest of the session and call id. The other digest is of the action and arguments.
    key = models.CharField(max_length=32, unique=True)
    digest = models.CharField(max_length=32)
    actor = models.TextField()
    role = models.CharField(max_length=10, choices=Role)
    created_at = models.DateTimeField(default=timezone.now)
    # Until this time the request can be decided, and a read's answer collected. Collecting clears the time.
    expires_at = models.DateTimeField(null=True)
    needs_person = models.BooleanField(default=False)
    # This `FollowUpJob` is queued once the request is decided.
    then = models.JSONField(null=True)

    decision = models.CharField(max_length=10, choices=Decision, default=Decision.PENDING)
    decided_by = models.CharField(max_length=10, choices=By, default="")
    decider = models.TextField(default="")
    decided_at = models.DateTimeField(null=True)
    # This is the rule that decided or, while the request is pending, the one that asked.
    rule = models.ForeignKey(Rule, models.DO_NOTHING, null=True, related_name="+", db_index=False)
    edited_arguments = models.JSONField(null=True)
    message = models.TextField(default="")
    erased = models.BooleanField(default=False)

    class Meta:
        indexes = [
            models.Index(fields=["owner", "id"]),
            models.Index(fields=["rule", "id"]),
            models.Index(fields=["owner", "session", "id"], condition=Q(decision="pending"), name="waiting"),
            models.Index(fields=["id"], condition=Q(decision="pending"), name="waiting_in_order"),
            models.Index(fields=["expires_at"], condition=Q(decision="pending"), name="waiting_until"),
            models.Index(fields=["owner", "id"], condition=Q(decided_by="person"), name="decided_by_people"),
        ]

    @property
    def final_arguments(self) -> dict[str, Any]:
        """What to run the action with: a person may have edited them."""
        return self.arguments if self.edited_arguments is None else self.edited_arguments

    @property
    def call(self) -> Call:
        return Call(self.action, self.final_arguments, self.session, self.agent)

    @property
    def call_as_asked(self) -> Call:
        return Call(self.action, self.arguments, self.session, self.agent)

    @property
    def requester(self) -> Scope:
        return Scope(Actor.parse(self.actor), self.owner, Role(self.role))

    @property
    def is_reserved(self) -> bool:
        return self.action in RESERVED


class Tally(models.Model):
    """How many of an owner's approvals rules and people decided on one day."""

    pk = models.CompositePrimaryKey("owner", "day")
    owner = models.ForeignKey(Owner, models.CASCADE, related_name="+", db_index=False)
    day = models.DateField()
    by_rule = models.PositiveIntegerField()
    by_person = models.PositiveIntegerField()
