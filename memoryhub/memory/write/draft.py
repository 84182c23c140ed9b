"""What an action wants changed. Nothing here touches the database."""

from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from memoryhub.core import limits
from memoryhub.core.metadata import Metadata, valid_metadata
from memoryhub.memory import validation
from memoryhub.memory.models import ChangeKind, Fact, Status, Topic
from memoryhub.owners.scope import Scope

# New values for a fact's fields, by name.
Fields = dict[str, Any]


@dataclass(frozen=True)
class NewSource:
    """Where a fact came from: a session, a message and its quote, or a file (`ref`)."""

    session: str = ""
    message_id: str = ""
    quote: str = ""
    ref: str = ""
    unchecked: bool = False


@dataclass(kw_only=True)
class NewFact:
    # An existing topic, or a title. A title creates its topic if need be.
    topic: str | Topic
    text: str
    section: list[str] = field(default_factory=list)
    metadata: Metadata = field(default_factory=dict)
    sources: list[NewSource] = field(default_factory=list)
    observed_at: datetime | None = None
    valid_from: datetime | None = None
    valid_to: datetime | None = None
    confidence: float | None = None
    pinned: bool = False
    status: str = Status.ACTIVE
    # A `Cause` for which to hold it, whatever the tombstones say.
    hold: str = ""
    # The ids of facts that this draft merges into it. It inherits their sources.
    absorbs: list[str] = field(default_factory=list)
    # The ids of facts that it takes the place of: at once, or if it is held, once it is let in.
    replaces: list[str] = field(default_factory=list)
    # Whether the whole change fails if this fact is refused.
    required: bool = False

    def __post_init__(self) -> None:
        if isinstance(self.topic, str):
            self.topic = validation.valid_title(self.topic)
        self.text = validation.valid_text(self.text)
        self.section = validation.valid_section(self.section)
        self.metadata = valid_metadata(self.metadata)
        self.observed_at = limits.valid_time(self.observed_at)
        self.valid_from = limits.valid_time(self.valid_from)
        self.valid_to = limits.valid_time(self.valid_to)
        validation.check_bounds(self.confidence, self.valid_from, self.valid_to)
        self.replaces = validation.valid_replaced(self.replaces)
        for source in self.sources:
            validation.valid_session(source.session)


@dataclass(kw_only=True)
class NewTopic:
    """A topic that should exist even without facts. The summary counts only if the topic is created."""

    title: str
    summary: str = ""
    sessions: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.title = validation.valid_title(self.title)
        self.summary = validation.valid_summary(self.summary)
        for session in self.sessions:
            validation.valid_session(session)


@dataclass
class FactEdit:
    # The fact as the action read it. The change fails if it has another version by then.
    fact: Fact
    fields: Fields
    # The title of the topic to move it to.
    move_to: str = ""
    # Whether someone typed this edit. A refused, held or duplicate text then leaves the fact as it is, and
    # the result says so.
    typed: bool = False
    # Whether a person has seen the fact beside the tombstone that held it.
    let_in: bool = False

    def after(self, name: str) -> Any:
        """The value that this field will have."""
        return self.fields.get(name, getattr(self.fact, name))

    def changes(self, name: str) -> bool:
        return bool(self.after(name) != getattr(self.fact, name))

    @property
    def rewords(self) -> bool:
        """Whether the fact will say something else. Another heading can reverse what a text means."""
        return self.changes("text") or self.changes("section")


@dataclass
class TopicEdit:
    # The topic as the action read it. The change fails if one of `fields` has another value by then.
    topic: Topic
    fields: dict[str, str]
    # Whether a summary that states something forgotten is left out. Otherwise it fails the change.
    lenient: bool = False


@dataclass(frozen=True)
class Draft:
    scope: Scope
    kind: ChangeKind
    reason: str = ""
    session: str = ""
    # The user's message behind the draft's edits, if it is known.
    message_id: str = ""
    batch: str = ""
    detail: dict[str, object] = field(default_factory=dict)
    # For imports: a text that matches any earlier version of a fact only adds its sources to that fact.
    match_history: bool = False
    # For notes: a text outside a heading that repeats the topic's title is not the same fact as one under it.
    exact_sections: bool = False
    # For notes: the ids of other projects' topics. What a person corrected or held there says nothing about this draft.
    unrelated_topics: Collection[str] = ()
    # Whether the writer says these facts now. One that only copies them, as a sync does, renews no known fact's date.
    said_now: bool = False
    # The change fails unless these topics, by id, still have these versions.
    topic_versions: dict[str, int] = field(default_factory=dict)
    # For a sweep: the ids of the facts to look for copies among. Without them, it looks among all.
    sweep_among: Collection[str] | None = None
    # Whether to record a change even if no state differs.
    always: bool = False
    # No rule can stop what an erasure needs.
    for_erasure: bool = False
    # How many of the most alike recalled facts to name in each new fact's result.
    similar: int = 0
    new_facts: list[NewFact] = field(default_factory=list)
    new_topics: list[NewTopic] = field(default_factory=list)
    fact_edits: dict[str, FactEdit] = field(default_factory=dict)
    topic_edits: dict[str, TopicEdit] = field(default_factory=dict)

    def __post_init__(self) -> None:
        limits.checked(self.reason, "reason", limits.REASON, required=False)
        validation.valid_session(self.session)

    @property
    def source(self) -> NewSource:
        """The source of a text that has none of its own."""
        return NewSource(session=self.session, message_id=self.message_id)

    def add(self, fact: NewFact) -> None:
        self.new_facts.append(fact)

    def edit(
        self, fact: Fact, *, move_to: str = "", typed: bool = False, let_in: bool = False, **fields: Any
    ) -> None:
        self.fact_edits[fact.id] = FactEdit(fact, fields, move_to, typed, let_in)

    def edit_topic(self, topic: Topic, *, lenient: bool = False, **fields: Any) -> None:
        self.topic_edits[topic.id] = TopicEdit(topic, fields, lenient)
