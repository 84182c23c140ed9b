"""What a backend needs to show memory to its own users."""

from typing import Literal

from django.conf import settings
from django.http import FileResponse
from django.urls import reverse
from ninja import Router
from pydantic import Field

from memoryhub.api.common import Body
from memoryhub.api.middleware import Request
from memoryhub.client import types
from memoryhub.exchange.downloading import download
from memoryhub.exchange.exporting import Export
from memoryhub.owners import end_users

router = Router()


class LinkIn(Body):
    user: str = Field(description="What history is to call your signed-in user.")
    expires_in: int = Field(end_users.LINK_SECONDS, description="Seconds, at most 3,600.")


@router.post("/end-user-links", response=types.EndUserLink)
def make_end_user_link(request: Request, body: LinkIn) -> types.EndUserLink:
    """A one-time link to "What is remembered about me", for a user who has no account. This needs a reviewer."""
    link, secret = end_users.make_link(request.scope, request.token, name=body.user, seconds=body.expires_in)
    path = reverse("open_end_user_link", args=[secret])
    url = settings.PUBLIC_URL + path if settings.PUBLIC_URL else request.build_absolute_uri(path)
    return types.EndUserLink(url=url, expires_at=link.expires_at)


@router.get("/export")
def export(request: Request, format: Literal["json", "markdown", "maf"] = "json") -> FileResponse:
    """The owner's memory as a file. Only `json` has history, and with it forgotten text. This needs a reviewer."""
    return download(Export(request.scope, format), request.scope.owner.key)
