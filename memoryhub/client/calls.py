"""Each REST call as data. `Client` and `AsyncClient` send them, so each is written once."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Generic, NotRequired, TypedDict, TypeVar, Unpack
from urllib.parse import quote

from memoryhub.client import types
from memoryhub.client.types import Page

T = TypeVar("T")


@dataclass(frozen=True)
class Call(Generic[T]):
    method: str
    path: str
    answer: type[T]
    body: Any = None
    query: Mapping[str, Any] = field(default_factory=dict)
    # Whether a repeat could do something twice, and so needs an Idempotency-Key.
    writes: bool = True


class FactDetails(TypedDict, total=False):
    section: list[str]
    session: str
    message_id: str
    quote: str
    observed_at: datetime
    valid_from: datetime
    valid_to: datetime
    confidence: float
    replaces: list[str]


class NewFact(FactDetails):
    topic: str
    text: str


class FactChanges(TypedDict, total=False):
    text: str
    section: list[str]
    confidence: float | None
    valid_from: datetime | None
    valid_to: datetime | None
    topic: str
    status: types.Status
    verified: bool
    pinned: bool


class NewMessage(TypedDict):
    role: types.Role
    text: str
    at: NotRequired[datetime]


class Paging(TypedDict):
    limit: NotRequired[int]
    cursor: NotRequired[str | None]


def segment(value: str) -> str:
    """One step of a path. An id or a name can then never reach another call."""
    if not value.strip("."):
        raise ValueError("An id or a name cannot be empty, or only dots.")
    return quote(value, safe="")


def get(path: str, answer: type[T], /, **query: Any) -> Call[T]:
    return Call("GET", path, answer, query=query, writes=False)


def owners(**paging: Unpack[Paging]) -> Call[Page[types.Owner]]:
    """The owners that the token may name."""
    return get("/owners", Page[types.Owner], **paging)


def topics(**paging: Unpack[Paging]) -> Call[Page[types.Topic]]:
    return get("/topics", Page[types.Topic], **paging)


def facts(
    *,
    topic: str | None = None,
    status: types.Status | None = None,
    as_of: datetime | None = None,
    valid_at: datetime | None = None,
    **paging: Unpack[Paging],
) -> Call[Page[types.Fact]]:
    """What an agent would recall, or facts of one status. `topic` is an id."""
    return get(
        "/facts", Page[types.Fact], topic=topic, status=status, as_of=as_of, valid_at=valid_at, **paging
    )


def remember(topic: str, text: str, **details: Unpack[FactDetails]) -> Call[types.Written]:
    """Write a fact under a topic's title. Check the outcome: it may be held or refused."""
    return Call("POST", "/facts", types.Written, {"topic": topic, "text": text, **details})


def remember_many(facts: Sequence[NewFact]) -> Call[Page[types.Written]]:
    """Write up to 1,000 facts."""
    return Call("POST", "/facts/batch", Page[types.Written], {"facts": list(facts)})


def update(fact_id: str, *, version: int, **changes: Unpack[FactChanges]) -> Call[types.Written]:
    return Call("PATCH", f"/facts/{segment(fact_id)}", types.Written, {"version": version, **changes})


def forget(fact_id: str, *, reason: str = "") -> Call[types.Fact]:
    return Call("POST", f"/facts/{segment(fact_id)}/forget", types.Fact, {"reason": reason})


def restore(fact_id: str, *, reason: str = "") -> Call[types.Fact]:
    return Call("POST", f"/facts/{segment(fact_id)}/restore", types.Fact, {"reason": reason})


def erase(fact_id: str, *, reason: str = "", also: Sequence[str] = ()) -> Call[types.Job]:
    """Start an erasure, which cannot be undone. `also` names guesses that go too. The job's result is the receipt."""
    return Call("POST", f"/facts/{segment(fact_id)}/erase", types.Job, {"reason": reason, "also": list(also)})


def search(query: str, *, limit: int = 10) -> Call[Page[types.Hit]]:
    return get("/search", Page[types.Hit], q=query, limit=limit)


def context(query: str, *, budget: int | None = None) -> Call[types.Context]:
    """A block for a prompt, of at most `budget` characters."""
    return Call("POST", "/context", types.Context, {"query": query, "budget": budget}, writes=False)


def add_messages(session: str, messages: Sequence[NewMessage]) -> Call[types.Appended]:
    return Call("POST", "/messages", types.Appended, {"session": session, "messages": list(messages)})


def search_messages(
    query: str, *, session: str | None = None, **paging: Unpack[Paging]
) -> Call[Page[types.Message]]:
    return get("/messages/search", Page[types.Message], q=query, session=session, **paging)


def changes(**paging: Unpack[Paging]) -> Call[Page[types.Change]]:
    return get("/changes", Page[types.Change], **paging)


def undo(change_id: str) -> Call[types.Change]:
    return Call("POST", f"/changes/{segment(change_id)}/undo", types.Change)


def consolidate(topic_id: str | None = None) -> Call[types.Job]:
    return Call("POST", "/consolidations", types.Job, {"topic_id": topic_id})


def job(job_id: str) -> Call[types.Job]:
    return get(f"/jobs/{segment(job_id)}", types.Job)


def propose(
    topic_id: str, *, version: int, facts: Sequence[str], summary: str | None = None
) -> Call[types.Proposal]:
    """Suggest a topic's whole new list of facts."""
    body = {"topic_id": topic_id, "version": version, "facts": facts, "summary": summary}
    return Call("POST", "/proposals", types.Proposal, body)


def proposals(*, status: str | None = "open", **paging: Unpack[Paging]) -> Call[Page[types.Proposal]]:
    return get("/proposals", Page[types.Proposal], status=status, **paging)


def decide(
    proposal_id: str,
    *,
    accept: Sequence[str],
    edits: Mapping[str, Sequence[str]] | None = None,
    comment: str = "",
) -> Call[types.Proposal]:
    """Accept these hunks, and reject the rest."""
    body = {"accept": accept, "edits": edits, "comment": comment}
    return Call("POST", f"/proposals/{segment(proposal_id)}/decision", types.Proposal, body)


def tools() -> Call[Page[types.Tool]]:
    return get("/tools", Page[types.Tool])


def call_tool(
    name: str, arguments: Mapping[str, Any], *, session: str | None = None
) -> Call[types.ToolResult]:
    return Call(
        "POST", f"/tools/{segment(name)}", types.ToolResult, {"arguments": arguments, "session": session}
    )
