"""Tokens, and the page that connects an agent."""

from django.contrib.auth.decorators import login_not_required
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_http_methods, require_safe

from memoryhub.core.errors import Forbidden, NotFound
from memoryhub.core.paging import paged
from memoryhub.owners import people, revoking, tokens
from memoryhub.owners.models import Token
from memoryhub.owners.scope import Can
from memoryhub.web import forms
from memoryhub.web.access import ROWS, Request
from memoryhub.web.client_archive import archive
from memoryhub.web.presenters.snippets import SNIPPETS
from memoryhub.web.replies import address, done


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
    url = address(request)
    snippets = [
        (each, each.install_line(url), each.text(url=url, token=secret, owner=key)) for each in SNIPPETS
    ]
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


@login_not_required
@require_safe
def client_archive(request: HttpRequest) -> HttpResponse:
    """pip has no session, and the archive holds only memoryhub's own source."""
    return HttpResponse(archive(), content_type="application/gzip")
