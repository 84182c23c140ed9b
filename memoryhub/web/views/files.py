from django import forms
from django.db.models.functions import Left
from django.http import HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.utils.http import content_disposition_header

from memoryhub.core.errors import TooLarge
from memoryhub.harness.files import paths, store, text
from memoryhub.harness.files.store import Folder
from memoryhub.harness.models import File
from memoryhub.owners.scope import Can, Scope
from memoryhub.web.access import ROWS, Request, owned
from memoryhub.web.replies import changed_since, cleaned, done
from memoryhub.web.searching import contains_all

PREVIEW = 50_000


class UploadForm(forms.Form):
    file = forms.FileField(allow_empty_file=True)
    folder = forms.CharField(required=False)
    encoding = forms.CharField(required=False)
    overwrite = forms.BooleanField(required=False)


class VersionForm(forms.Form):
    version = forms.IntegerField(required=False, min_value=1, max_value=2**31 - 1)


def _url(file: File) -> str:
    return reverse("file", args=[file.owner_id, file.id])


@owned(get=Can.READ, post=Can.REVIEW)
def listing(request: Request, scope: Scope) -> HttpResponse:
    folder = Folder(scope)
    if request.method == "POST":
        given = cleaned(UploadForm(request.POST, request.FILES))
        if given["file"].size > store.MAX_LENGTH:
            raise TooLarge(f"The file has {given['file'].size:,} bytes; the limit is {store.MAX_LENGTH:,}.")
        path = paths.prefix(given["folder"]) + given["file"].name
        file = folder.upload(
            path, given["file"].read(), overwrite=given["overwrite"], encoding=given["encoding"]
        )
        return done(request, "Uploaded. This is how agents will read it.", to=_url(file))
    words, deleted = request.GET.get("q", "").strip(), bool(request.GET.get("deleted"))
    rows = folder.rows().filter(current=None) if deleted else folder.files()
    if words:
        rows = rows.filter(contains_all("path", words))
    page = scope.page(rows, order="path", cursor=request.GET.get("cursor"), limit=ROWS)
    context = {"page": page, "words": words, "deleted": deleted, "encodings": text.ENCODINGS}
    return render(request, "files/list.html", context)


@owned(get=Can.READ, post=Can.REVIEW)
def detail(request: Request, scope: Scope, file_id: str) -> HttpResponse:
    file = scope.get(File.objects.select_related("session"), file_id)
    if request.method == "POST":
        if request.POST.get("latest", str(file.version)) != str(file.version):
            raise changed_since("The file", None)
        if "delete" in request.POST:
            Folder(scope, file.session).delete(file.path)
            return done(request, "Deleted. Its versions are kept.", to=_url(file))
        store.restore(scope, file.id, cleaned(VersionForm(request.POST))["version"])
        return done(request, "Restored, as a new version.", to=_url(file))
    versions, number = file.versions.defer("content"), cleaned(VersionForm(request.GET))["version"]
    shown = versions.filter(deleted=False).annotate(start=Left("content", PREVIEW)).order_by("-number")
    context = {
        "file": file,
        "shown": (shown.filter(number=number) if number else shown).first(),
        "page": scope.page(versions, order="-number", cursor=request.GET.get("cursor"), limit=ROWS),
    }
    return render(request, "files/file.html", context)


@owned(get=Can.READ)
def download(request: Request, scope: Scope, file_id: str) -> HttpResponse:
    version = store.version_of(scope, file_id, cleaned(VersionForm(request.GET))["version"])
    # Never as its own type: an agent may have written a page with a script in it.
    response = HttpResponse(version.content.encode(version.encoding), "application/octet-stream")
    response["Content-Disposition"] = (
        content_disposition_header(True, version.file.path.rpartition("/")[2]) or ""
    )
    return response
