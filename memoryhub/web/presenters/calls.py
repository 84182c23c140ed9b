"""Tool calls in a transcript, which keeps them as the model asked for them."""

from collections.abc import Iterable
from dataclasses import dataclass

from memoryhub.approvals import requests
from memoryhub.harness.models import HostedSession
from memoryhub.memory.models import Message, Session
from memoryhub.owners.scope import Scope


@dataclass
class EditedCall:
    reply_id: str
    # The call's place among those of its reply.
    position: int
    name: str
    arguments: dict[str, object]


def edited_calls(scope: Scope, session: Session, messages: Iterable[Message]) -> list[EditedCall]:
    """The calls in these messages that a person allowed with other arguments."""
    hosted = (
        scope.rows(HostedSession).filter(session=session).select_related("root__session", "session").first()
    )
    if hosted is None:
        return []
    calls = {
        f"{message.id}.{position}": (message.id, position, call["name"])
        for message in messages
        if message.role == Message.Role.ASSISTANT and not message.erased
        # A question's answers are stored as edited arguments, but they are its result.
        for position, call in enumerate(message.calls)
        if call["name"] != "ask_user"
    }
    edited = requests.edited_arguments(scope, hosted.top.session.key, calls)
    return [EditedCall(*calls[call_id], arguments) for call_id, arguments in edited.items()]
