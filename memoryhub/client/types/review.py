"""The inbox and proposals."""

from typing import Literal

from .common import Answer

InboxKind = Literal["approval", "plan", "question", "proposal", "held", "tombstone", "suspect", "outdated"]


class InboxItem(Answer):
    """`id` is that of the approval, the fact, the proposal, the suspect or the pair."""

    kind: InboxKind
    id: str
    title: str


class Before(Answer):
    id: str
    text: str
    section: list[str] = []
    flags: list[str]


class After(Answer):
    text: str
    section: list[str] = []
    flags: list[str]


class Hunk(Answer):
    id: str
    kind: Literal["add", "drop", "edit", "merge", "supersede", "summary"]
    before: list[Before]
    after: list[After]
    stale: bool
    decision: Literal["accepted", "rejected"] | None


class Proposal(Answer):
    id: str
    topic_id: str
    version: int
    status: Literal["open", "applied", "rejected", "replaced", "empty"]
    headline: str
    hunks: list[Hunk]
    change_id: str | None
