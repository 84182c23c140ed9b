"""Tools, rules and approvals."""

from datetime import datetime
from typing import Any, Literal

from .common import Answer


class Tool(Answer):
    name: str
    description: str
    parameters: dict[str, Any]
    read_only: bool
    destructive: bool


class ToolResult(Answer):
    result: Any


class Condition(Answer):
    argument: str
    op: Literal[
        "equals",
        "one_of",
        "glob",
        "regex",
        "at_most",
        "at_least",
        "path_under",
        "command_prefix",
        "contains_sensitive",
    ]
    value: Any


class Rule(Answer):
    id: str
    action: str
    effect: Literal["allow", "ask", "deny"]
    conditions: list[Condition]
    session: str | None
    agent: str | None
    expires_at: datetime | None
    max_uses: int | None
    status: Literal["active", "disabled", "revoked", "expired", "spent"]
    installation_wide: bool
    version: int
    uses: int
    last_used_at: datetime | None
    needs_review: bool = False
    """An upgrade found lines or spaces that may not be what was meant. Sending `conditions` clears this."""


class Approval(Answer):
    id: str
    decision: Literal["allow", "deny", "pending"]
    rule_id: str | None
    """The rule that decided."""
    decided_by: Literal["rule", "person", "default", "expiry", "withdrawal"] | None
    message: str
    action: str
    arguments: dict[str, Any] | None
    """What to run the action with. An agent is sent them only if they were edited."""
    edited: bool
    session: str
    agent: str
    call_id: str
    created_at: datetime
    expires_at: datetime | None

    @property
    def allowed(self) -> bool:
        return self.decision == "allow"


class Verdict(Answer):
    effect: Literal["allow", "ask", "deny"]
    rule_id: str | None
    doubt: bool
    """An ask or a deny might match but the arguments do not tell, so a person is asked."""
    problem: str | None = None
    """The error that a built-in tool would give before any rule is asked, if there is one."""
