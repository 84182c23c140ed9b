"""Agent definitions. `assistant` exists without a row, until an admin changes it."""

from memoryhub.core import limits
from memoryhub.core.errors import Invalid
from memoryhub.harness import registry, sources
from memoryhub.harness.models import Agent

BUILT_IN = "assistant"


def built_in() -> Agent:
    return Agent(
        name=BUILT_IN,
        description="A general assistant.",
        instructions="You are a careful assistant. Use your tools where they help, and answer briefly.",
        providers=list(registry.installed()),
        sources=list(sources.configured()),
        sub_agents=[BUILT_IN],
        version=0,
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
