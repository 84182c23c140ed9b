"""Receipts, and what an erasure leaves to a person."""

from datetime import datetime
from typing import Literal

from .common import Answer, Job


class Left(Answer):
    """What an erasure did not remove."""

    # The ids of the facts that a reviewer spared.
    spared: list[str]
    # How many uploads that waited to be imported had the wording.
    uploads: int
    # What a model suspects and nobody has decided: the ids of held facts, and of suspects.
    suspected_facts: list[str]
    suspected_texts: list[str]


class Receipt(Answer):
    id: str
    subject: Literal["fact", "session", "suspect", "owner"]
    subject_id: str
    actor: str
    stage: Literal["waiting", "removed", "off_disk"]
    requested_at: datetime
    removed_at: datetime | None
    # When the text was off the disk.
    at: datetime | None
    # When the database will be rewritten, if that has been put off.
    pending_until: datetime | None = None
    counts: dict[str, int]
    checked: list[str]
    # In how many rows and uploads a last search still found the exact wording.
    remaining: int | None
    left: Left
    # The ids of the topics that lost their titles.
    renamed: list[str]


class Suspect(Answer):
    """A text that may restate an erased fact."""

    id: str
    receipt_id: str
    place: str
    row_id: str
    text: str


class SuspectDecided(Answer):
    # The erasure, if that was the decision.
    job: Job | None
