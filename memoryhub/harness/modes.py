"""A session's mode. A restricted one keeps every tool from its agents that could change anything outside it."""

from django.db.models import Q

from memoryhub.approvals import resolving
from memoryhub.approvals.matching.rules import PLAN
from memoryhub.approvals.models import Approval
from memoryhub.core.errors import Invalid
from memoryhub.harness.models import Agent, HostedSession, Mode, Run
from memoryhub.owners.scope import owner_transaction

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
    with owner_transaction(hosted.owner_id):
        hosted.save(update_fields=changed)
        why = f"The session was switched to {hosted.mode} mode."
        withdraw_outdated_requests(hosted, restricted=mode["restricted"], why=why)


def withdraw_outdated_requests(top: HostedSession, *, restricted: bool, why: str) -> None:
    """Withdraw what a person's answer could no longer decide.

    A restricted mode refuses a write even if it is allowed. In any other mode, refusing a plan holds nothing back.
    """
    runs = Run.objects.filter(Q(hosted=top) | Q(hosted__root=top), closed=False)
    outdated = Q(approval_needs_unrestricted=True) if restricted else Q(approval__action=PLAN)
    resolving.withdraw(
        Approval.objects.filter(pk__in=runs.filter(outdated).values("approval_id")), message=why
    )


def restricts(agent: Agent | None, name: str) -> bool:
    """Tell whether the agent, as it is now, restricts this mode. One that no longer exists is restricted."""
    if agent is None:
        return True
    for mode in of(agent):
        if mode["name"] == name:
            return mode["restricted"]
    return bool(of(agent))
