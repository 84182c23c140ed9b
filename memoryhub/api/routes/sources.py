from ninja import Router

from memoryhub.api.common import Body
from memoryhub.api.middleware import Request
from memoryhub.client import types
from memoryhub.memory.citations import linking
from memoryhub.memory.models import Source

router = Router()


class SourcePatch(Body):
    message_id: str | None


@router.patch("/sources/{source_id}", response=types.Source)
def relink_source(request: Request, source_id: str, body: SourcePatch) -> Source:
    """Say which message of its session a fact came from, or with null that none did. This needs a reviewer."""
    return linking.relink(request.scope, source_id, body.message_id)
