"""A session's mode. A restricted one keeps every tool from its agents that could change anything outside it."""

from memoryhub.core.errors import Invalid
from memoryhub.core.transactions import writing
from memoryhub.harness.models import Agent, HostedSession, Mode

SOURCE = "modes"


def of(agent: Agent) -> list[Mode]:
    return agent.modes if SOURCE in agent.providers else []


def named(agent: Agent, name: str) -> Mode:
    for mode in of(agent):
        if mode["name"] == name.strip().lower():
            return mode
    names = ", ".join(mode["name"] for mode in of(agent))
    raise Invalid(f"No such mode. The modes are {names}." if names else "This agent has no modes.")


def switch(hosted: HostedSession, mode: Mode, *, model_knows: bool = False) -> None:
    """Unless the model knows of the switch already, it gets a notice before its next request."""
    hosted.mode = mode["name"]
    changed = ["mode"]
    if model_knows:
        hosted.told = hosted.mode
        changed.append("told")
    with writing():
        hosted.save(update_fields=changed)


def restricts(agent: Agent | None, name: str) -> bool:
    """Tell whether the agent, as it is now, restricts this mode. One that no longer exists is restricted."""
    if agent is None:
        return True
    for mode in of(agent):
        if mode["name"] == name:
            return mode["restricted"]
    return bool(of(agent))
