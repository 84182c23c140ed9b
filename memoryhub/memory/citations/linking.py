"""Storing the link from a source to its message.

A write or a late transcript makes a first link from shared words, which needs no model. A job then chooses again
with the models. Whatever depends on the links, such as withholding, first calls `complete` for its own sources.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from django.db.models import Q, QuerySet

from memoryhub.core import limits
from memoryhub.core.errors import Invalid
from memoryhub.core.sql import select, update
from memoryhub.jobs.queue import enqueue
from memoryhub.meaning.models import Models
from memoryhub.memory.citations.choosing import Chooser, Citation
from memoryhub.memory.models import Fact, FactVersion, Link, Message, Source
from memoryhub.memory.revisions import invalidate_caches
from memoryhub.normalize import collapse_spaces
from memoryhub.owners.scope import Actor, Can, Scope, owner_transaction

JOB = "memory.link"
# How many of a session's user messages a first link is chosen from, and how many on each side of the write later.
FIRST_CANDIDATES = 30
CANDIDATES = 400
# A new message is weighed against this many of its session's latest links.
RELINKED = 100
LINK_FIELDS = ("message_id", "quote", "link", "other_messages", "needs_link")

_LATEST_USER_MESSAGES = (
    "session_id = (SELECT id FROM memory_session WHERE owner_id = %s AND key = %s)"
    " AND role = 'user' AND text != '' ORDER BY number DESC LIMIT %s"
)


def named_message(scope: Scope, message_id: str, *, session: str = "", quote: str = "") -> Message:
    """The message that a caller names as a fact's source, checked against the session and the quote."""
    message = scope.each(Message.objects.select_related("session"), [message_id]).get(message_id)
    if message is None or message.erased:
        raise Invalid("message_id is not the id of one of this owner's messages.")
    if session and message.session.key != session:
        raise Invalid("The message that message_id names belongs to another session.")
    if collapse_spaces(limits.checked(quote, "quote", limits.FACT, required=False)) not in collapse_spaces(
        message.text
    ):
        raise Invalid("The quote does not stand in the message that message_id names.")
    return message


class FirstLinker:
    """Makes first links for one owner. Use it under the owner's lock, so that it quotes nothing that was erased."""

    def __init__(self, owner_id: str) -> None:
        self._owner_id = owner_id
        self._choosers: dict[str, Chooser] = {}

    def link(self, source: Source, text: str) -> None:
        """Set the source's link fields, without saving them. `text` is the wording that the source gave."""
        source.needs_link = False
        if not source.session or source.quote:
            return
        if source.message_id:
            source.link = Link.NAMED
            chooser = Chooser(
                select(Message, "id = %s AND owner_id = %s", source.message_id, self._owner_id), None
            )
        else:
            source.link = Link.INFERRED
            chooser = self._chooser(source.session)
        if citation := chooser.choose(text, source.at, named=source.message_id):
            _cite(source, citation)
            source.needs_link = True

    def _chooser(self, session: str) -> Chooser:
        if session not in self._choosers:
            latest = select(Message, _LATEST_USER_MESSAGES, self._owner_id, session, FIRST_CANDIDATES)
            self._choosers[session] = Chooser(latest[::-1], None)
        return self._choosers[session]


def after_user_messages(scope: Scope, session: str) -> None:
    """Weigh new messages against the session's inferred links. Call this in the transaction that adds them."""
    inferred = scope.rows(Source).filter(session=session, link=Link.INFERRED)
    latest = list(inferred.order_by("-id")[:RELINKED])
    if not latest:
        return
    unlinked = [source for source in latest if not source.message_id]
    linker = FirstLinker(scope.owner.id)
    for source, text in zip(unlinked, _wordings(scope, unlinked), strict=True):
        if text:
            linker.link(source, text)
    update(unlinked, LINK_FIELDS)
    inferred.filter(Q(pk__in=[source.id for source in latest]) | Q(message_id="")).update(needs_link=True)
    queue_job(scope)


def queue_job(scope: Scope) -> None:
    enqueue(scope, JOB, key=f"link:{scope.owner.id}", actor=Actor("job", "linking"))


def complete(scope: Scope, sources: QuerySet[Source], models: Models, *, limit: int | None = None) -> int:
    """Link those of these sources that wait for the models. Returns how many there were."""
    waiting = scope.checked(sources.filter(needs_link=True).order_by("id")[:limit])
    by_session = defaultdict(list)
    for source in waiting:
        by_session[source.session].append(source)
    for session, own in by_session.items():
        _complete_session(scope, session, own, models)
    return len(waiting)


