"""Saving and deleting agents, and what that means for the runs and the agents that use them."""

import re
from dataclasses import dataclass

from django.contrib.auth.models import User
from django.db import IntegrityError
from django.db.models import F, QuerySet

from memoryhub.core import limits
from memoryhub.core.errors import Conflict, Forbidden, Invalid
from memoryhub.core.transactions import writing
from memoryhub.harness import agents, modes, runs
from memoryhub.harness.models import LIVE, Agent, HostedSession, Run
from memoryhub.owners.models import Event
from memoryhub.owners.people import actor_of
from memoryhub.owners.scope import Actor, owner_transaction, record

NAME = re.compile(r"[a-z0-9][a-z0-9_-]{0,39}")
INSTRUCTIONS_LIMIT = 50_000


def _valid_name(name: str, what: str) -> str:
    name = name.strip().lower()
    if not NAME.fullmatch(name):
        raise Invalid(f"{what} is up to 40 letters, digits, hyphens and underscores.")
    return name


def _require_admin(user: User) -> None:
    if not user.is_superuser:
        raise Forbidden("Only an admin of the installation can change its agents.")


def _fill_in(agent: Agent, fields: dict[str, object]) -> None:
    for name, value in fields.items():
        setattr(agent, name, value)
    limits.checked(agent.instructions, "instructions", INSTRUCTIONS_LIMIT, required=False)
    for mode in agent.modes:
        mode["name"] = _valid_name(mode["name"], "A mode's name")
        limits.checked(mode["instructions"], "mode's instructions", INSTRUCTIONS_LIMIT, required=False)
    if not agent.modes or len({mode["name"] for mode in agent.modes}) < len(agent.modes):
        raise Invalid("An agent needs at least one mode, and each mode a name of its own.")


def create(user: User, name: str, **fields: object) -> Agent:
    _require_admin(user)
    agent = Agent(name=_valid_name(name, "An agent's name"))
    _fill_in(agent, fields)
    taken = Conflict(f"There is an agent named {agent.name} already. Choose another name, or edit that one.")
    if agents.find(agent.name):
        raise taken
    try:
        with writing():
            agent.save()
            record(actor_of(user), "agent.saved", agent=agent.name)
    except IntegrityError:
        raise taken from None
    return agent


def _changed_since(name: str) -> Conflict:
    events = Event.objects.filter(kind__in=("agent.saved", "agent.deleted"), detail__agent=name)
    latest = events.order_by("-id").first()
    who = Actor.parse(latest.actor).name if latest else "Someone"
    return Conflict(f"{who} changed this agent after you loaded it, so nothing was saved. Load it again.")


def _lock_at_version(name: str, version: int) -> Agent:
    agent = Agent.objects.select_for_update().filter(name=name).first() or agents.find(name)
    if agent is None or agent.version != version:
        raise _changed_since(name)
    return agent


def edit(user: User, name: str, *, version: int, **fields: object) -> Agent:
    """Sessions and rules know an agent by its name, so that cannot change."""
    _require_admin(user)
    try:
        with writing():
            agent = _lock_at_version(name, version)
            _fill_in(agent, fields)
            agent.version += 1
            agent.save()
            record(actor_of(user), "agent.saved", agent=name)
    except IntegrityError:
        raise _changed_since(name) from None  # Two first edits of the built-in agent raced.
    _apply_modes(agent)
    return agent


def _apply_modes(agent: Agent) -> None:
    """A waiting session's mode may have become restricted, or ceased to be."""
    top_ids = {run.hosted.top.id for run in _live_runs().filter(status=Run.Status.WAITING)}
    for top in HostedSession.objects.filter(pk__in=top_ids, agent=agent.name):
        with owner_transaction(top.owner_id):
            restricted = modes.restricts(agent, top.mode)
            modes.withdraw_outdated_requests(
                top, restricted=restricted, why="The agent's modes were changed."
            )


def _live_runs() -> QuerySet[Run]:
    return Run.objects.filter(closed=False, status__in=LIVE).select_related("hosted__root").defer("input")


@dataclass(frozen=True)
class Dependants:
    """What deleting an agent would affect. Resetting the built-in one affects nothing."""

    live_runs: int = 0
    parents: tuple[str, ...] = ()


def dependants(name: str) -> Dependants:
    if name == agents.BUILT_IN:
        return Dependants()
    parents = [agent.name for agent in agents.every() if name in agent.sub_agents and agent.name != name]
    return Dependants(_live_runs().filter(hosted__agent=name).count(), tuple(parents))


def delete(user: User, name: str, *, version: int, confirmed: Dependants) -> Dependants:
    """Delete an agent, cancel its runs, and take it from the sub-agents of others. Its sessions stay readable.

    Nothing happens if more depends on it than the person has `confirmed`.
    Deleting `assistant` brings back the built-in one, under which its runs go on.
    """
    _require_admin(user)
    with writing():
        _lock_at_version(name, version)
        affected = dependants(name)
        if affected.live_runs > confirmed.live_runs or not set(affected.parents) <= set(confirmed.parents):
            raise Conflict("This agent is now in more use than the page says, so it was kept. Load it again.")
        Agent.objects.filter(name=name).delete()
        record(actor_of(user), "agent.deleted", agent=name)
        for parent in Agent.objects.select_for_update().filter(name__in=affected.parents):
            others = [other for other in parent.sub_agents if other != name]
            Agent.objects.filter(pk=parent.pk).update(sub_agents=others, version=F("version") + 1)
            record(actor_of(user), "agent.saved", agent=parent.name)
    if name == agents.BUILT_IN:
        _apply_modes(agents.built_in())
        return affected
    # Each owner is locked by itself, as everywhere else.
    for run in _live_runs().filter(hosted__agent=name).order_by("id"):
        with owner_transaction(run.owner_id):
            runs.stop(run)
    return affected
