"""What a caller wants changed. Nothing here touches the database."""

from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from typing import Any

from memoryhub.core import limits
from memoryhub.core.errors import Invalid
from memoryhub.core.limits import valid_time
from memoryhub.memory import wording
from memoryhub.memory.models import Change, Fact, Source, Status, Topic
from memoryhub.owners.scope import Scope


class Outcome(StrEnum):
    STORED = "stored"
    DUPLICATE = "duplicate"
    HELD = "held"
    REFUSED = "refused"


@dataclass
class Result:
    """Filled in by `commit`."""

    outcome: Outcome = Outcome.STORED
    fact: Fact | None = None
    # All its sources, when the fact is new and so they are known without a query.
    sources: list[Source] | None = None


@dataclass(frozen=True)
class Origin:
    """Where a fact came from: a session, a message and its quote, or a file (`ref`)."""

    session: str = ""
    message_id: str = ""
    quote: str = ""
    ref: str = ""


def check_bounds(confidence: float | None, valid_from: datetime | None, valid_to: datetime | None) -> None:
    if confidence is not None and not 0 <= confidence <= 1:
        raise Invalid("The confidence must be between 0 and 1.")
    if valid_from and valid_to and valid_to <= valid_from:
        raise Invalid("valid_to must be later than valid_from.")


@dataclass(kw_only=True)
class NewFact:
    # A title, which makes the topic if need be, or an existing topic.
    topic: str | Topic
    text: str
    origins: list[Origin] = field(default_factory=list)
    observed_at: datetime | None = None
    valid_from: datetime | None = None
    valid_to: datetime | None = None
    confidence: float | None = None
    pinned: bool = False
    status: str = Status.ACTIVE
    # A `Cause` for which to hold it, whatever the tombstones say.
    hold: str = ""
    # Ids of facts that this draft supersedes and whose sources this one inherits.
    absorbs: list[str] = field(default_factory=list)
    replaces: list[str] = field(default_factory=list)
    # Fail the whole change rather than leave this one out.
    required: bool = False
    result: Result = field(default_factory=Result)

    def __post_init__(self) -> None:
        if isinstance(self.topic, str):
            self.topic = wording.valid_title(self.topic)
        self.text = wording.valid_text(self.text)
        self.observed_at, self.valid_from, self.valid_to = map(
            valid_time, (self.observed_at, self.valid_from, self.valid_to)
        )
        check_bounds(self.confidence, self.valid_from, self.valid_to)
        for origin in self.origins:
            wording.valid_session(origin.session)


@dataclass(kw_only=True)
class NewTopic:
    """A topic that should exist even without facts. The summary counts only if it is created."""

    title: str
    summary: str = ""
    sessions: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.title, self.summary = wording.valid_title(self.title), wording.valid_summary(self.summary)
        for session in self.sessions:
            wording.valid_session(session)


@dataclass
class FactEdit:
    # As the caller read it. The change fails if it has another version by then.
    fact: Fact
    fields: dict[str, Any]
    # The title of the topic to move it to.
    move_to: str = ""
    # Typed by someone: a refused, held or duplicate text leaves the fact alone and shows in the result.
    typed: bool = False
    # A person has seen it beside the tombstone that held it.
    let_in: bool = False
    result: Result = field(default_factory=Result)


@dataclass
class TopicEdit:
    # As the caller read it. The change fails if one of `fields` has another value by then.
    topic: Topic
    fields: dict[str, Any]
    # Leave out a summary that states something forgotten, rather than fail.
    lenient: bool = False


@dataclass
class Draft:
    scope: Scope
    kind: str
    reason: str = ""
    session: str = ""
    batch: str = ""
    detail: dict[str, Any] = field(default_factory=dict)
    # For imports: text that matches any earlier version of a fact only adds its sources.
    match_history: bool = False
    # Topics that must still have these versions, by id.
    topic_versions: dict[str, int] = field(default_factory=dict)
    # Tombstones whose rewordings to look for, besides those that this draft makes or confirms.
    sweep: list[Fact] = field(default_factory=list)
    # Record a change even if no state differs.
    always: bool = False

    new_facts: list[NewFact] = field(default_factory=list)
    new_topics: list[NewTopic] = field(default_factory=list)
    fact_edits: dict[str, FactEdit] = field(default_factory=dict)
    topic_edits: dict[str, TopicEdit] = field(default_factory=dict)
    # Set by `commit`, unless nothing changed.
    change: Change | None = None

    def __post_init__(self) -> None:
        self.reason = limits.checked(self.reason, "reason", limits.REASON, required=False).strip()
        wording.valid_session(self.session)

    def add(self, fact: NewFact) -> Result:
        self.new_facts.append(fact)
        return fact.result

    def edit(
        self, fact: Fact, *, move_to: str = "", typed: bool = False, let_in: bool = False, **fields: Any
    ) -> Result:
        self.fact_edits[fact.id] = edit = FactEdit(fact, fields, move_to, typed, let_in)
        return edit.result

    def edit_topic(self, topic: Topic, *, lenient: bool = False, **fields: Any) -> None:
        self.topic_edits[topic.id] = TopicEdit(topic, fields, lenient)
