"""Which messages the sieve withholds, as far as a request has time to ask the models."""

from collections.abc import Sequence
from dataclasses import dataclass

from memoryhub.memory.forgetting.sieve import Sieve
from memoryhub.memory.models import Message

# A page has the models check at most this many characters.
BUDGET = 50_000


@dataclass
class SiftedMessages:
    withheld: list[Message]
    unchecked: list[Message]


def sift(sieve: Sieve, messages: Sequence[Message]) -> SiftedMessages:
    if not sieve:
        return SiftedMessages([], [])
    fitting, unchecked, room = [], [], BUDGET
    for message in messages:
        size = len(message.text) + len(str(message.calls))
        if size <= room:
            fitting.append(message)
            room -= size
        else:
            unchecked.append(message)
    caught = sieve.catches([[message.text, message.calls] for message in fitting])
    return SiftedMessages([message for message, hit in zip(fitting, caught, strict=True) if hit], unchecked)
