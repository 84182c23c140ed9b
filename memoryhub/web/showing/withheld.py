"""Which messages the filter withholds, as far as a request has time to ask the models."""

from collections.abc import Sequence
from dataclasses import dataclass

from memoryhub.memory.forgetting.sieve import Sieve
from memoryhub.memory.models import Message

# Characters.
BUDGET = 50_000


@dataclass
class Judged:
    withheld: list[Message]
    unchecked: list[Message]


def judge(sieve: Sieve, messages: Sequence[Message]) -> Judged:
    fitting, unchecked, room = [], [], BUDGET
    for message in messages if sieve else ():
        if (size := len(message.text) + len(str(message.calls))) <= room:
            fitting.append(message)
            room -= size
        else:
            unchecked.append(message)
    caught = sieve.catches([[message.text, message.calls] for message in fitting])
    return Judged([message for message, hit in zip(fitting, caught, strict=True) if hit], unchecked)
