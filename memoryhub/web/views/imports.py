from collections.abc import Iterable
from typing import Any

from django import forms
from django.core.files.uploadedfile import UploadedFile
from django.db.models import QuerySet
from django.http import HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.views.decorators.http import require_http_methods, require_POST, require_safe
from django_htmx.http import HttpResponseClientRedirect

from memoryhub.core import ids, limits
from memoryhub.core.errors import Invalid
from memoryhub.core.paging import paged
from memoryhub.exchange import uploads
from memoryhub.exchange.formats import labels
from memoryhub.exchange.items import Skipped
from memoryhub.exchange.models import Import, OwnerImport
from memoryhub.memory.models import Fact
from memoryhub.memory.undoing import writers
from memoryhub.owners import people
from memoryhub.owners.scope import Can
from memoryhub.web.access import Request, visible
from memoryhub.web.replies import cleaned, done

Status = Import.Status
BUSY = (Status.READING, Status.RUNNING, Status.UNDOING)
OWNERS_SHOWN, SKIPPED_SHOWN = 100, 200
KEPT_SHOWN = 50


class UploadForm(forms.Form):
    file = forms.FileField(required=False)
    text = forms.CharField(required=False, strip=False)
    owner = forms.CharField(required=False)
    format = forms.CharField(required=False)


def _keys(request: Request) -> list[str]:
    """Suggestions for the owner field."""
    return list(
        people.owners_of(request.user, Can.REVIEW).order_by("key").values_list("key", flat=True)[:200]
    )


def _to(request: Request, record: Import) -> HttpResponse:
    return done(request, "", to=reverse("import_report", args=[record.id]))


def _chosen_source(file: UploadedFile | None, text: str) -> tuple[str, Iterable[bytes]]:
    if file and text.strip():
        raise Invalid("Give a file or pasted text, not both.")
    if file:
        return str(file.name), file.chunks()
    if not text.strip():
        raise Invalid("Choose a file, or paste some text.")
    # Each paste has a name of its own, or it would count as a new version of the last one.
    return f"pasted-{ids.new_id()[-6:]}.txt", [text.encode()]


@require_http_methods(["GET", "HEAD", "POST"])
def start(request: Request) -> HttpResponse:
    if request.method == "POST":
        given = cleaned(UploadForm(request.POST, request.FILES))
        name, chunks = _chosen_source(given.pop("file"), given.pop("text"))
        return _to(request, uploads.receive(request.user, name=name, chunks=chunks, **given))
    earlier = uploads.visible(request.user).defer("skipped")
    context = {
        "may_upload": uploads.may_upload(request.user),
        "formats": labels(),
        "keys": _keys(request),
        "limit": limits.UPLOAD_BYTES,
        "page": paged(earlier, order="-id", cursor=request.GET.get("cursor"), limit=20),
    }
    return render(request, "exchange/start.html", context)


@require_safe
def show(request: Request, import_id: str) -> HttpResponse:
    record = uploads.get(request.user, import_id)
    if request.htmx and "was" in request.GET:
        if request.GET["was"] != record.status:
            return HttpResponseClientRedirect(request.path)
        return render(request, "exchange/import.html#progress", {"record": record})
    context: dict[str, Any] = {"record": record, "busy": record.status in BUSY}
    formats = record.formats
    skipped = [Skipped(*line) for line in record.skipped]
    if record.status == Status.ASKING:
        context["keys"] = _keys(request)
    elif record.status == Status.PREVIEWED:
        preview = uploads.preview(record)
        formats, skipped = preview.formats, preview.skipped
        context |= _first("owners", preview.owners)
        context |= {"shared": preview.shared, "restore": formats == ["json"], "facts": preview.new_facts}
    elif not context["busy"]:
        owner_imports: QuerySet[OwnerImport] = visible(
            request, record.owner_imports.select_related("owner").order_by("owner__key")
        )
        for lines in owner_imports.values_list("skipped", flat=True):
            skipped += [Skipped(*line) for line in lines]
        context |= _first("owner_imports", list(owner_imports.defer("skipped")))
        context["kept"] = _kept(request, context["owner_imports"])
        context["undoable"] = not record.is_restore and any(
            owner_import.undone_at is None for owner_import in context["owner_imports"]
        )
    if "skipped" in request.GET:
        lines = "".join(f"{item}\n" for item in skipped)
        return HttpResponse(lines, content_type="text/plain; charset=utf-8")
    context |= _first("skipped", skipped, SKIPPED_SHOWN) | {"formats": [labels()[name] for name in formats]}
    return render(request, "exchange/import.html", context)


def _kept(request: Request, owner_imports: list[OwnerImport]) -> list[tuple[Fact, str]]:
    """The first facts that stayed when the import was undone, each with the reason."""
    facts: list[Fact] = []
    for owner_import in owner_imports:
        if owner_import.kept and len(facts) < KEPT_SHOWN:
            scope = people.scope_for(request.user, owner_import.owner_id)
            sources = writers.sources_of_import(scope, owner_import.batch_id)
            facts += scope.checked(writers.left_by(sources)[: KEPT_SHOWN - len(facts)])
    return writers.reasons(facts)


def _first(name: str, items: list[Any], most: int = OWNERS_SHOWN) -> dict[str, Any]:
    return {name: items[:most], f"more_{name}": len(items[most:])}


@require_POST
def choose_owner(request: Request, import_id: str) -> HttpResponse:
    record = uploads.get(request.user, import_id)
    uploads.choose_owner(request.user, record, request.POST.get("owner", "").strip())
    return _to(request, record)


@require_POST
def confirm(request: Request, import_id: str) -> HttpResponse:
    uploads.confirm(record := uploads.get(request.user, import_id))
    return _to(request, record)


@require_POST
def discard(request: Request, import_id: str) -> HttpResponse:
    uploads.discard(uploads.get(request.user, import_id))
    return done(request, "The upload has been deleted.", to=reverse("import"))


@require_POST
def undo(request: Request, import_id: str) -> HttpResponse:
    uploads.ask_to_undo(request.user, record := uploads.get(request.user, import_id))
    return _to(request, record)
