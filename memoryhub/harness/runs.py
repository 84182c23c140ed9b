"""Starting, ending and reading runs. Whatever changes one holds its owner's lock, so a session has one order."""

from dataclasses import dataclass
from datetime import timedelta

from django.db.models import F, Q, QuerySet
from django.utils import timezone

from memoryhub.approvals import resolving
from memoryhub.approvals.models import Approval
from memoryhub.core import limits
from memoryhub.core.errors import Conflict, Forbidden, Invalid, Throttled
from memoryhub.core.ids import new_id
from memoryhub.core.transactions import writing
from memoryhub.harness import agents, modes
from memoryhub.harness.models import LIVE, Agent, HostedSession, Mode, Run
from memoryhub.jobs.queue import enqueue
from memoryhub.memory import transcripts
from memoryhub.owners.models import Role
from memoryhub.owners.scope import Actor, Can, Scope, owner_transaction

ADVANCE = "harness.advance"
CLOSE = "harness.close"
MAX_QUEUED = 100
# A run that has begun comes before those that have not.
IN_TURN = (F("number").asc(nulls_last=True), "id")
LONGEST_WAIT = timedelta(days=1)


def rows(scope: Scope) -> QuerySet[Run]:
    related = ("hosted__session", "hosted__root__session", "approval", "into__approval")
    return scope.rows(Run).select_related(*related)


def get(scope: Scope, run_id: str) -> Run:
    return scope.get(rows(scope), run_id)


def agent_scope(run: Run) -> Scope:
    """A run has an agent's rights, whoever started it."""
    return Scope(Actor("agent", run.hosted.agent), run.owner, Role.AGENT)


def job_key(run_id: str) -> str:
    return f"run:{run_id}"


def close_key(run_id: str) -> str:
    return f"close:{run_id}"


def head(hosted_id: str) -> Run | None:
    """The run whose turn it is."""
    waiting = Run.objects.filter(hosted_id=hosted_id, closed=False)
    return waiting.order_by(*IN_TURN).first()


def wake(run: Run) -> None:
    enqueue(agent_scope(run), ADVANCE, {"run": run.id}, key=job_key(run.id))


def wake_next(hosted_id: str) -> None:
    if (run := head(hosted_id)) and run.status == Run.Status.QUEUED:
        wake(run)


def wake_current(hosted_id: str) -> None:
    """Make a run that waits for its sub-agents check again. A running one is woken too, as it may be about to park."""
    if (run := head(hosted_id)) and run.live:
        Run.objects.filter(pk=run.pk, status=Run.Status.WAITING, approval=None).update(
            status=Run.Status.QUEUED
        )
        wake(run)


def idle_too_long() -> QuerySet[Run]:
    """Return the open runs whose last message is older than the longest wait for sub-agents."""
    return Run.objects.filter(closed=False, hosted__session__updated_at__lt=timezone.now() - LONGEST_WAIT)


def joining(hosted: HostedSession) -> QuerySet[Run]:
    """Return the runs whose input the run under way has yet to take in."""
    return hosted.runs.filter(closed=False, joins=True, status=Run.Status.QUEUED, number=None)


def host(scope: Scope, key: str, agent: Agent, **fields: object) -> HostedSession:
    """The session with this key, made ready for an agent if it is not yet."""
    session = transcripts.open_session(scope, key)
    defaults: dict[str, object] = {
        "agent": agent.name,
        "mode": next((mode["name"] for mode in modes.of(agent)), ""),
    }
    return scope.rows(HostedSession).get_or_create(
        owner_id=scope.owner.id, session=session, defaults=defaults | fields
    )[0]


def _require_agent(hosted: HostedSession) -> None:
    if agents.find(hosted.agent) is None:
        raise Conflict(f"This session's agent, {hosted.agent}, has been deleted. Start a new session.")


def add(scope: Scope, hosted: HostedSession, text: str, **fields: object) -> Run:
    """Put a run at the end of a session's queue."""
    limits.checked(text, "input", limits.MESSAGE)
    with owner_transaction(scope.owner.id):
        _require_agent(hosted)
        if hosted.runs.filter(closed=False, status__in=LIVE).count() >= MAX_QUEUED:
            raise Throttled(f"This session has {MAX_QUEUED} runs waiting already.")
        run = Run.objects.create(
            owner=scope.owner, hosted=hosted, actor=str(scope.actor), input=text, **fields
        )
        if run.joins:
            wake_current(hosted.id)
        else:
            wake_next(hosted.id)
    return run


def _mode_for(scope: Scope, hosted: HostedSession, name: str) -> Mode:
    if hosted.root_id:
        raise Invalid("A sub-agent follows the mode of the session that started it.")
    mode = modes.named(agents.named(hosted.agent), name)
    if not mode["restricted"] and not scope.can(Can.REVIEW):
        raise Forbidden(f"The mode {mode['name']} needs the role reviewer; yours is {scope.role}.")
    return mode


def start(
    scope: Scope, text: str, *, agent: str | None = None, session: str | None = None, mode: str | None = None
) -> Run:
    """Queue a run. If the session's run is parked, that one takes the input in when it goes on."""
    scope.require(Can.WRITE)
    limits.checked(text, "input", limits.MESSAGE)
    definition = agents.named(agents.BUILT_IN if agent is None else agent)
    with writing():
        scope.lock_owner()
        hosted = host(scope, f"run-{new_id()}" if session is None else session, definition)
        if agent is not None and hosted.agent != definition.name:
            raise Conflict(f"This session belongs to the agent {hosted.agent}.")
        wanted = "" if mode is None else _mode_for(scope, hosted, mode)["name"]
        parked = hosted.runs.filter(status=Run.Status.WAITING, closed=False).exists()
        if parked and wanted:
            # A switch that waited with the input would overrule whatever a person decides in the meantime.
            modes.switch(hosted, modes.named(agents.named(hosted.agent), wanted))
            wanted = ""
        return add(scope, hosted, text, mode=wanted, joins=parked)


