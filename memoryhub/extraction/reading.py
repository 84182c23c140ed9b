"""What of a transcript the extracting model is shown."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise

import regex

from memoryhub.meaning.scripts import sentences
from memoryhub.memory import layout
from memoryhub.memory.forgetting import phrases
from memoryhub.memory.forgetting.messages import MessageSieve
from memoryhub.memory.forgetting.sieve import WITHHELD, Sieve
from memoryhub.memory.models import Message, Session
from memoryhub.owners.scope import Scope

PROMPT_CHARACTERS = 6000
LEAD_IN = 400

# Recalled memory that a framework put into the user's turn must not be learned again.
# A tag that is never closed may be the user's own, as in `#include <memory>`.
_INJECTED = regex.compile(
    rf"<(memory|system-reminder)>(?:(?!<\1>).)*?</\1>|(?:{regex.escape(layout.OPEN)}|^<system-reminder>).*",
    regex.DOTALL | regex.MULTILINE,
)


@dataclass
class UserTurn:
    message: Message
    # The user's own words, without what is or is to be forgotten.
    text: str
    # The end of the assistant's turn before it, which makes sense of a short answer.
    lead_in: str = ""
    # What the user asks to have forgotten.
    unwanted: list[str] = field(default_factory=list)
    # What the user may have taken back. A fact that rests on it is held.
    doubted: str = ""
    # Whether it takes back the user's previous message, and whether it may.
    takes_back: bool = False
    may_take_back: bool = False


def turns(scope: Scope, session: Session, messages: Sequence[Message]) -> list[UserTurn]:
    numbers = [message.number - 1 for message in messages]
    earlier = {row.number: row for row in session.messages.filter(number__in=numbers)}
    sieve = Sieve.of(scope)
    read = [*messages, *earlier.values()]
    sieves = MessageSieve(scope, sieve, read)
    for message in read:
        message.text = sieves.unlinked_text(message).replace(WITHHELD, "")
    found = [_user_turn(message, earlier.get(message.number - 1), sieve) for message in messages]
    for previous, turn in pairwise(found):
        if not (turn.takes_back or turn.may_take_back):
            continue
        # A retry's messages need not be neighbours.
        between = session.messages.filter(number__gt=previous.message.number, number__lt=turn.message.number)
        if between.filter(role=Message.Role.USER).exists():
            continue
        if turn.takes_back:
            previous.unwanted += sentences(previous.text)
            previous.text = ""
        else:
            previous.doubted = previous.text
    return found


def _user_turn(message: Message, before: Message | None, sieve: Sieve) -> UserTurn:
    own = _INJECTED.sub("\n", message.text)
    parts = sentences(own)
    asking = [part for part in parts if phrases.asks_to_forget(part)]
    # "Forget that." takes back what stands before it: in this message, or else in the one before.
    taken = max((at for at, part in enumerate(parts) if phrases.points_back(part)), default=None)
    unwanted = [phrases.claim_in(part) for part in asking if not phrases.points_back(part)]
    unwanted += [part for part in parts[: taken or 0] if part not in asking]
    maybe = [at for at, part in enumerate(parts) if phrases.may_point_back(part)]
    doubted = "\n".join(parts[: maybe[-1] + 1]) if maybe else ""
    parts = parts[taken:]
    if asking or sieve.catches([own])[0]:
        kept = [
            part
            for part, caught in zip(parts, sieve.catches(parts), strict=True)
            if not caught and part not in asking
        ]
        (own,) = sieve.texts(["\n".join(kept)], "")
    lead_in = ""
    if before and before.role == Message.Role.ASSISTANT:
        (lead_in,) = sieve.texts([_INJECTED.sub("", before.text)[-LEAD_IN:]], "")
    return UserTurn(
        message, own.strip(), lead_in, unwanted, doubted, takes_back=taken == 0, may_take_back=0 in maybe
    )


def pieces(said: Sequence[UserTurn], characters: int = PROMPT_CHARACTERS) -> Iterator[list[UserTurn]]:
    """Groups that fit a prompt. A long message is split between sentences."""
    group: list[UserTurn] = []
    size = 0
    for turn in said:
        for text in _split(turn.text, characters):
            if group and size + len(text) > characters:
                yield group
                group, size = [], 0
            group.append(replace(turn, text=text))
            size += len(text) + len(turn.lead_in)
    if group:
        yield group


def smaller_pieces(piece: Sequence[UserTurn]) -> Iterator[list[UserTurn]]:
    return pieces(piece, sum(len(turn.text) for turn in piece) * 2 // 3)


def _split(text: str, characters: int) -> Iterator[str]:
    while len(text) > characters:
        cut = max(text.rfind(mark, characters // 2, characters) for mark in ("\n", ". ", "。")) + 1
        yield text[: cut or characters]
        text = text[cut or characters :]
    if text.strip():
        yield text
