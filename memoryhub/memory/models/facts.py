from copy import copy

from django.db import models
from django.db.models import Q
from django.utils import timezone

from memoryhub.core import ids
from memoryhub.memory.models.topics import Topic
from memoryhub.owners.models import Owned


class Status(models.TextChoices):
    ACTIVE = "active"
    DISPUTED = "disputed"
    HELD = "held"
    SUPERSEDED = "superseded"
    FORGOTTEN = "forgotten"
    ERASED = "erased"


RECALLED = (Status.ACTIVE, Status.DISPUTED)
LIVE = (*RECALLED, Status.HELD)


class Cause(models.TextChoices):
    """Why a fact is held (unless a tombstone holds it), why it is superseded, or why its tombstone is limited."""

    PERSON = "person", "A reviewer held it"
    POLICY = "policy", "A rule asks for a person to review it"
    FORGETTING = "forgetting", "It is to be forgotten, and a rule asks for a person to decide that"
    CREDENTIAL = "credential", "It looks like a credential"
    CARD_NUMBER = "card_number", "It seems to have a card number"
    NATIONAL_ID = "national_id", "It seems to have a national id"
    UNSUPPORTED = "unsupported", "The user's own words do not support it"
    ORIGINAL_CHANGED = "outrun", "The fact that it would replace has been verified or changed since"
    REPLACEMENT = "replacement", "A person must agree before it replaces these facts"
    CORRECTED = "corrected", "It says again what a person has corrected"
    CONTESTED = (
        "contested",
        "A verified fact says the same, so this tombstone stops only its own wording until it is confirmed",
    )
    MERGED = "merged", "Merged into another fact"
    RETIRED = "retired", "Retired"
    REPLACED = "replaced", "Replaced by a later fact"
    UNDONE = "undone", "The change that added it was undone"


SECRET_CAUSES = (Cause.CREDENTIAL, Cause.CARD_NUMBER, Cause.NATIONAL_ID)


class TombstoneState(models.TextChoices):
    """A tombstone is part of its fact's state, so it is versioned, chained and undone like the rest."""

    PENDING = "pending"
    CONFIRMED = "confirmed"


class FactState(Owned):
    """The fields that a fact shares with its versions. `fact_fields.FIELDS` describes each one."""

    topic = models.ForeignKey(Topic, models.DO_NOTHING, related_name="+", db_index=False)
    text = models.TextField()
    # The headings and lead-ins that the fact stands under, outermost first.
    section = models.JSONField(default=list)
    # The caller's own pairs of strings. No model reads or sets them.
    metadata = models.JSONField(default=dict)
    status = models.CharField(max_length=10, choices=Status, default=Status.ACTIVE)
    cause = models.CharField(max_length=12, choices=Cause, default="")
    verified = models.BooleanField(default=False)
    pinned = models.BooleanField(default=False)
    confidence = models.FloatField(null=True)
    observed_at = models.DateTimeField()
    valid_from = models.DateTimeField(null=True)
    valid_to = models.DateTimeField(null=True)
    tombstone = models.CharField(max_length=10, choices=TombstoneState, default="")
    # The forgotten fact that this one restates. It stays set once a person lets this one in or keeps it out.
    held_by = models.CharField(max_length=ids.LENGTH, default="")
    # Whether it is held only because the local models were not loaded.
    unsure = models.BooleanField(default=False)
    merged_into = models.JSONField(default=list)
    # The fact that took its place at `valid_to`.
    replaced_by = models.CharField(max_length=ids.LENGTH, default="")

    # A keyed digest of the text, equal for duplicates. It outlives erasure, and the chain hashes it.
    digest = models.CharField(max_length=32)
    # The same for the section and the metadata. Each is empty for a fact that has none.
    section_digest = models.CharField(max_length=32, default="")
    metadata_digest = models.CharField(max_length=32, default="")
    version = models.PositiveIntegerField(default=0)
    # The number of the change that made this version.
    number = models.BigIntegerField(default=0)

    class Meta:
        abstract = True


