"""The messages that an erasure reaches by links: those that its facts came from, and the replies that echo them."""

from dataclasses import dataclass, field

from memoryhub.erasure.order import Order
from memoryhub.meaning.models import Models
from memoryhub.memory.forgetting.lineage import Echoes, Lineage, argument_values
from memoryhub.memory.forgetting.strings import is_prose, strings
from memoryhub.memory.models import Message, Source

DISTINCTIVE_BYTES = 40


@dataclass
class LinkedMessages:
    # Both are by id. The first go, and the second are left for a person to decide.
    certain: dict[str, Message] = field(default_factory=dict)
    guessed: dict[str, Message] = field(default_factory=dict)


def find(order: Order, fact_ids: set[str], models: Models | None) -> LinkedMessages:
    found = LinkedMessages({message.id: message for message in order.messages})
    lineage = Lineage(order.scope, Source.objects.filter(fact_id__in=fact_ids), models)
    for link in lineage:
        (found.certain if link.is_certain else found.guessed)[link.message.id] = link.message
        echoes = Echoes([link], models)
        for reply in lineage.replies(link):
            texts = [text for text in strings([reply.text, argument_values(reply)]) if is_prose(text)]
            if link.is_certain and any(link.is_repeated_by(text) for text in texts):
                found.certain[reply.id] = reply
            elif any(map(echoes.is_echo, texts)):
                found.guessed[reply.id] = reply
    found.guessed = {
        key: message
        for key, message in found.guessed.items()
        if key not in found.certain and not message.erased
    }
    return found


def is_distinctive(message: Message) -> bool:
    """Whether the message's text is erased wherever it is copied. A shorter one could be anyone's."""
    return len(message.text.encode()) >= DISTINCTIVE_BYTES
