"""What the REST API answers. The server builds its schema from these, and the client parses into them."""

from datetime import datetime
from typing import Any, Generic, Literal, TypeVar

from pydantic import BaseModel, ConfigDict

T = TypeVar("T")

Status = Literal["active", "disputed", "held", "superseded", "forgotten", "erased"]
Role = Literal["system", "user", "assistant", "tool"]
InboxKind = Literal["approval", "held", "proposal", "tombstone", "suspect"]


class Answer(BaseModel):
    model_config = ConfigDict(from_attributes=True)


class Page(Answer, Generic[T]):
    items: list[T]
    next: str | None = None


class Problem(Answer):
    detail: str


class Owner(Answer):
    key: str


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


class Message(Answer):
    id: str
    session: str
    number: int
    role: Role
    text: str
    metadata: dict[str, str] = {}
    at: datetime


class StoredMessage(Message):
    # An assistant's tool calls, or the call that a tool's message answers.
    calls: list[dict[str, Any]]
    erased: bool


class Session(Answer):
    key: str
    # The number of its messages.
    length: int
    updated_at: datetime


class InboxItem(Answer):
    """`id` is that of the approval, the fact, the proposal or the suspect."""

    kind: InboxKind
    id: str
    title: str


class EndUserLink(Answer):
    url: str
    expires_at: datetime


class Appended(Answer):
    session: str
    ids: list[str | None]
    """For each message that was sent, its id. One that holds only a model's reasoning is not stored, and has none."""
    stored: int = 0
    """How many messages the transcript gained."""
    extraction: Literal["on", "off"] = "on"
    """It is off while no hosted model is set. No fact is then learned from messages."""


class Withheld(Answer):
    position: int
    text: str
    """What to give a model in place of the text at this position, which counts from 0."""


class Sifted(Answer):
    withheld: list[Withheld]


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


class Job(Answer):
    id: str
    name: str
    status: Literal["queued", "running", "done", "failed"]
    result: Any
    error: str | None
    waiting_for: str = ""
    input_tokens: int
    output_tokens: int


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


class Tool(Answer):
    name: str
    description: str
    parameters: dict[str, Any]
    read_only: bool
    destructive: bool


class ToolResult(Answer):
    result: Any


class Condition(Answer):
    argument: str
    op: Literal[
        "equals",
        "one_of",
        "glob",
        "regex",
        "at_most",
        "at_least",
        "path_under",
        "command_prefix",
        "contains_sensitive",
    ]
    value: Any


class Rule(Answer):
    id: str
    action: str
    effect: Literal["allow", "ask", "deny"]
    conditions: list[Condition]
    session: str | None
    agent: str | None
    expires_at: datetime | None
    max_uses: int | None
    status: Literal["active", "disabled", "revoked", "expired", "spent"]
    installation_wide: bool
    version: int
    uses: int
    last_used_at: datetime | None
    needs_review: bool = False
    """An upgrade found lines or spaces that may not be what was meant. Sending `conditions` clears this."""


class Approval(Answer):
    id: str
    decision: Literal["allow", "deny", "pending"]
    rule_id: str | None
    """The rule that decided."""
    decided_by: Literal["rule", "person", "default", "expiry", "withdrawal"] | None
    message: str
    action: str
    arguments: dict[str, Any] | None
    """What to run the action with. An agent is sent them only if they were edited."""
    edited: bool
    session: str
    agent: str
    call_id: str
    created_at: datetime
    expires_at: datetime | None

    @property
    def allowed(self) -> bool:
        return self.decision == "allow"


class Verdict(Answer):
    effect: Literal["allow", "ask", "deny"]
    rule_id: str | None
    doubt: bool
    """An ask or a deny might match but the arguments do not tell, so a person is asked."""
    problem: str | None = None
    """The error that a built-in tool would give before any rule is asked, if there is one."""


class Run(Answer):
    id: str
    session: str
    agent: str
    mode: str | None
    status: Literal["queued", "running", "waiting", "done", "failed", "cancelled"]
    output: str | None
    error: str | None
    approval_id: str | None
    """The approval that it waits for. One that waits for its sub-agents has none."""
    joined: str | None
    """The run that took its input in, and whose status and output it shows."""
    steps: int
    input_tokens: int
    output_tokens: int
    cached_tokens: int = 0
    """The input tokens that the model server read from its cache."""
    waiting_for: str | None = None
    """Why the model server is being waited for. The run goes on by itself."""


class File(Answer):
    id: str
    path: str
    description: str
    version: int
    size: int
    deleted: bool


class FileEntry(Answer):
    name: str
    type: Literal["file", "directory"]


class FileContent(Answer):
    version: int
    content: str


class SuspectDecided(Answer):
    # The erasure, if that was the decision.
    job: Job | None
