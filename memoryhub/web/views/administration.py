"""An owner's settings, and the installation's models."""

from urllib.parse import urlsplit

from django.conf import settings
from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_http_methods

from memoryhub import hosted_model, llm
from memoryhub.core.errors import Conflict, Unavailable
from memoryhub.jobs.queue import live_workers
from memoryhub.meaning.loader import DEFAULT_ENTAILMENT, DEFAULT_SIMILARITY
from memoryhub.owners import defaults, policy
from memoryhub.owners.models import Defaults, Owner
from memoryhub.owners.scope import Can, Scope
from memoryhub.web import forms
from memoryhub.web.access import Request, installation_admin, owned
from memoryhub.web.replies import cleaned, done, is_stale


def _policy_version(owner: Owner) -> str:
    return ".".join(str(getattr(owner, name)) for name in forms.Policy.base_fields)


@owned(get=Can.REVIEW, post=Can.REVIEW)
def owner_settings(request: Request, scope: Scope) -> HttpResponse:
    version = _policy_version(scope.owner)
    if request.method != "POST":
        context = {
            "version": version,
            "is_following": defaults.is_following(scope.owner),
            "defaults": Defaults.current(),
            "instructions": defaults.own_instructions(scope),
        }
        return render(request, "admin/owner.html", context)
    if is_stale(request, version):
        raise Conflict(
            "Someone has changed the policy since this page was loaded. Reload it, and look again."
        )
    policy.change(scope, **cleaned(forms.Policy(request.POST)))
    return done(request, "Policy saved.")


@require_http_methods(["GET", "HEAD", "POST"])
@installation_admin
def models(request: Request) -> HttpResponse:
    if request.method == "POST":
        try:
            with hosted_model.watched():
                llm.check(hosted_model.config())
        except llm.ModelError as error:
            raise Unavailable(str(error)) from None
        return done(request, "The model answered, in the form that memoryhub needs.")
    context = {
        "model": settings.LLM,
        # The host alone: the rest of a URL can hold a key.
        "server": urlsplit(settings.LLM_BASE_URL).hostname,
        "similarity": settings.SIMILARITY_MODEL or DEFAULT_SIMILARITY,
        "entailment": settings.ENTAILMENT_MODEL or DEFAULT_ENTAILMENT,
        "workers": live_workers().count(),
    }
    return render(request, "admin/models.html", context)