def _complete_session(scope: Scope, session: str, sources: list[Source], models: Models) -> None:
    before = {source.id: (source.message_id, source.quote, source.link) for source in sources}
    messages = scope.rows(Message).filter(session__key=session)
    newest = messages.filter(role=Message.Role.USER).order_by("-number").values_list("id", flat=True)
    last_seen = newest.first()
    choosable = [source for source in sources if session and (source.link or not source.message_id)]
    if choosable:
        candidates = _candidates(messages, choosable)
        chooser, readable = Chooser(candidates, models), {message.id for message in candidates}
        for source, text in zip(choosable, _wordings(scope, choosable), strict=True):
            source.link = source.link or Link.INFERRED
            # A link to a message that has been erased or dropped must not move on to an innocent one.
            if text and (not source.message_id or source.message_id in readable):
                named = source.message_id if source.link == Link.NAMED else ""
                _cite(source, chooser.choose(text, source.at, named=named))
    with owner_transaction(scope.owner.id):
        _save_links(scope, sources, before, again=newest.first() != last_seen)


def _candidates(messages: QuerySet[Message], sources: Sequence[Source]) -> list[Message]:
    """The user's messages around these writes, and those that they cite already."""
    said = messages.filter(role=Message.Role.USER).exclude(text="").defer("folded")
    last_write = max(source.at for source in sources)
    found = {
        *said.filter(at__lte=last_write).order_by("-number")[:CANDIDATES],
        *said.filter(at__gt=last_write).order_by("number")[:CANDIDATES],
        *messages.filter(pk__in=[source.message_id for source in sources]).exclude(text=""),
    }
    return sorted(found, key=lambda message: message.number)


def _save_links(
    scope: Scope, sources: list[Source], before: dict[str, tuple[str, str, str]], *, again: bool
) -> None:
    """Save the links that neither a reviewer nor an erasure has changed meanwhile."""
    current = scope.each(Source, before)
    erased = scope.each(Message.objects.filter(erased=True), {source.message_id for source in sources})
    saved, moved = [], set()
    for source in sources:
        now = current.get(source.id)
        if now is None or (now.message_id, now.quote, now.link) != before[source.id]:
            continue
        if source.message_id in erased:
            source = now
        source.needs_link = again
        saved.append(source)
        if source.quote != now.quote:
            moved.add(source.fact_id)
    update(saved, LINK_FIELDS)
    _refresh_quotes_of_forgotten(scope, moved)


def _refresh_quotes_of_forgotten(scope: Scope, fact_ids: Iterable[str]) -> None:
    """Every process caches the quotes of forgotten facts."""
    if Fact.objects.filter(pk__in=fact_ids).exclude(tombstone="").exists():
        invalidate_caches(scope)


def _cite(source: Source, citation: Citation | None) -> None:
    if citation:
        source.message_id = citation.message_id
        source.quote = citation.quote
        source.other_messages = citation.other_messages


def _wordings(scope: Scope, sources: Sequence[Source]) -> list[str]:
    """The text that each source gave. It is empty once that has been erased."""
    versions = scope.rows(FactVersion).filter(digest__in={source.digest for source in sources})
    by_digest = dict(versions.values_list("digest", "text"))
    facts = scope.each(
        Fact.objects.only("owner", "text"), {source.via or source.fact_id for source in sources}
    )
    return [by_digest.get(source.digest, facts[source.via or source.fact_id].text) for source in sources]


def relink(scope: Scope, source_id: str, message_id: str | None) -> Source:
    """A reviewer's word on which message of its session a source came from. None means none of them."""
    scope.require(Can.REVIEW)
    source = scope.get(Source, source_id)
    if not source.session:
        raise Invalid("This source has no session, so it can cite no message.")
    with owner_transaction(scope.owner.id):
        source.message_id = ""
        source.quote = ""
        source.link = Link.GIVEN
        source.other_messages = []
        source.needs_link = False
        if message_id:
            message = named_message(scope, message_id, session=source.session)
            (text,) = _wordings(scope, [source])
            _cite(source, Chooser([message], None).choose(text, source.at))
            source.link = Link.NAMED
        # The facts that were merged from this one, or into it, have rows for the same source.
        same = scope.rows(Source).filter(
            session=source.session, key=source.key, digest=source.digest, at=source.at
        )
        fact_ids = set(same.values_list("fact_id", flat=True))
        same.update(**{name: getattr(source, name) for name in LINK_FIELDS})
        _refresh_quotes_of_forgotten(scope, fact_ids)
        scope.record("source.relinked", fact=source.fact_id, message=source.message_id)
    return source
