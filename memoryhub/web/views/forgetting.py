"""Tombstones, and the copies that each one caught."""

from django.http import HttpResponse
from django.shortcuts import render

from memoryhub.erasure.models import Receipt
from memoryhub.memory import queries
from memoryhub.owners.scope import Can, Scope
from memoryhub.web.access import ROWS, Request, owned
from memoryhub.web.presenters.copies import find_copies


@owned(get=Can.READ)
def copies(request: Request, scope: Scope, fact_id: str) -> HttpResponse:
    """What a tombstone withholds. This is loaded after the fact's page, since it asks the models."""
    fact = scope.get(queries.tombstones(scope), fact_id)
    return render(request, "memory/copies.html", {"copies": find_copies(scope, fact)})


@owned(get=Can.READ)
def tombstones(request: Request, scope: Scope) -> HttpResponse:
    rows = queries.tombstones(scope).select_related("topic").defer("vector")
    context = {
        "page": scope.page(rows, order="-id", cursor=request.GET.get("cursor"), limit=ROWS),
        "receipts": scope.rows(Receipt).order_by("-id")[:10],
    }
    return render(request, "memory/tombstones.html", context)
