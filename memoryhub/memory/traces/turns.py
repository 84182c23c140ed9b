"""Which answer of a session a recall was for: the first that follows it."""

from collections.abc import Sequence

from django.db.models import QuerySet

from memoryhub.core.paging import Page
from memoryhub.memory.models import Message, Recall, Session
from memoryhub.memory.traces import reading
from memoryhub.owners.scope import Scope


def _is_answer(message: Message) -> bool:
    """A message that calls tools is only a step on the way to an answer."""
    return message.role == Message.Role.ASSISTANT and not message.calls


class Timeline:
    def __init__(self, scope: Scope, session: Session) -> None:
        self._recalls = reading.recalls(scope, session=session.key)
        self._answers = session.messages.filter(role=Message.Role.ASSISTANT, calls=[]).only(
            "at", "number", "session"
        )
        # The field that orders recalls and messages. A caller may date its messages before any recall.
        # Their ids then serve, which rise with the time at which they were stored.
        self._clock = "at"
        first, last = self._recalls.order_by("id").first(), self._answers.order_by("number").last()
        if first and last and last.at < first.at:
            self._clock = "id"

    def recalls_of(self, page: Page[Message]) -> QuerySet[Recall]:
        """The recalls for this page's answers. The last page also has those that no answer follows."""
        rows = self._recalls
        if page.next:
            answers = list(filter(_is_answer, page.items))
            if not answers:
                return rows.none()
            rows = rows.filter(**self._compared("lte", answers[-1]))
        if page.items:
            earlier = self._answers.filter(number__lt=page.items[0].number).order_by("number").last()
            if earlier:
                rows = rows.filter(**self._compared("gt", earlier))
        return rows

    def answer_among(self, messages: Sequence[Message], recall: Recall) -> int | None:
        """The number of the recall's answer, if it is one of these messages."""
        for message in filter(_is_answer, messages):
            if getattr(message, self._clock) >= getattr(recall, self._clock):
                return message.number
        return None

    def answer_to(self, recall: Recall) -> Message | None:
        return self._answers.filter(**self._compared("gte", recall)).order_by("number").first()

    def _compared(self, comparison: str, row: Message | Recall) -> dict[str, object]:
        return {f"{self._clock}__{comparison}": getattr(row, self._clock)}
