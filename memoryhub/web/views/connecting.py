"""Tokens, and the page that connects an agent."""

import json

from django.db.models import QuerySet
from django.http import HttpResponse
from django.shortcuts import render
from django.template.loader import render_to_string
from django.views.decorators.http import require_http_methods

from memoryhub.core.errors import Forbidden, NotFound
from memoryhub.core.paging import paged
from memoryhub.owners import people, revoking, tokens
from memoryhub.owners.models import Token
from memoryhub.owners.scope import Can
from memoryhub.web import forms
from memoryhub.web.access import ROWS, Request
from memoryhub.web.replies import address, done

SNIPPETS = {
    "claude-code": "Claude Code",
    "mcp": "Other MCP clients",
    "maf": "Microsoft Agent Framework",
    "pydantic-ai": "pydantic-ai",
    "python": "Python",
    "curl": "curl",
}


def snippet(name: str, *, url: str, token: str, owner: str | None) -> str:
    """A token for every owner has to name one in each call."""
    context = {
        "url": url,
        "token": token,
        "owner": json.dumps(owner or "alice", ensure_ascii=False),
        "query": "" if owner else "?owner=alice",
    }
    return render_to_string(f"connect/{name}.txt", context).strip()


def _manageable_tokens(request: Request) -> QuerySet[Token]:
    if request.user.is_superuser:
        return Token.objects.all()
    return Token.objects.filter(owner_key__in=people.owners_of(request.user, Can.ADMINISTER).values("key"))


@require_http_methods(["GET", "HEAD", "POST"])
def connect(request: Request) -> HttpResponse:
    owners = people.owners_of(request.user, Can.ADMINISTER)
    if request.method != "POST":
        working = _manageable_tokens(request).filter(revoked_at=None)
        page = paged(working, order="-id", cursor=request.GET.get("cursor"), limit=ROWS)
        keys = owners.order_by("key").values_list("key", flat=True)[:ROWS]
        context = {"page": page, "keys": keys, "orphaned": revoking.orphaned(page.items)}
        return render(request, "connect/connect.html", context)
    form = request.POST
    key = None if "every_owner" in form else forms.owner_key(form.get("owner", ""))
    if not request.user.is_superuser and not owners.filter(key=key).exists():
        raise Forbidden("You can make tokens only for owners that you are an admin of.")
    token, secret = tokens.create(
        actor=people.actor_of(request.user),
        name=form.get("name", ""),
        role=form.get("role", ""),
        owner_key=key,
    )
    snippets = {
        label: snippet(name, url=address(request), token=secret, owner=key)
        for name, label in SNIPPETS.items()
    }
    return render(request, "connect/created.html", {"token": token, "secret": secret, "snippets": snippets})


@require_http_methods(["GET", "HEAD", "POST"])
def token(request: Request, token_id: str) -> HttpResponse:
    """Say how the token's first calls fared. A POST revokes the token."""
    found = _manageable_tokens(request).filter(pk=token_id).first()
    if found is None:
        raise NotFound("No such token.")
    if request.method != "POST":
        return render(request, "connect/first_call.html", {"token": found})
    if found.revoked_at:
        return done(request, "This token had been revoked already.")
    tokens.revoke(found, actor=people.actor_of(request.user))
    return done(request, "Token revoked.")
