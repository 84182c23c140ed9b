"""Each REST call as data. `Client` and `AsyncClient` send them, so each is written once."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any, Generic, Literal, NotRequired, TypedDict, TypeVar, Unpack
from urllib.parse import quote

from pydantic import BaseModel

from . import rewriting, types
from .types import Page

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
    # Where the call takes metadata: in its query, in its body, or in each of its body's facts.
    metadata_in: Literal["query", "body", "facts"] | None = None

    def marked(self, metadata: Mapping[str, str]) -> "Call[T]":
        """The call with a client's metadata. What the call names itself is added, and wins."""
        if not metadata or self.metadata_in is None:
            return self

        def mark(body: Mapping[str, Any]) -> dict[str, Any]:
            return {**body, "metadata": {**metadata, **body.get("metadata", {})}}

        if self.metadata_in == "query":
            return replace(self, query={**_as_parameters(metadata), **self.query})
        if self.metadata_in == "facts":
            return replace(self, body={"facts": [mark(fact) for fact in self.body["facts"]]})
        return replace(self, body=mark(self.body))


def _as_parameters(metadata: Mapping[str, str]) -> dict[str, str]:
    return {f"metadata.{key}": value for key, value in metadata.items()}


def _given(**values: object) -> dict[str, object]:
    """Only the values that were given, so that a server which does not know the others still answers."""
    return {name: value for name, value in values.items() if value}


class FactDetails(TypedDict, total=False):
    section: list[str]
    session: str
    message_id: str
    quote: str
    observed_at: datetime
    valid_from: datetime
    valid_to: datetime
    confidence: float
    metadata: Mapping[str, str]
    replaces: list[str]


class NewFact(FactDetails):
    topic: str
    text: str


class FactChanges(TypedDict, total=False):
    text: str
    section: list[str]
    metadata: Mapping[str, str]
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


def filtered(path: str, answer: type[T], metadata: Mapping[str, str] | None, /, **query: Any) -> Call[T]:
    """A read that metadata can filter."""
    return replace(get(path, answer, **query, **_as_parameters(metadata or {})), metadata_in="query")


def owners(**paging: Unpack[Paging]) -> Call[Page[types.Owner]]:
    """The owners that the token may name."""
    return get("/owners", Page[types.Owner], **paging)


def topics(**paging: Unpack[Paging]) -> Call[Page[types.Topic]]:
    return filtered("/topics", Page[types.Topic], None, **paging)


def facts(
    *,
    topic: str | None = None,
    status: types.Status | None = None,
    as_of: datetime | None = None,
    valid_at: datetime | None = None,
    metadata: Mapping[str, str] | None = None,
    **paging: Unpack[Paging],
) -> Call[Page[types.Fact]]:
    """What an agent would recall, or facts of one status. `topic` is an id."""
    return filtered(
        "/facts",
        Page[types.Fact],
        metadata,
        topic=topic,
        status=status,
        as_of=as_of,
        valid_at=valid_at,
        **paging,
    )


def remember(topic: str, text: str, **details: Unpack[FactDetails]) -> Call[types.Written]:
    """Write a fact under a topic's title. Check the outcome: it may be held or refused."""
    return Call(
        "POST", "/facts", types.Written, {"topic": topic, "text": text, **details}, metadata_in="body"
    )


def remember_many(facts: Sequence[NewFact]) -> Call[Page[types.Written]]:
    """Write up to 1,000 facts."""
    return Call("POST", "/facts/batch", Page[types.Written], {"facts": list(facts)}, metadata_in="facts")


def update(fact_id: str, *, version: int, **changes: Unpack[FactChanges]) -> Call[types.Written]:
    return Call("PATCH", f"/facts/{segment(fact_id)}", types.Written, {"version": version, **changes})


def forget(fact_id: str, *, reason: str = "") -> Call[types.Fact]:
    return Call("POST", f"/facts/{segment(fact_id)}/forget", types.Fact, {"reason": reason})


