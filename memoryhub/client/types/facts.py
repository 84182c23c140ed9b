"""Topics, facts and their history."""

from datetime import datetime
from typing import Literal

from .common import Answer

Status = Literal["active", "disputed", "held", "superseded", "forgotten", "erased"]


class Topic(Answer):
    id: str
    title: str
    summary: str
    version: int
    size: int
    session_ids: list[str]
    updated_at: datetime


class Source(Answer):
    id: str
    kind: str
    actor: str
    at: datetime
    session: str
    message_id: str
    quote: str
    # Whether memoryhub chose the message from the session, and nobody named it.
    inferred: bool = False
    # Whether the fact was extracted from a quote that the local models could not judge.
    unchecked: bool = False
    ref: str
    # Whether its session or import has been undone.
    undone: bool = False


class Fact(Answer):
    id: str
    topic_id: str
    text: str
    section: list[str] = []
    """The headings and lead-ins that it stands under, outermost first."""
    metadata: dict[str, str] = {}
    status: Status
    verified: bool
    pinned: bool
    confidence: float | None
    version: int
    observed_at: datetime
    valid_from: datetime | None
    valid_to: datetime | None
    replaced_by: str | None = None
    """The id of the fact that took its place at `valid_to`."""
    # Only the first 50 sources are listed. `source_count` counts them all.
    sources: list[Source]
    source_count: int


class Written(Answer):
    outcome: Literal["stored", "duplicate", "held", "refused"]
    fact: Fact | None


class Tombstone(Answer):
    """Its id is the forgotten fact's. The text is empty after erasure."""

    id: str
    topic_id: str
    text: str
    status: Status
    tombstone: Literal["pending", "confirmed"]


class Change(Answer):
    id: str
    number: int
    at: datetime
    actor: str
    kind: str
    reason: str
    session: str


class Kept(Answer):
    """A fact that an undo left as it is."""

    id: str
    why: str


class Undone(Answer):
    change: Change | None
    skipped: int
    kept: list[Kept] = []
