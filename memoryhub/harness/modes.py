"""A session's mode. A restricted one keeps every tool from its agents that could change anything outside it."""

from typing import Any

from memoryhub.core.errors import Invalid
from memoryhub.core.transactions import writing
from memoryhub.harness.models import Agent, HostedSession

SOURCE = "modes"


def of(agent: Agent) -> list[dict[str, Any]]:
    return agent.modes if SOURCE in agent.providers else []


def named(agent: Agent, name: str) -> dict[str, Any]:
    for mode in of(agent):
        if mode["name"] == name.strip().lower():
            return mode
    names = ", ".join(mode["name"] for mode in of(agent))
    raise Invalid(f"No such mode. The modes are {names}." if names else "This agent has no modes.")


def switch(hosted: HostedSession, mode: dict[str, Any], *, told: bool = False) -> None:
    """Unless the model is `told` by other means, it gets a notice before its next request."""
    hosted.mode = mode["name"]
    hosted.told = hosted.mode if told else hosted.told
    with writing():
        hosted.save(update_fields=["mode", "told"] if told else ["mode"])


def restricts(agent: Agent | None, name: str) -> bool:
    """By the agent as it is now. A mode or an agent that no longer exists does."""
    if agent is None:
        return True
    return next((mode["restricted"] for mode in of(agent) if mode["name"] == name), bool(of(agent)))
