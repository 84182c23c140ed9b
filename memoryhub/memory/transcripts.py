"""Sessions and their messages."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from django.conf import settings
from django.db.models import QuerySet
from django.utils import timezone

from memoryhub.core import limits, metadata
from memoryhub.core.digests import keyed
from memoryhub.core.errors import Invalid, NotFound, TooLarge
from memoryhub.core.paging import Page, cursor_at, oldest_scanned
from memoryhub.core.sql import insert, update
from memoryhub.core.transactions import writing
from memoryhub.jobs.queue import enqueue
from memoryhub.memory import validation
from memoryhub.memory.citations import linking
from memoryhub.memory.forgetting.messages import MessageSieve
from memoryhub.memory.forgetting.sieve import WITHHELD, Sieve
from memoryhub.memory.models import Message, Session
from memoryhub.normalize import fold_case
from memoryhub.owners.scope import Can, Scope

# One search reads this many messages, and puts this many pages of hits to the sieve.
MESSAGES_SCANNED = 100_000
PAGES_SIFTED = 10


@dataclass(kw_only=True)
class NewMessage:
    role: str
    text: str = ""
    # As `Message.calls`.
    calls: list[dict[str, Any]] = field(default_factory=list)
    at: datetime | None = None

    def __post_init__(self) -> None:
        if self.role not in Message.Role.values:
            raise Invalid(f"A message's role is one of {', '.join(Message.Role.values)}.")
        limits.checked(self.text, "message", limits.MESSAGE, required=False)
        self.at = limits.valid_time(self.at)

    def digest(self, secret: str) -> str:
        return keyed(secret, json.dumps([self.role, self.text, self.calls], sort_keys=True))


def without_arguments(calls: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """A call keeps its id and name, so that it stays paired with its result."""
    return [call | {"arguments": {}} if "arguments" in call else call for call in calls]


def session_named(scope: Scope, key: str) -> Session:
    for session in scope.checked(scope.rows(Session).filter(key=validation.valid_session(key))):
        return session
    raise NotFound("No such session.")


def open_session(scope: Scope, key: str) -> Session:
    """The session with this key, created if need be and locked until the caller's transaction ends."""
    scope.require(Can.WRITE)
    validation.valid_session(key, required=True)
    with writing():
        scope.lock_owner()
        insert([Session(owner_id=scope.owner.id, key=key, unconsolidated=False)], skip_existing=True)
        return scope.rows(Session).select_for_update(no_key=True).get(key=key)


def check_batch(messages: Sequence[NewMessage]) -> None:
    if len(messages) > limits.BATCH:
        raise TooLarge(f"A batch has {len(messages):,} messages; the limit is {limits.BATCH:,}.")


def append(
    scope: Scope,
    session: str,
    messages: Sequence[NewMessage],
    *,
    extract: bool = False,
    imported: bool = False,
) -> list[Message]:
    """Add to a transcript. With `extract` and a model set, a job then looks for facts in these messages."""
    extract = extract and bool(settings.LLM)
    check_batch(messages)
    with writing():
        row = open_session(scope, session)
        now = timezone.now()
        rows = [
            Message(
                owner_id=scope.owner.id,
                session=row,
                number=number,
                role=new.role,
                text=new.text,
                folded=fold_case(new.text),
                calls=new.calls,
                metadata=scope.metadata,
                at=new.at or now,
                unextracted=extract and new.role == Message.Role.USER and bool(new.text.strip()),
                digest=new.digest(scope.owner.secret),
            )
            for number, new in enumerate(messages, row.length + 1)
        ]
        insert(rows)
        row.length, row.updated_at = row.length + len(rows), now
        row.unconsolidated |= not imported
        update([row], ("length", "updated_at", "unconsolidated"))
        if any(message.role == Message.Role.USER for message in rows):
            linking.after_user_messages(scope, session)
        if any(message.unextracted for message in rows):
            _queue_extraction(scope, row.id)
    return rows


def _queue_extraction(scope: Scope, session_id: str) -> None:
    enqueue(scope, "extraction.extract", {"session": session_id}, key=f"extract:{session_id}")


def extract_later(scope: Scope, session_id: str, messages: QuerySet[Message]) -> None:
    """Have a job look for facts in messages that were appended without `extract`."""
    with writing():
        if settings.LLM and messages.filter(role=Message.Role.USER).exclude(text="").update(unextracted=True):
            _queue_extraction(scope, session_id)


def matching(scope: Scope, query: str, *, session: str | None = None) -> QuerySet[Message]:
    """Messages that contain every word of the query, in any case. Unfiltered: for people, not for models."""
    rows = scope.rows(Message).filter(metadata.matching(scope.metadata)).select_related("session")
    words = dict.fromkeys(fold_case(limits.checked(query, "query", limits.QUERY)).split())
    if len(words) > limits.SEARCH_WORDS:
        raise TooLarge(f"The query has {len(words):,} different words; the limit is {limits.SEARCH_WORDS}.")
    for word in words:
        rows = rows.filter(folded__contains=word[:2000])
    return rows if session is None else rows.filter(session__key=validation.valid_session(session))


def search(
    scope: Scope, query: str, *, session: str | None = None, cursor: str | None = None, limit: int = 20
) -> Page[Message]:
    """The messages that match, newest first, without what states something forgotten.

    One call's work is bounded, so a page can be short, or empty, and still have a next one.
    """
    rows, sieve = matching(scope, query, session=session), Sieve.of(scope)
    oldest = oldest_scanned(scope.rows(Message), cursor, MESSAGES_SCANNED) if session is None else ""
    rows = rows.filter(id__gte=oldest)
    found: list[Message] = []
    for _ in range(PAGES_SIFTED):
        page = scope.page(rows, order="-id", cursor=cursor, limit=limit)
        for message, text in zip(
            page.items, MessageSieve(scope, sieve, page.items).texts(page.items), strict=True
        ):
            # A hit on the withheld part alone would confirm what it says.
            rest = fold_case(text.replace(WITHHELD, " "))
            if text == message.text or all(word in rest for word in fold_case(query).split()):
                message.text = text
                found.append(message)
        cursor = page.next or (cursor_at(oldest, "-id") if oldest else None)
        if len(found) > limit:
            return Page(found[:limit], cursor_at(found[limit - 1].id, "-id"))
        if page.next is None or len(found) == limit:
            break
    return Page(found, cursor)
