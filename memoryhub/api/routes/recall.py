from django.http import HttpResponse
from ninja import Router
from pydantic import Field

from memoryhub.api.common import Body
from memoryhub.api.middleware import Request, answer
from memoryhub.api.parameters import filtered_scope
from memoryhub.client import types
from memoryhub.core.metadata import Metadata
from memoryhub.core.paging import Page, position_of
from memoryhub.memory import contexts, recall
from memoryhub.owners.scope import Scope

router = Router()


class Search(Body):
    q: str
    limit: int = 10
    session: str | None = None
    metadata: Metadata | None = None


class Turn(Body):
    query: str
    budget: int | None = None
    session: str | None = Field(None, description="The conversation that this recall is for.")
    metadata: Metadata | None = Field(None, description="Only facts with these values, also in the index.")


@router.get("/search", response=types.Page[types.Hit])
def search(
    request: Request, q: str, limit: int = 10, session: str | None = None, cursor: str | None = None
) -> Page[dict[str, object]]:
    """The facts that best match, best first. There is one page; raise `limit` for more."""
    if cursor:
        position_of(cursor, "score")  # None is ever given out, so this refuses it.
    return _hits(filtered_scope(request), q, limit, session)


@router.post("/search", response=types.Page[types.Hit])
def search_by_body(request: Request, body: Search) -> Page[dict[str, object]]:
    """The same as `GET /search`, for a query that is too long for a client's or a proxy's addresses."""
    return _hits(request.scope.within(body.metadata), body.q, body.limit, body.session)


def _hits(scope: Scope, query: str, limit: int, session: str | None) -> Page[dict[str, object]]:
    hits = recall.search(scope, query, limit=limit, session=session or "")
    return Page([hit.fact._asdict() | {"score": hit.score} for hit in hits])


@router.post("/context", response=types.Context)
def context(request: Request, body: Turn) -> HttpResponse:
    """A block for a prompt: the relevant facts and an index of topics, in at most `budget` characters (6,000)."""
    budget = contexts.BUDGET if body.budget is None else body.budget
    scope = request.scope.within(body.metadata)
    return answer(200, contexts.build(scope, body.query, budget=budget, session=body.session or ""))
