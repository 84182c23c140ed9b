"""Which messages the sieve withholds, as far as a request has time to ask the models."""

from collections.abc import Sequence
from dataclasses import dataclass

from django.db.models import QuerySet

from memoryhub.memory.forgetting.messages import MessageSieve
from memoryhub.memory.forgetting.sieve import Sieve
from memoryhub.memory.models import Message, Source
from memoryhub.owners.scope import Scope

# A page has the models check at most this many characters.
BUDGET = 50_000


@dataclass
class SiftedMessages:
    withheld: list[Message]
    unchecked: list[Message]


def sift(
    scope: Scope, sieve: Sieve, messages: Sequence[Message], sources: QuerySet[Source] | None = None
) -> SiftedMessages:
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
    sieves = MessageSieve(scope, sieve, fitting, sources, unmasked_from=0)
    withheld = []
    for message, text in zip(fitting, sieves.texts(fitting), strict=True):
        arguments = [call.get("arguments") for call in message.calls]
        if text != message.text or sieves.sieve_for(message).catches([arguments])[0]:
            withheld.append(message)
    return SiftedMessages(withheld, unchecked)
