from ninja import Query, Router

from memoryhub.api.common import Paging
from memoryhub.api.middleware import Request
from memoryhub.client import types
from memoryhub.core.paging import Page
from memoryhub.memory.models import Recall
from memoryhub.memory.traces import reading

router = Router()


def _answer(recall: Recall) -> types.Recall:
    return types.Recall.model_validate(vars(recall) | {"facts": [fact._asdict() for fact in recall.given]})


@router.get("/recalls", response=types.Page[types.Recall])
def list_recalls(
    request: Request, paging: Query[Paging], session: str | None = None, fact: str | None = None
) -> Page[types.Recall]:
    """Which facts agents were given, newest first. A recall is listed within seconds. This needs a reviewer."""
    rows = reading.recalls(request.scope, session=session, fact_id=fact)
    page = request.scope.page(rows, order="-id", **dict(paging))
    return Page([_answer(recall) for recall in page.items], page.next)
