import tempfile
from contextlib import ExitStack

from django.conf import settings
from django.http import FileResponse, HttpResponseBase
from django.shortcuts import render
from django.utils import timezone
from django.utils.text import slugify
from django.views.decorators.http import require_safe

from memoryhub.exchange.exporting import SUFFIXES, Export
from memoryhub.owners import people
from memoryhub.owners.scope import Can, Scope
from memoryhub.web.access import Request, installation_admin, owned


@owned(get=Can.READ)
def of_owner(request: Request, scope: Scope) -> HttpResponseBase:
    if "format" not in request.GET:
        return render(request, "exchange/export.html")
    return _download(Export(scope, request.GET["format"]), slugify(scope.owner.key)[:60] or "owner")


@require_safe
@installation_admin
def everything(request: Request) -> HttpResponseBase:
    return _download(Export(people.actor_of(request.user), request.GET.get("format", "json")), "everything")


def _download(export: Export, name: str) -> FileResponse:
    """By way of a nameless file: a slow download must not hold the snapshot, which erasure has to wait for."""
    with ExitStack() as on_failure:
        spool = on_failure.enter_context(tempfile.TemporaryFile(dir=settings.DATA_DIR))
        export.to_stream(spool)
        spool.seek(0)
        on_failure.pop_all()
    filename = f"memoryhub-{name}-{timezone.localdate()}{SUFFIXES[export.format]}"
    return FileResponse(spool, as_attachment=True, filename=filename)
