"""How a view reads a form and answers it."""

from typing import Any

from django import forms
from django.conf import settings
from django.contrib import messages
from django.http import HttpResponse, HttpResponseRedirect
from django.urls import reverse
from django.utils.http import url_has_allowed_host_and_scheme

from memoryhub.core.errors import Conflict, Invalid
from memoryhub.memory.models import Change
from memoryhub.web.access import Request
from memoryhub.web.presenters.changes import describe

NOTHING_CHANGED = "Nothing was changed, since it is so already."


def cleaned(form: forms.BaseForm) -> dict[str, Any]:
    """A bound form's values. Its errors become a message, and the page keeps what was typed."""
    if form.is_valid():
        return form.cleaned_data
    problems = []
    for name, errors in form.errors.items():
        if name in form.fields:
            problems.append(f"{form[name].label}:")
        problems.extend(map(str, errors))
    raise Invalid(" ".join(problems))


def is_stale(request: Request, version: object) -> bool:
    """Whether the form was made for another version of its item than this one."""
    return request.POST.get("version", str(version)) != str(version)


def changed_since(what: str, change: Change | None) -> Conflict:
    """The error for a stale form. It says who got there first, if that is known."""
    who = f": {describe(change)}" if change else ""
    return Conflict(
        f"{what} has changed since this page was loaded{who}. Nothing was saved. Reload, and look again."
    )


def done(request: Request, message: str, *, to: str = "", undo: Change | str | None = None) -> HttpResponse:
    """Say what happened, and go to `to` or back. The message travels in a cookie, so it holds no memory text."""
    if isinstance(undo, Change):
        undo = reverse("undo", args=[undo.owner_id, undo.id])
    if message:
        messages.success(request, message, extra_tags=undo or "")
    return HttpResponseRedirect(to or _previous_page(request))


def _previous_page(request: Request) -> str:
    back = request.POST.get("back", "")
    if back.startswith("/") and url_has_allowed_host_and_scheme(back, None):
        return back
    return reverse("inbox")


def address(request: Request) -> str:
    """Where others reach this installation."""
    return settings.PUBLIC_URL or request.build_absolute_uri("/").rstrip("/")
