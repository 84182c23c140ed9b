"""Hosted runs and their files."""

from typing import Literal

from .common import Answer


class Run(Answer):
    id: str
    session: str
    agent: str
    mode: str | None
    status: Literal["queued", "running", "waiting", "done", "failed", "cancelled"]
    output: str | None
    error: str | None
    approval_id: str | None
    """The approval that it waits for. One that waits for its sub-agents has none."""
    joined: str | None
    """The run that took its input in, and whose status and output it shows."""
    steps: int
    input_tokens: int
    output_tokens: int
    cached_tokens: int = 0
    """The input tokens that the model server read from its cache."""
    waiting_for: str | None = None
    """Why the model server is being waited for. The run goes on by itself."""


class File(Answer):
    id: str
    path: str
    description: str
    version: int
    size: int
    deleted: bool


class FileEntry(Answer):
    name: str
    type: Literal["file", "directory"]


class FileContent(Answer):
    version: int
    content: str
