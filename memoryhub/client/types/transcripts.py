"""Sessions and their messages."""

from datetime import datetime
from typing import Any, Literal

from .common import Answer

Role = Literal["system", "user", "assistant", "tool"]


class Message(Answer):
    id: str
    session: str
    number: int
    role: Role
    text: str
    metadata: dict[str, str] = {}
    at: datetime


class StoredMessage(Message):
    # An assistant's tool calls, or the call that a tool's message answers.
    calls: list[dict[str, Any]]
    erased: bool


class Session(Answer):
    key: str
    # The number of its messages.
    length: int
    updated_at: datetime


class Appended(Answer):
    session: str
    ids: list[str | None]
    """For each message that was sent, its id. One that holds only a model's reasoning is not stored, and has none."""
    stored: int = 0
    """How many messages the transcript gained."""
    extraction: Literal["on", "off"] = "on"
    """It is off while no hosted model is set. No fact is then learned from messages."""