def follow_up(scope: Scope, run_id: str, text: str) -> Run:
    """Say more in a run's session. A run under way reads it before its next request to the model."""
    scope.require(Can.WRITE)
    hosted = get(scope, run_id).hosted
    with owner_transaction(scope.owner.id):
        return add(scope, hosted, text, joins=hosted.runs.filter(closed=False, status__in=LIVE).exists())


def set_mode(scope: Scope, run_id: str, name: str) -> None:
    """Switch a run's session at once."""
    scope.require(Can.WRITE)
    hosted = get(scope, run_id).hosted
    with owner_transaction(scope.owner.id):
        modes.switch(hosted, _mode_for(scope, hosted, name))
        scope.record("run.mode", run=run_id, mode=hosted.mode)


def end(run_id: str, status: str, **fields: object) -> bool:
    """End a run, or return False if it had ended already. Call this with the owner's lock held."""
    ending = Run.objects.filter(pk=run_id, status__in=LIVE)
    if not ending.update(status=status, finished_at=timezone.now(), **fields):
        return False
    run = Run.objects.select_related("hosted", "owner").get(pk=run_id)
    if run.approval_id:
        resolving.withdraw(Approval.objects.filter(pk=run.approval_id), message="Its run has ended.")
    enqueue(agent_scope(run), CLOSE, {"run": run.id}, key=close_key(run.id))
    if run.hosted.parent_id:
        wake_current(run.hosted.parent_id)
    return True


def family(hosted: HostedSession) -> list[HostedSession]:
    """The session, and those of its sub-agents at every depth."""
    found = []
    level = [hosted]
    while level:
        found += level
        level = list(HostedSession.objects.filter(parent__in=level).select_related("session"))
    return found


def cancel_all(sessions: list[HostedSession]) -> None:
    for run_id in Run.objects.filter(hosted__in=sessions, status__in=LIVE).values_list("id", flat=True):
        end(run_id, Run.Status.CANCELLED)


def under_way(scope: Scope) -> Q:
    """Match the runs that are live, and those that have ended while their sub-agents go on."""
    sub_agent_runs = scope.rows(Run).filter(closed=False, status__in=LIVE, origin__isnull=False)
    return Q(status__in=LIVE) | Q(pk__in=sub_agent_runs.values("origin_id"))


def live_sub_agent_runs(run: Run) -> QuerySet[Run]:
    """Return what still goes on in the sub-agents of a run's session, except what a later run has started."""
    if run.number is None:
        return Run.objects.none()
    below = Run.objects.filter(hosted__in=family(run.hosted)[1:], closed=False, status__in=LIVE)
    return below.exclude(origin_id__gt=run.top_id).order_by("id")


def _queued_messages(run: Run) -> list[Run]:
    """Return the messages that this run has yet to take in. Left alone, each would start a run of its own."""
    live = run.hosted.runs.filter(closed=False, status__in=LIVE)
    if live.order_by(*IN_TURN).first() != run:
        return []
    return list(joining(run.hosted).exclude(pk=run.pk))


@dataclass(frozen=True)
class Cancelled:
    was_live: bool
    messages: int
    sub_agents: int


def stop(run: Run) -> Cancelled:
    """Cancel a run, its queued messages and its sub-agents. Call this with the owner's lock held."""
    messages = _queued_messages(run)
    sub_agent_runs = list(live_sub_agent_runs(run))
    was_live = end(run.id, Run.Status.CANCELLED)
    for other in (*messages, *sub_agent_runs):
        end(other.id, Run.Status.CANCELLED)
    return Cancelled(was_live, len(messages), len({other.hosted_id for other in sub_agent_runs}))


def cancel(scope: Scope, run_id: str) -> Cancelled:
    """Stop a run, or the sub-agents that have outlasted it. What they have done stays done."""
    scope.require(Can.WRITE)
    with owner_transaction(scope.owner.id):
        run = get(scope, run_id).host
        cancelled = stop(run)
        if not (cancelled.was_live or cancelled.sub_agents):
            raise Conflict("This run has ended already.")
        scope.record("run.cancelled", run=run.id)
    return cancelled


def retry(scope: Scope, run_id: str) -> None:
    """Go on from the step that failed."""
    scope.require(Can.WRITE)
    with owner_transaction(scope.owner.id):
        reopen(get(scope, run_id).host)


def reopen(run: Run) -> None:
    """Queue a failed run again. Call this with the owner's lock held."""
    if run.status != Run.Status.FAILED:
        raise Conflict("Only a failed run can be retried.")
    if run.number is not None and run.hosted.runs.filter(into=None, number__gt=run.number).exists():
        raise Conflict("The session has gone on since. Send the message again instead.")
    _require_agent(run.hosted)
    Run.objects.filter(pk=run.pk).update(
        status=Run.Status.QUEUED, closed=False, error="", reason="", finished_at=None, tries=F("tries") + 1
    )
    wake_next(run.hosted_id)
