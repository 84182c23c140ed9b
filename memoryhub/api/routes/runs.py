from typing import Any

from ninja import Query, Router

from memoryhub.api.common import Body, Paging
from memoryhub.api.middleware import Request
from memoryhub.client import types
from memoryhub.harness import runs
from memoryhub.harness.models import Run
from memoryhub.memory import validation
from memoryhub.memory.forgetting.messages import MessageSieve
from memoryhub.memory.forgetting.sieve import Sieve
from memoryhub.memory.models import Message
from memoryhub.owners.scope import Can, Scope

router = Router()


class FollowUp(Body):
    input: str


class NewRun(FollowUp):
    agent: str | None = None
    session: str | None = None
    mode: str | None = None


class NewMode(Body):
    mode: str


def _sifted_output(scope: Scope, run: Run) -> str:
    """An agent's token may hand the answer to another model, so it is sifted like the reply that it copies."""
    if not run.output:
        return ""
    number = max([run.number or 0, *run.current]) + 1
    reply = Message(
        session_id=run.hosted.session_id, number=number, role=Message.Role.ASSISTANT, text=run.output
    )
    sieves = MessageSieve(scope, Sieve.of(scope), [reply], unmasked_from=0)
    return sieves.sieve_for(reply).text(sieves.unlinked_text(reply))


def shown(scope: Scope, run: Run) -> dict[str, Any]:
    host = run.host
    output = host.output if scope.can(Can.READ) else _sifted_output(scope, host)
    mode = run.hosted.top.mode
    if run.number is None and run.mode:
        mode = run.mode
    return vars(host) | {
        "id": run.id,
        "session": run.hosted.session.key,
        "agent": run.hosted.agent,
        "mode": mode or None,
        "status": host.effective_status,
        "output": output if host.status == Run.Status.DONE else None,
        "error": (host.error_with_reason if scope.can(Can.REVIEW) else host.error) or None,
        "waiting_for": host.waiting_for if host.live and host.waiting_for else None,
        "approval_id": host.approval_id if host.blocked else None,
        "joined": run.into_id,
    }


def _reloaded(request: Request, run_id: str) -> dict[str, Any]:
    return shown(request.scope, runs.get(request.scope, run_id))


@router.post("/runs", response=types.Run)
def start_run(request: Request, body: NewRun) -> object:
    """Queue a turn of a hosted agent. If the session's run is waiting, the input joins that run."""
    run = runs.start(request.scope, body.input, agent=body.agent, session=body.session, mode=body.mode)
    return shown(request.scope, run)


@router.get("/runs", response=types.Page[types.Run])
def list_runs(request: Request, paging: Query[Paging], session: str | None = None) -> object:
    """Newest first, those of sub-agents included."""
    rows = runs.rows(request.scope).defer("input")
    if session is not None:
        rows = rows.filter(hosted__session__key=validation.valid_session(session))
    page = request.scope.page(rows, order="-id", **dict(paging))
    return {"items": [shown(request.scope, run) for run in page.items], "next": page.next}


@router.get("/runs/{run_id}", response=types.Run)
def read_run(request: Request, run_id: str) -> object:
    return _reloaded(request, run_id)


@router.post("/runs/{run_id}/messages", response=types.Run)
def follow_up_run(request: Request, run_id: str, body: FollowUp) -> object:
    """Say more in this run's session. It joins a run that is under way, or else starts the next."""
    return shown(request.scope, runs.follow_up(request.scope, run_id, body.input))


@router.post("/runs/{run_id}/cancel", response=types.Run)
def cancel_run(request: Request, run_id: str) -> object:
    """Stop it, its queued messages and its sub-agents. For a run that has ended, stop the sub-agents that go on."""
    runs.cancel(request.scope, run_id)
    return _reloaded(request, run_id)


@router.post("/runs/{run_id}/retry", response=types.Run)
def retry_run(request: Request, run_id: str) -> object:
    """Go on from the step that failed."""
    runs.retry(request.scope, run_id)
    return _reloaded(request, run_id)


@router.post("/runs/{run_id}/mode", response=types.Run)
def switch_mode(request: Request, run_id: str, body: NewMode) -> object:
    """Switch its session's mode now. A mode that is not restricted needs a reviewer."""
    runs.set_mode(request.scope, run_id, body.mode)
    return _reloaded(request, run_id)
