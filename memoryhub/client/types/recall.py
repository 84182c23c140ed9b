"""What agents are given, and the traces of that."""

from datetime import datetime
from typing import Literal

from .common import Answer
from .facts import Status


class Hit(Answer):
    id: str
    topic_id: str
    text: str
    section: list[str] = []
    metadata: dict[str, str] = {}
    shared_from: str | None = None
    """The key of the owner that shares it. Such a fact is read-only."""
    outdated_by: str | None = None
    """The id of a later fact that probably replaces it."""
    score: float
    status: Status
    verified: bool
    observed_at: datetime


class Context(Answer):
    text: str
    fact_ids: list[str]


class Given(Answer):
    id: str
    version: int
    # A fact that no search found, such as a pinned one, has no score.
    score: float | None


class Recall(Answer):
    """Which facts an agent was given. `session` is empty if the caller named none."""

    id: str
    at: datetime
    kind: Literal["context", "search", "topic"]
    session: str
    actor: str
    facts: list[Given]


class Withheld(Answer):
    position: int
    text: str
    """What to give a model in place of the text at this position, which counts from 0."""


class Sifted(Answer):
    withheld: list[Withheld]
