from django.http import HttpResponseBase
from django.shortcuts import render
from django.views.decorators.http import require_safe

from memoryhub.exchange.downloading import download
from memoryhub.exchange.exporting import Export
from memoryhub.owners import people
from memoryhub.owners.scope import Can, Scope
from memoryhub.web.access import Request, installation_admin, owned


@owned(get=Can.READ)
def of_owner(request: Request, scope: Scope) -> HttpResponseBase:
    if "format" not in request.GET:
        return render(request, "exchange/export.html")
    return download(Export(scope, request.GET["format"]), scope.owner.key)


@require_safe
@installation_admin
def everything(request: Request) -> HttpResponseBase:
    return download(Export(people.actor_of(request.user), request.GET.get("format", "json")), "everything")
