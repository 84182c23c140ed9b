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


def _test_connection(request: Request) -> HttpResponse:
    findings = llm.diagnose(hosted_model.config())
    hosted_model.note_outcome(findings[0].error)
    if any(finding.error for finding in findings):
        failures_first = sorted(findings, key=lambda finding: finding.error is None)
        raise Unavailable(" ".join(map(str, failures_first)))
    return done(request, "The model answered, with structured output, a tool call and a prompt of real size.")


@require_http_methods(["GET", "HEAD", "POST"])
@installation_admin
def models(request: Request) -> HttpResponse:
    if request.method == "POST":
        return _test_connection(request)
    context = {
        "model": settings.LLM,
        # The host alone: the rest of a URL can hold a key.
        "server": urlsplit(settings.LLM_BASE_URL).hostname,
        "provider": settings.LLM_PROVIDER,
        # The names alone: a setting can hold a header with a key.
        "setting_names": sorted(settings.LLM_SETTINGS),
        "context_tokens": settings.LLM_CONTEXT_TOKENS,
        "similarity": settings.SIMILARITY_MODEL or DEFAULT_SIMILARITY,
        "entailment": settings.ENTAILMENT_MODEL or DEFAULT_ENTAILMENT,
        "workers": live_workers().count(),
    }
    return render(request, "admin/models.html", context)