def restore(fact_id: str, *, reason: str = "") -> Call[types.Fact]:
    return Call("POST", f"/facts/{segment(fact_id)}/restore", types.Fact, {"reason": reason})


def erase(fact_id: str, *, reason: str = "", also: Sequence[str] = ()) -> Call[types.Job]:
    """Start an erasure, which cannot be undone. `also` names guesses that go too. The job's result is the receipt."""
    return Call("POST", f"/facts/{segment(fact_id)}/erase", types.Job, {"reason": reason, "also": list(also)})


def search(
    query: str, *, limit: int = 10, session: str | None = None, metadata: Mapping[str, str] | None = None
) -> Call[Page[types.Hit]]:
    body = {"q": query, "limit": limit, **_given(session=session, metadata=metadata)}
    return Call("POST", "/search", Page[types.Hit], body, writes=False, metadata_in="body")


def context(
    query: str,
    *,
    budget: int | None = None,
    session: str | None = None,
    metadata: Mapping[str, str] | None = None,
) -> Call[types.Context]:
    """A block for a prompt, of at most `budget` characters."""
    body = {"query": query, "budget": budget, **_given(session=session, metadata=metadata)}
    return Call("POST", "/context", types.Context, body, writes=False, metadata_in="body")


def add_messages(
    session: str,
    messages: Sequence[NewMessage | Mapping[str, Any] | BaseModel],
    *,
    whole: bool = False,
    metadata: Mapping[str, str] | None = None,
) -> Call[types.Appended]:
    """Append messages, also in OpenAI's or Anthropic's shape. Of a `whole` conversation, only what is new."""
    body = {
        "session": session,
        "messages": rewriting.plain(messages),
        **_given(whole=whole, metadata=metadata),
    }
    return Call("POST", "/messages", types.Appended, body, metadata_in="body")


def sift(texts: Sequence[str], *, session: str | None = None) -> Call[types.Sifted]:
    """Which texts of a conversation state something forgotten, and what to give a model in their place."""
    return Call(
        "POST", "/messages/sift", types.Sifted, {"texts": list(texts), "session": session}, writes=False
    )


def search_messages(
    query: str, *, session: str | None = None, **paging: Unpack[Paging]
) -> Call[Page[types.Message]]:
    return filtered("/messages/search", Page[types.Message], None, q=query, session=session, **paging)


def recalls(
    *, session: str | None = None, fact: str | None = None, **paging: Unpack[Paging]
) -> Call[Page[types.Recall]]:
    """Which facts agents were given, newest first."""
    return get("/recalls", Page[types.Recall], session=session, fact=fact, **paging)


def sessions(**paging: Unpack[Paging]) -> Call[Page[types.Session]]:
    return get("/sessions", Page[types.Session], **paging)


def transcript(session: str, **paging: Unpack[Paging]) -> Call[Page[types.StoredMessage]]:
    """A session's messages as they are stored. They may state forgotten facts, so keep them from models."""
    return get("/sessions/messages", Page[types.StoredMessage], session=session, **paging)


def inbox(*, kind: types.InboxKind | None = None, **paging: Unpack[Paging]) -> Call[Page[types.InboxItem]]:
    return get("/inbox", Page[types.InboxItem], kind=kind, **paging)


def end_user_link(user: str, *, expires_in: int = 300) -> Call[types.EndUserLink]:
    """A one-time link to the page "What is remembered about me". History calls its user `user`."""
    # A spare link does no harm, and an Idempotency-Key would have the server store this one.
    return Call(
        "POST", "/end-user-links", types.EndUserLink, {"user": user, "expires_in": expires_in}, writes=False
    )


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
    name: str, arguments: Mapping[str, Any], *, session: str | None = None, message_id: str | None = None
) -> Call[types.ToolResult]:
    body = {"arguments": arguments, "session": session, **_given(message_id=message_id)}
    return Call("POST", f"/tools/{segment(name)}", types.ToolResult, body, metadata_in="body")
