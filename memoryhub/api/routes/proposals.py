from collections.abc import Mapping
from typing import Annotated, Literal

from ninja import Query, Router
from pydantic import BaseModel, Field

from memoryhub.api.common import Body, Paging, job_answer
from memoryhub.api.middleware import Request
from memoryhub.client import types
from memoryhub.consolidation import by_rule, deciding, passes, proposing, reading
from memoryhub.consolidation.models import Proposal
from memoryhub.core import limits
from memoryhub.core.paging import Page
from memoryhub.owners import replies

router = Router()


class ConsolidationIn(Body):
    topic_id: str | None = None


Texts = Annotated[list[str], Field(fail_fast=True)]


class AboutATopic(Body):
    @classmethod
    def max_items(cls, name: str, given: Mapping[str, object]) -> int:
        return limits.TOPIC_FACTS


class ProposalIn(AboutATopic):
    topic_id: str
    version: int
    facts: Texts
    summary: str | None = None


class ProposalDecision(AboutATopic):
    accept: Texts
    edits: dict[str, Texts] | None = None
    forget: Texts | None = None
    comment: str | None = None


EVERY_TOPIC = ConsolidationIn()


def _answer(proposal: Proposal) -> types.Proposal:
    derived = {"hunks": list(proposal.hunks.all()), "headline": reading.headline(proposal)}
    return types.Proposal.model_validate(vars(proposal) | derived)


@router.post("/consolidations", response=types.Job)
def consolidate(request: Request, body: ConsolidationIn = EVERY_TOPIC) -> types.Job:
    """Queue a pass. It only proposes; the job's result lists the proposals."""
    return job_answer(passes.request(request.scope, topic_id=body.topic_id))


@router.post("/proposals", response=types.Proposal)
def propose(request: Request, body: ProposalIn) -> BaseModel:
    """Suggest a whole topic's new list of facts. The answer has it aligned into hunks and checked.

    With more than 100 old and new texts, the hunks are flagged `unsure` until a job has checked them.
    """
    scope = request.scope
    made = proposing.from_outside(scope, **dict(body))
    return replies.after_commit(
        lambda: by_rule.apply_rules(scope, made.id),
        lambda: _answer(scope.get(reading.with_hunks(scope.rows(Proposal)), made.id)),
    )


@router.get("/proposals", response=types.Page[types.Proposal])
def list_proposals(
    request: Request,
    paging: Query[Paging],
    status: Literal["open", "applied", "rejected", "replaced"] | None = None,
) -> Page[types.Proposal]:
    rows = reading.proposals(request.scope).exclude(status=Proposal.Status.EMPTY)
    page = request.scope.page(rows.filter(status=status) if status else rows, **dict(paging))
    reading.mark_stale(page.items, request.scope)
    return Page([_answer(proposal) for proposal in page.items], page.next)


@router.get("/proposals/{proposal_id}", response=types.Proposal)
def read_proposal(request: Request, proposal_id: str) -> types.Proposal:
    return _answer(reading.get(request.scope, proposal_id))


@router.post("/proposals/{proposal_id}/decision", response=types.Proposal)
def decide_proposal(request: Request, proposal_id: str, body: ProposalDecision) -> types.Proposal:
    """Apply the accepted hunks as one change, and reject the rest. `forget` names dropped facts to forget for good."""
    return _answer(deciding.decide(request.scope, proposal_id, **body.model_dump(exclude_none=True)))
