from typing import Annotated, Literal

from ninja import Query, Router
from pydantic import Field, StrictBool

from memoryhub.api.common import Body, Paging, Reason, job_answer
from memoryhub.api.middleware import Request
from memoryhub.client import types
from memoryhub.core import limits
from memoryhub.core.errors import Invalid, NotFound
from memoryhub.core.paging import Page, paged
from memoryhub.erasure import receipts, requests, suspects
from memoryhub.memory import transcripts
from memoryhub.memory.models import Suspect
from memoryhub.owners.scope import Can

router = Router()

Strings = Annotated[list[str], Field(max_length=limits.BATCH)]


class Choices(Body):
    also: Strings = Field(
        [], description="Guesses of the preview, or other facts, messages and topics, that go too."
    )
    words: Strings = Field([], description="Words and phrases that go wherever they stand.")
    spare: Strings = Field([], description="Ids of the preview's facts to leave.")
    whole: Strings = Field([], description="Ids of the preview's trimmed facts that are to go whole.")

    def choice(self) -> requests.Choice:
        return requests.Choice(also=self.also, words=self.words, spare=self.spare, whole=self.whole)


class FactErasure(Reason, Choices):
    again: StrictBool = Field(
        False, description="For a fact that is erased already: search for its wording again."
    )


class SessionErasure(Choices):
    session: str
    with_facts: StrictBool = False


class OwnerErasure(Body):
    confirm: str


class SuspectDecision(Body):
    decision: Literal["erase", "keep"]


NO_CHOICES = FactErasure.model_validate({})


@router.post("/facts/{fact_id}/erase", response=types.Job)
def erase_fact(request: Request, fact_id: str, body: FactErasure = NO_CHOICES) -> types.Job:
    """Forget it now, and queue the removal of what is certain to be it. The job's result is the receipt."""
    reason = body.reason or ""
    return job_answer(
        requests.erase_fact(request.scope, fact_id, reason=reason, choice=body.choice(), again=body.again)
    )


@router.post("/facts/{fact_id}/erase/preview", response=types.Job)
def preview_erasure(request: Request, fact_id: str, body: FactErasure = NO_CHOICES) -> types.Job:
    """The job's result names what erasing would take, and what the models only suspect."""
    return job_answer(requests.preview(request.scope, fact_id=fact_id, choice=body.choice()))


@router.post("/sessions/erase", response=types.Job)
def erase_session(request: Request, body: SessionErasure) -> types.Job:
    """Blank all that a session stored. With `with_facts`, also erase the facts that no other writer gives."""
    request.scope.require(Can.REVIEW)
    session = transcripts.session_named(request.scope, body.session)
    return job_answer(
        requests.erase_session(request.scope, session.id, with_facts=body.with_facts, choice=body.choice())
    )


@router.post("/sessions/erase/preview", response=types.Job)
def preview_session_erasure(request: Request, body: SessionErasure) -> types.Job:
    """As the preview of a fact's erasure."""
    request.scope.require(Can.REVIEW)
    session = transcripts.session_named(request.scope, body.session)
    return job_answer(
        requests.preview(
            request.scope, session_id=session.id, with_facts=body.with_facts, choice=body.choice()
        )
    )


@router.post("/owner/erase", response=types.Job)
def erase_owner(request: Request, body: OwnerErasure) -> types.Job:
    """Delete the owner with all that it has, its tokens too. `confirm` repeats the owner's key."""
    request.scope.require(Can.REVIEW)
    if body.confirm != request.scope.owner.key:
        raise Invalid("confirm must repeat the owner's key.")
    return job_answer(requests.erase_owner(request.scope))


@router.get("/receipts", response=types.Page[types.Receipt])
def list_receipts(request: Request, paging: Query[Paging]) -> Page[types.Receipt]:
    """Newest first. The owner's key still finds them after the owner has been erased."""
    page = paged(receipts.of(request.scope), order="-id", **dict(paging))
    return Page([receipts.describe(receipt) for receipt in page.items], page.next)


@router.get("/receipts/{receipt_id}", response=types.Receipt)
def read_receipt(request: Request, receipt_id: str) -> types.Receipt:
    receipt = receipts.of(request.scope).filter(pk=limits.storable(receipt_id, "id")).first()
    if receipt is None:
        raise NotFound("No such receipt.")
    return receipts.describe(receipt)


@router.get("/suspects", response=types.Page[types.Suspect])
def list_suspects(request: Request, paging: Query[Paging]) -> Page[types.Suspect]:
    """Messages and other texts that may restate an erased fact. They are withheld until they are decided."""
    request.scope.require(Can.READ)
    page = request.scope.page(request.scope.rows(Suspect).filter(erasing=False), **dict(paging))
    found = [
        types.Suspect.model_validate(vars(each.suspect) | {"text": each.text})
        for each in suspects.show(page.items)
    ]
    return Page(found, page.next)


@router.post("/suspects/{suspect_id}/decision", response=types.SuspectDecided)
def decide_suspect(request: Request, suspect_id: str, body: SuspectDecision) -> types.SuspectDecided:
    """Erasing one is a job with a receipt of its own. A text that is kept is served again."""
    if body.decision == "erase":
        return types.SuspectDecided(job=job_answer(suspects.erase(request.scope, suspect_id)))
    suspects.keep(request.scope, suspect_id)
    return types.SuspectDecided(job=None)
