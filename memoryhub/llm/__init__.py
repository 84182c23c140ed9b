"""Hosted models: one synchronous call for a structured answer, and one for a step of an agent."""

from memoryhub.llm.calls import Answer, ask, check, context_tokens, request
from memoryhub.llm.config import Config
from memoryhub.llm.diagnosis import diagnose
from memoryhub.llm.errors import Cause, ModelError, Usage

__all__ = [
    "Answer",
    "Cause",
    "Config",
    "ModelError",
    "Usage",
    "ask",
    "check",
    "context_tokens",
    "diagnose",
    "request",
]
