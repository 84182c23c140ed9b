"""Deciding what of a session's step records a model may be sent again."""

from copy import copy
from typing import TYPE_CHECKING

from memoryhub.harness.models import StepRecord
from memoryhub.memory import shared
from memoryhub.memory.forgetting.messages import MessageSieve
from memoryhub.memory.forgetting.sieve import Sieve
from memoryhub.memory.models import Fact, Message
from memoryhub.owners.scope import Scope

if TYPE_CHECKING:
    from pydantic_ai.messages import ModelResponse

# This ends the key of a briefing that a provider gave for the user's input.
FOR_INPUT = ".input"


def sifted_text(message: Message, sieves: MessageSieve) -> str:
    return sieves.sieve_for(message).text(sieves.unlinked_text(message))


class RecordReader:
    """Follows a transcript in order, and gives out a reply's reasoning only if nothing casts doubt on it."""

    def __init__(self, scope: Scope, sieve: Sieve, tombstones_changed: int) -> None:
        self.scope = scope
        self.sieve = sieve
        # Reasoning can be encrypted, and a briefing can hint at a fact in many ways, so the sieve cannot clear them.
        # The records from before the latest forgetting are therefore left out whole.
        self._rows = scope.rows(StepRecord).filter(change__gte=tombstones_changed)
        # The model read the user's words and a turn's secrets as they were, so its reasoning can hold what is withheld.
        self._turn_is_doubtful = bool(sieve)
        self._last_role = ""
        # These facts of other owners are in view. Reasoning that follows one which was withdrawn may repeat it.
        self._shared_ids: set[str] = set()
        self._saw_withdrawn = False

    def records_of(self, messages: list[Message]) -> dict[str, StepRecord]:
        """Return the records of these messages, which are one session's and in order, by message id."""
        numbers = [message.number for message in messages if message.role == Message.Role.ASSISTANT]
        if not numbers:
            return {}
        rows = self._rows.filter(
            message__session_id=messages[0].session_id, message__number__range=(numbers[0], numbers[-1])
        )
        return {record.message_id: record for record in self.scope.checked(rows)}

    def follow(self, message: Message, sieves: MessageSieve) -> None:
        if message.role == Message.Role.USER:
            if self._last_role != Message.Role.USER:
                self._turn_is_doubtful = False
            self._turn_is_doubtful |= sifted_text(message, sieves) != message.text
        elif message.role == Message.Role.TOOL:
            self._turn_is_doubtful |= sieves.unlinked_text(message) != message.text
        self._last_role = message.role

    def without_withdrawn(self, text: str) -> str:
        """Return a result or a briefing without the facts that another owner has forgotten or stopped sharing."""
        shown = shared.without_withdrawn(self.scope, text)
        self._saw_withdrawn |= shown != text
        self._shared_ids |= shared.named_in(shown)
        return shown

    def has_shown_withdrawn(self) -> bool:
        """Whether a shared fact has been withdrawn since it was read here."""
        return bool(shared.withdrawn(self.scope, self._shared_ids))

    def reply(self, record: StepRecord, message: Message, sieves: MessageSieve) -> "ModelResponse | None":
        from memoryhub.llm import replies

        is_linked = sieves.sieve_for(message) is not sieves.sieve
        if self._turn_is_doubtful or self._saw_withdrawn or is_linked or message.erased:
            return None
        reply = replies.load(record.reply)
        if reply is None or (reply.text or "") != message.text or len(reply.tool_calls) != len(message.calls):
            return None
        # The readable reasoning is judged as if it were the reply's text.
        reasoning = copy(message)
        reasoning.text = replies.reasoning(reply)
        return reply if sifted_text(reasoning, sieves) == reasoning.text else None


def drop_outdated_recalls(scope: Scope, session_id: str) -> None:
    """Take back each earlier block of memory that shows a fact which has changed since.

    Call this only between runs, since within a run each request must begin with the one before.
    """
    records = list(
        scope.rows(StepRecord).filter(message__session_id=session_id).exclude(fact_ids=[]).defer("reply")
    )
    shown = {fact_id for record in records for fact_id in record.fact_ids}
    facts = scope.each(Fact.objects.only("id", "owner_id", "number"), shown)
    if shared.withdrawn(scope, shown - facts.keys()):
        # Another owner has taken a fact back, and the reasoning may repeat it.
        scope.rows(StepRecord).filter(message__session_id=session_id).delete()
        return
    for record in records:
        if any(key in facts and facts[key].number > record.change for key in record.fact_ids):
            kept = [[key, text] for key, text in record.briefings if not key.endswith(FOR_INPUT)]
            StepRecord.objects.filter(pk=record.pk).update(briefings=kept, fact_ids=[])
