"""Agent definitions. `assistant` exists without a row, until an admin changes it."""

import re

from django.contrib.auth.models import User
from django.db import IntegrityError

from memoryhub.core import limits
from memoryhub.core.errors import Conflict, Forbidden, Invalid
from memoryhub.core.transactions import writing
from memoryhub.harness import registry, sources
from memoryhub.harness.models import Agent
from memoryhub.owners.people import actor_of
from memoryhub.owners.scope import record

BUILT_IN = "assistant"
NAME = re.compile(r"[a-z0-9][a-z0-9_-]{0,39}")
INSTRUCTIONS_LIMIT = 50_000


def built_in() -> Agent:
    return Agent(
        name=BUILT_IN,
        description="A general assistant.",
        instructions="You are a careful assistant. Use your tools where they help, and answer briefly.",
        providers=list(registry.installed()),
        sources=list(sources.configured()),
        sub_agents=[BUILT_IN],
    )


def every() -> list[Agent]:
    stored = {agent.name: agent for agent in Agent.objects.order_by("name")}
    return list(({BUILT_IN: built_in()} | stored).values())


def find(name: str) -> Agent | None:
    stored = Agent.objects.filter(name=name).first()
    if stored is None and name == BUILT_IN:
        return built_in()
    return stored


def named(name: str) -> Agent:
    if found := find(limits.checked(name, "agent's name", limits.KEY).strip().lower()):
        return found
    raise Invalid(f"No such agent. The agents are {', '.join(agent.name for agent in every())}.")


def valid_name(name: str, what: str) -> str:
    if not NAME.fullmatch(name := name.strip().lower()):
        raise Invalid(f"{what} is up to 40 letters, digits, hyphens and underscores.")
    return name


def _require_admin(user: User) -> None:
    if not user.is_superuser:
        raise Forbidden("Only an admin of the installation can change its agents.")


def save(user: User, agent: Agent, **fields: object) -> Agent:
    _require_admin(user)
    for name, value in fields.items():
        setattr(agent, name, value)
    agent.name = valid_name(agent.name, "An agent's name")
    limits.checked(agent.instructions, "instructions", INSTRUCTIONS_LIMIT, required=False)
    for mode in agent.modes:
        mode["name"] = valid_name(mode["name"], "A mode's name")
        limits.checked(mode["instructions"], "mode's instructions", INSTRUCTIONS_LIMIT, required=False)
    if not agent.modes or len({mode["name"] for mode in agent.modes}) < len(agent.modes):
        raise Invalid("An agent needs at least one mode, and each mode a name of its own.")
    try:
        with writing():
            agent.save()
            record(actor_of(user), "agent.saved", agent=agent.name)
    except IntegrityError:
        raise Conflict("An agent with this name exists already.") from None
    return agent


def delete(user: User, agent: Agent) -> None:
    """The agent's sessions stay readable. Deleting `assistant` brings back the built-in one."""
    _require_admin(user)
    with writing():
        Agent.objects.filter(name=agent.name).delete()
        record(actor_of(user), "agent.deleted", agent=agent.name)
