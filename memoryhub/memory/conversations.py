"""Conversations that an outside program keeps: storing what is new in one, and sifting one for its model."""

import re
from collections import defaultdict, deque
from collections.abc import Sequence
from dataclasses import dataclass

from memoryhub.core import limits
from memoryhub.core.transactions import writing
from memoryhub.memory import layout, shared, transcripts, validation
from memoryhub.memory.forgetting.messages import MessageSieve
from memoryhub.memory.forgetting.sieve import ERASED, Sieve
from memoryhub.memory.models import Message
from memoryhub.memory.transcripts import NewMessage
from memoryhub.owners.scope import Can, Scope

NOT_STORED = "[recalled memory, not stored]"
_SPEAKERS = (Message.Role.USER, Message.Role.ASSISTANT)
# A block cannot hold its own closing tag, since `layout` escapes that in every fact.
_BLOCK = re.compile(rf"{re.escape(layout.OPEN)}(?:(?!<memory>).)*?{re.escape(layout.CLOSE)}\n*", re.DOTALL)


def without_recalled_memory(role: str, text: str) -> str:
    """A transcript keeps no copy of a context. A copy could be learned again, and would outlive its facts."""
    return _BLOCK.sub(NOT_STORED if role == Message.Role.TOOL else "", text)


@dataclass(frozen=True)
class Stored:
    id: str
    role: str
    digest: str
    erased: bool


@dataclass(frozen=True)
class Recorded:
    # For each message that was given, the id of its row.
    ids: list[str]
    added: int


def record(scope: Scope, session: str, messages: Sequence[NewMessage], *, whole: bool) -> Recorded:
    """Append messages for extraction. Of a `whole` conversation, leave out those that the session has."""
    transcripts.check_batch(messages)
    with writing():
        known: list[str | None] = [None] * len(messages)
        if whole:
            rows = transcripts.open_session(scope, session).messages.order_by("number")
            stored = [Stored(*row) for row in rows.values_list("id", "role", "digest", "erased")]
            known = _recognise(stored, messages, [message.digest(scope.owner.secret) for message in messages])
        new = [message for message, message_id in zip(messages, known, strict=True) if message_id is None]
        added = iter(transcripts.append(scope, session, new, extract=True) if new or not whole else ())
    return Recorded([message_id or next(added).id for message_id in known], len(new))


def _recognise(stored: list[Stored], messages: Sequence[NewMessage], given: list[str]) -> list[str | None]:
    """For each given digest, the id of the stored message that it is, or None if it is new.

    A program may have dropped its oldest messages, shortened some, or gone back and asked again. Equal words
    do not make the same message, so whatever follows the transcript's own end is new.
    """
    end = _end_of_transcript(stored, given)
    unmatched: defaultdict[str, deque[str]] = defaultdict(deque)
    for message in stored:
        unmatched[message.digest].append(message.id)
    erased = {message.digest: message.id for message in stored if message.erased}
    last_asked = max((at for at, each in enumerate(messages) if each.role == Message.Role.USER), default=None)

    known: list[str | None] = [None] * len(given)
    # The messages that lead up to the end are the transcript's last, not earlier ones with the same words.
    overlap = _common_length(stored[::-1], given[:end][::-1]) if end else 0
    for back in range(1, overlap + 1):
        known[end - back] = unmatched[given[end - back]].pop()
    for at in range(end - overlap if end else len(given)):
        if unmatched[given[at]]:
            known[at] = unmatched[given[at]].popleft()
        elif at == last_asked:
            break  # The replies to a new message are new, however familiar their words.
    # Should the positions have misled, the history before the current turn still brings nothing erased back.
    for at in range(last_asked or 0):
        known[at] = known[at] or erased.get(given[at])
    return known


def _end_of_transcript(stored: list[Stored], given: list[str]) -> int:
    """How many of the given messages lead up to the transcript's last turn and through it. 0 if none do."""
    backwards = stored[::-1]
    last_turn = next((n for n, each in enumerate(backwards, 1) if each.role == Message.Role.USER), 1)
    # A longer match from the start shows that the program went back to an earlier point.
    needed = max(last_turn, _common_length(stored, given))
    best_end = 0
    for end in range(1, len(given) + 1):
        length = _common_length(backwards, given[:end][::-1])
        if length >= needed:
            best_end, needed = end, length + 1
    return best_end


def _common_length(stored: list[Stored], given: list[str]) -> int:
    for length, (message, digest) in enumerate(zip(stored, given, strict=False)):
        if message.digest != digest:
            return length
    return min(len(stored), len(given))


def sift(scope: Scope, texts: Sequence[str], *, session: str = "") -> list[str]:
    """The texts of a conversation as a model may read them. The session's links tell which ones a fact came from."""
    scope.require(Can.WRITE)
    rows = scope.rows(Message).filter(session__key=validation.valid_session(session))
    texts = [shared.without_withdrawn(scope, text) for text in texts]
    sieve = Sieve.of(scope)
    erased = set(rows.filter(erased=True).values_list("digest", flat=True))
    if not sieve and not erased:
        return list(texts)
    wanted = set(texts)
    messages = [message for message in rows.defer("folded") if message.text in wanted]
    # The program has this conversation already, and its model may need a secret that stands in it.
    sieves = MessageSieve(scope, sieve, messages, unmasked_from=0)
    by_text = {message.text: message for message in messages}

    def sifted(text: str) -> str:
        if erased and any(
            NewMessage(role=role, text=text[: limits.MESSAGE]).digest(scope.owner.secret) in erased
            for role in _SPEAKERS
        ):
            return ERASED
        if message := by_text.get(text):
            return sieves.sieve_for(message).text(sieves.unlinked_text(message))
        return sieve.text(text)

    return [sifted(text) for text in texts]
