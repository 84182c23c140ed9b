from ninja import Query, Router

from memoryhub.api.common import Paging
from memoryhub.api.middleware import Request
from memoryhub.client import types
from memoryhub.core.paging import Page, paged
from memoryhub.owners.models import Owner

router = Router()


@router.get("/owners", response=types.Page[types.Owner])
def list_owners(request: Request, paging: Query[Paging]) -> Page[Owner]:
    """The owners that this token may name."""
    key = request.token.owner_key
    return paged(Owner.objects.all() if key is None else Owner.objects.filter(key=key), **dict(paging))
