"""The installation's defaults, and what one owner sets beside them."""

from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_http_methods

from memoryhub.core.text import counted
from memoryhub.owners import defaults, people
from memoryhub.owners.models import Defaults
from memoryhub.owners.scope import Can, Scope
from memoryhub.web import forms
from memoryhub.web.access import Request, installation_admin, owned
from memoryhub.web.replies import cleaned, done


def _version(request: Request) -> int | None:
    version: int | None = cleaned(forms.Version(request.POST))["version"]
    return version


@require_http_methods(["GET", "HEAD", "POST"])
@installation_admin
def of_installation(request: Request) -> HttpResponse:
    current = Defaults.current()
    if request.method != "POST":
        return render(request, "admin/defaults.html", {"defaults": current})
    given = cleaned(forms.Policy(request.POST))
    followers = defaults.change(
        {name: given[name] for name in current.policy},
        request.POST.get("instructions", ""),
        actor=people.actor_of(request.user),
        version=_version(request),
    )
    return done(request, f"Defaults saved. They apply to {counted(followers, 'owner')}, and to new ones.")


@owned(post=Can.REVIEW)
def follow(request: Request, scope: Scope) -> HttpResponse:
    defaults.follow(scope)
    return done(request, "This owner follows the installation's defaults again.")


@owned(post=Can.ADMINISTER)
def instruct(request: Request, scope: Scope) -> HttpResponse:
    defaults.set_instructions(scope, request.POST.get("instructions", ""), version=_version(request))
    return done(request, "Instructions saved. They apply to messages that are read from now on.")
