"""What of a transcript the extracting model is shown."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import regex

from memoryhub.extraction import requests
from memoryhub.meaning.scripts import sentences
from memoryhub.memory.models import Message
from memoryhub.memory.sieve import Sieve

PROMPT_CHARACTERS = 6000
LEAD_IN = 400

# Recalled memory that a framework put into the user's turn must not be learned again.
_INJECTED = regex.compile(
    r"<memory>.*?(?:</memory>|\Z)|<system-reminder>.*?(?:</system-reminder>|\Z)", regex.DOTALL
)


@dataclass
class Said:
    message: Message
    # The user's own words, without what is or is to be forgotten.
    text: str
    # The end of the assistant's turn before it, which makes sense of a short answer.
    lead_in: str = ""
    # What the user asks to have forgotten.
    unwanted: list[str] = field(default_factory=list)
    # Whether it takes back the user's previous message.
    takes_back: bool = False


def said(message: Message, before: Message | None, sieve: Sieve) -> Said:
    own = _INJECTED.sub("\n", message.text)
    parts = sentences(own)
    asking = [part for part in parts if requests.asks_to_forget(part)]
    # "Forget that." takes back what stands before it: in this message, or else in the one before.
    taken = max((at for at, part in enumerate(parts) if requests.points_back(part)), default=None)
    unwanted = [requests.claim_in(part) for part in asking if not requests.points_back(part)]
    unwanted += [part for part in parts[: taken or 0] if part not in asking]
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
    return Said(message, own.strip(), lead_in, unwanted, takes_back=taken == 0)


def pieces(turns: Sequence[Said]) -> Iterator[list[Said]]:
    """Groups that fit a prompt. A long message is split between sentences."""
    group: list[Said] = []
    size = 0
    for turn in turns:
        for text in _split(turn.text):
            if group and size + len(text) > PROMPT_CHARACTERS:
                yield group
                group, size = [], 0
            group.append(Said(turn.message, text, turn.lead_in))
            size += len(text) + len(turn.lead_in)
    if group:
        yield group


def _split(text: str) -> Iterator[str]:
    while len(text) > PROMPT_CHARACTERS:
        cut = (
            max(text.rfind(mark, PROMPT_CHARACTERS // 2, PROMPT_CHARACTERS) for mark in ("\n", ". ", "。"))
            + 1
        )
        yield text[: cut or PROMPT_CHARACTERS]
        text = text[cut or PROMPT_CHARACTERS :]
    if text.strip():
        yield text
