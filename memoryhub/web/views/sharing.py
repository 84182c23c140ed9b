"""Who reads an owner's facts, and whose facts it reads."""

from django.http import HttpResponse
from django.shortcuts import render

from memoryhub.core.errors import Forbidden
from memoryhub.owners import sharing
from memoryhub.owners.models import Owner
from memoryhub.owners.scope import Can, Scope, valid_key
from memoryhub.web import forms
from memoryhub.web.access import Request, may, owned, page_of
from memoryhub.web.replies import done


@owned(get=Can.ADMINISTER, post=Can.ADMINISTER)
def shares(request: Request, scope: Scope) -> HttpResponse:
    if request.method != "POST":
        context = {
            "page": page_of(request, sharing.readers(scope)),
            "sources": [source.owner for source in sharing.readable(scope)],
        }
        return render(request, "admin/sharing.html", context)
    typed = request.POST.get("reader", "")
    if request.POST.get("do") == "stop":
        sharing.end(scope, typed)
        return done(request, f"{typed} no longer reads this memory.")
    key = valid_key(forms.owner_key(typed))
    # Shared facts go into the reader's prompts, so its admin must agree too.
    reader_id = Owner.objects.filter(key=key).values_list("id", flat=True).first()
    if not may(request, reader_id, Can.ADMINISTER):
        raise Forbidden("You can share this memory only with an owner that you are an admin of too.")
    sharing.share(scope, key)
    if reader_id is None:
        return done(request, f"Shared with {key}, which has no memory of its own yet.")
    return done(request, f"Shared with {key}.")