class Fact(FactState):
    """The current state. Only `memory.write.commit` changes it."""

    # Like the digest, but blind to case, spacing and closing punctuation. Tombstones match on it.
    fingerprint = models.CharField(max_length=32)
    recorded_at = models.DateTimeField(default=timezone.now)
    # For a held fact: the facts that it takes the place of, if it is let in.
    replaces = models.JSONField(default=list)
    # The last version in which a person reworded it, or 0.
    corrected_in = models.PositiveIntegerField(default=0)
    # Whether a job has yet to look for the facts that it outdates.
    uncompared = models.BooleanField(default=True)
    # Whether the copies of this forgotten fact are still to be looked for.
    unswept = models.BooleanField(default=False)
    # For a forgotten fact: the last change that settled one of its claims, or took that back.
    settled_in = models.BigIntegerField(default=0)
    # For an erased fact: the fingerprints of its sentences and clauses, which its tombstone still holds.
    claim_fingerprints = models.JSONField(default=list)
    last_recalled_at = models.DateTimeField(null=True)
    times_recalled = models.PositiveBigIntegerField(default=0)
    vector = models.BinaryField(null=True)

    class Meta:
        indexes = [
            models.Index(fields=["owner", "number"]),
            models.Index(fields=["owner", "status", "id"]),
            models.Index(fields=["owner", "fingerprint"]),
            models.Index(fields=["topic", "status", "id"]),
            models.Index(fields=["topic", "observed_at", "id"]),
            models.Index(fields=["id"], condition=Q(status="held"), name="facts_held"),
            models.Index(fields=["cause", "id"], condition=Q(status="held"), name="facts_held_by_cause"),
            models.Index(fields=["id"], condition=Q(tombstone="pending"), name="tombstones_pending"),
            models.Index(fields=["held_by"], condition=Q(held_by__gt=""), name="facts_held_by"),
            models.Index(fields=["replaced_by"], condition=Q(replaced_by__gt=""), name="facts_replaced_by"),
            models.Index(fields=["owner", "number"], condition=Q(uncompared=True), name="facts_to_compare"),
            models.Index(fields=["owner"], condition=Q(unswept=True), name="facts_to_sweep"),
        ]


class FactVersion(FactState):
    fact = models.ForeignKey(Fact, models.DO_NOTHING, related_name="versions", db_index=False)

    class Meta:
        indexes = [
            models.Index(fields=["owner", "number"]),
            models.Index(fields=["owner", "digest"]),
            models.Index(fields=["id"], condition=Q(status="held"), name="versions_held"),
            models.Index(fields=["id"], condition=Q(tombstone="pending"), name="versions_pending"),
            models.Index(fields=["owner", "fact"]),
        ]
        constraints = [models.UniqueConstraint(fields=["fact", "version"], name="one_fact_version")]


class Link(models.TextChoices):
    """How a source's message and quote were found."""

    GIVEN = "", "The writer gave both, or there are none"
    NAMED = "named", "The message is known, and the quote was chosen from it"
    INFERRED = "inferred", "The message was chosen from the session"


class Source(Owned):
    """Who gave a fact, and where: in a session, a message or a file."""

    fact = models.ForeignKey(Fact, models.DO_NOTHING, related_name="sources", db_index=False)
    # A digest of the place. Rows with the same key are shown as one source.
    key = models.CharField(max_length=32)
    # The kind of the change that added this source.
    kind = models.CharField(max_length=20)
    actor = models.TextField()
    at = models.DateTimeField(default=timezone.now)
    session = models.TextField(default="")
    message_id = models.CharField(max_length=ids.LENGTH, default="")
    quote = models.TextField(default="")
    # Whether the fact was extracted from a quote that the local models could not judge.
    unchecked = models.BooleanField(default=False)
    link = models.CharField(max_length=10, choices=Link, default=Link.GIVEN)
    # The ids of other messages that may be behind the fact as well. Forgetting it withholds them too.
    other_messages = models.JSONField(default=list)
    # Whether a job has yet to choose the message with the models. The default is for rows of release 0.1.0.
    needs_link = models.BooleanField(default=True)
    ref = models.TextField(default="")
    # The merged fact that this source was inherited from.
    via = models.CharField(max_length=ids.LENGTH, default="")
    # The import that gave the fact. Each import has a row of its own, so that it can be undone alone.
    batch = models.CharField(max_length=ids.LENGTH, default="")
    # The digest of the wording that was given. Release 0.1.0 did not record it.
    digest = models.CharField(max_length=32, default="")
    # An undone source no longer keeps its fact in memory.
    undone = models.BooleanField(default=False)
    # The number of the change that undid its session or import.
    undone_in = models.BigIntegerField(null=True)

    class Meta:
        indexes = [
            models.Index(fields=["owner", "session"]),
            models.Index(fields=["batch", "id"], condition=Q(batch__gt=""), name="sources_by_import"),
            models.Index(fields=["owner", "id"], condition=Q(needs_link=True), name="sources_to_link"),
            models.Index(fields=["owner", "undone_in"], condition=Q(undone_in__gt=0), name="sources_by_undo"),
        ]
        constraints = [
            models.UniqueConstraint(
                fields=["fact", "key", "via", "batch", "digest"], name="one_source_a_giving"
            )
        ]

    @property
    def inferred(self) -> bool:
        return self.link == Link.INFERRED and bool(self.message_id)

    def inherited_by(self, heir_id: str) -> "Source":
        """An unsaved copy, for the fact that this source's fact is merged into."""
        inherited = copy(self)
        inherited.id = ids.new_id()
        inherited.fact_id = heir_id
        inherited.via = self.fact_id
        return inherited
