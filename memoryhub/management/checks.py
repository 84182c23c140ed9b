"""Settings that are each valid, but cannot be what was meant. `serve`, `worker` and `check` run these."""

import os
from collections.abc import Iterator
from difflib import get_close_matches
from urllib.parse import urlsplit

from django.conf import settings
from django.core import checks

from memoryhub.core import environment

# The client and the hook read these, and may share a shell with the server.
CLIENT_VARIABLES = {"MEMORYHUB_URL", "MEMORYHUB_TOKEN", "MEMORYHUB_OWNER"}
LOOPBACK = ("127.0.0.1", "localhost", "::1")


def _unknown_variables() -> Iterator[checks.CheckMessage]:
    ours = {name for name in os.environ if name.startswith(environment.PREFIX)}
    for name in sorted(ours - environment.known - CLIENT_VARIABLES):
        hint = "".join(f"Did you mean {near}?" for near in get_close_matches(name, environment.known, 1, 0.8))
        yield checks.Warning(f"{name} is not a setting, and is ignored.", hint or None, id="memoryhub.W001")


def _model() -> Iterator[checks.CheckMessage]:
    if settings.LLM_BASE_URL and not settings.LLM:
        yield checks.Error(
            "MEMORYHUB_LLM_BASE_URL needs MEMORYHUB_LLM, the model's name.", id="memoryhub.E001"
        )
    if settings.LLM and not settings.LLM_BASE_URL and ":" not in settings.LLM:
        yield checks.Error(
            "MEMORYHUB_LLM must name its vendor, as in anthropic:NAME, unless MEMORYHUB_LLM_BASE_URL is set.",
            id="memoryhub.E002",
        )
    if settings.LLM_API_KEY and not settings.LLM_BASE_URL:
        yield checks.Warning(
            "MEMORYHUB_LLM_API_KEY is ignored without MEMORYHUB_LLM_BASE_URL.",
            "A vendor's key goes in its own variable, such as ANTHROPIC_API_KEY.",
            id="memoryhub.W002",
        )


def _addresses() -> Iterator[checks.CheckMessage]:
    public, issuer = urlsplit(settings.PUBLIC_URL), urlsplit(settings.OIDC_ISSUER)
    if public.path or public.query or public.fragment or public.username:
        yield checks.Error(
            "MEMORYHUB_PUBLIC_URL must be a scheme, a host and perhaps a port, with no path.",
            id="memoryhub.E003",
        )
    if public.scheme == "http" and public.hostname not in LOOPBACK:
        yield checks.Warning(
            "MEMORYHUB_PUBLIC_URL is http, so passwords and tokens cross the network in the clear.",
            id="memoryhub.W003",
        )
    # TLS is all that vouches for the provider's answers.
    if issuer.scheme == "http" and issuer.hostname not in LOOPBACK:
        yield checks.Error("MEMORYHUB_OIDC_ISSUER must be https.", id="memoryhub.E004")
    oidc = (issuer.scheme, settings.OIDC_CLIENT_ID, settings.OIDC_CLIENT_SECRET)
    if any(oidc) and not all(oidc):
        yield checks.Error(
            "Set all of MEMORYHUB_OIDC_ISSUER, MEMORYHUB_OIDC_CLIENT_ID and MEMORYHUB_OIDC_CLIENT_SECRET, or none.",
            id="memoryhub.E005",
        )


def settings_agree(**_: object) -> list[checks.CheckMessage]:
    return [*_unknown_variables(), *_model(), *_addresses()]
