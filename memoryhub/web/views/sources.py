"""Changing which message a fact cites."""

from django.http import HttpResponse
from django.shortcuts import render
from django.urls import reverse

from memoryhub.core.errors import Conflict
from memoryhub.memory.citations import linking
from memoryhub.memory.models import Message, Source
from memoryhub.owners.scope import Can, Scope
from memoryhub.web.access import Request, owned
from memoryhub.web.replies import done

MESSAGES = 50


@owned(get=Can.REVIEW, post=Can.REVIEW)
def relink(request: Request, scope: Scope, source_id: str) -> HttpResponse:
    source = scope.get(Source.objects.select_related("fact"), source_id)
    if request.method == "POST":
        if request.POST.get("cited", "") != source.message_id:
            raise Conflict("This link has changed since the page was loaded. Reload it, and look again.")
        linking.relink(scope, source.id, request.POST.get("message") or None)
        return done(request, "Saved.", to=reverse("fact", args=[scope.owner.id, source.fact_id]))
    said = scope.rows(Message).filter(session__key=source.session, role=Message.Role.USER).exclude(text="")
    page = scope.page(said, order="number", cursor=request.GET.get("cursor"), limit=MESSAGES)
    return render(request, "memory/source.html", {"source": source, "page": page})
