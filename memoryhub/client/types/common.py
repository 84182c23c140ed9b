"""The base of every answer, and the answers that many calls share."""

from datetime import datetime
from typing import Any, Generic, Literal, TypeVar

from pydantic import BaseModel, ConfigDict

T = TypeVar("T")


class Answer(BaseModel):
    model_config = ConfigDict(from_attributes=True)


class Page(Answer, Generic[T]):
    items: list[T]
    next: str | None = None


class Problem(Answer):
    detail: str


class Owner(Answer):
    key: str


class EndUserLink(Answer):
    url: str
    expires_at: datetime


class Job(Answer):
    id: str
    name: str
    status: Literal["queued", "running", "done", "failed"]
    result: Any
    error: str | None
    waiting_for: str = ""
    input_tokens: int
    output_tokens: int
