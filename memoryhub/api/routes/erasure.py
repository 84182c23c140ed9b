from ninja import Router
from pydantic import Field, StrictBool

from memoryhub.api.common import Body, Reason, job_answer
from memoryhub.api.middleware import Request
from memoryhub.client import types
from memoryhub.core import limits
from memoryhub.core.errors import Invalid
from memoryhub.erasure import requests
from memoryhub.memory import transcripts
from memoryhub.owners.scope import Can

router = Router()


class Sparing(Body):
    spare: list[str] = Field([], max_length=limits.BATCH, description="Ids of the preview's facts to leave.")


class FactErasure(Reason, Sparing):
    pass


class SessionPreview(Body):
    session: str
    with_facts: StrictBool = False


class SessionErasure(SessionPreview, Sparing):
    pass


AS_PREVIEWED = FactErasure(spare=[])


class OwnerErasure(Body):
    confirm: str


@router.post("/facts/{fact_id}/erase", response=types.Job)
def erase_fact(request: Request, fact_id: str, body: FactErasure = AS_PREVIEWED) -> types.Job:
    """Forget it now, and queue the removal of its text from every place. The job's result is the receipt."""
    return job_answer(requests.erase_fact(request.scope, fact_id, reason=body.reason or "", spare=body.spare))


@router.post("/facts/{fact_id}/erase/preview", response=types.Job)
def preview_erasure(request: Request, fact_id: str) -> types.Job:
    """The job's result names the facts and messages that erasing would take, with counts by place."""
    return job_answer(requests.preview(request.scope, fact_id=fact_id))


@router.post("/sessions/erase", response=types.Job)
def erase_session(request: Request, body: SessionErasure) -> types.Job:
    """Blank all that a session stored; `with_facts`, also erase the facts that have no other source."""
    request.scope.require(Can.REVIEW)
    session = transcripts.session_named(request.scope, body.session)
    return job_answer(
        requests.erase_session(request.scope, session.id, with_facts=body.with_facts, spare=body.spare)
    )


@router.post("/sessions/erase/preview", response=types.Job)
def preview_session_erasure(request: Request, body: SessionPreview) -> types.Job:
    """As the preview of a fact's erasure."""
    request.scope.require(Can.REVIEW)
    session = transcripts.session_named(request.scope, body.session)
    return job_answer(requests.preview(request.scope, session_id=session.id, with_facts=body.with_facts))


@router.post("/owner/erase", response=types.Job)
def erase_owner(request: Request, body: OwnerErasure) -> types.Job:
    """Delete the owner with all that it has, its tokens too. `confirm` repeats the owner's key."""
    request.scope.require(Can.REVIEW)
    if body.confirm != request.scope.owner.key:
        raise Invalid("confirm must repeat the owner's key.")
    return job_answer(requests.erase_owner(request.scope))
