"""Sign-in through an OpenID Connect provider.

The provider says who someone is, and an invitation says whether they get an account. An identity is its issuer
and subject: never a name or an email address, which many providers let people choose.
"""

import logging
from typing import Any

from allauth.account.adapter import get_adapter as account_adapter
from allauth.core.exceptions import ImmediateHttpResponse
from allauth.decorators import rate_limit
from allauth.socialaccount.adapter import DefaultSocialAccountAdapter, get_adapter
from allauth.socialaccount.models import SocialLogin
from django.conf import settings
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.models import User
from django.http import HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.views.decorators.http import require_POST

from memoryhub.core.errors import Conflict, Forbidden, NotFound, Unauthenticated, Unavailable
from memoryhub.core.transactions import writing
from memoryhub.owners import people
from memoryhub.owners.scope import Actor, record
from memoryhub.web.access import Request
from memoryhub.web.replies import done

log = logging.getLogger(__name__)


@login_not_required
@require_POST
@rate_limit(action="login")
def begin(request: Request) -> HttpResponse:
    """Leave for the provider: to sign in, to use an invitation, or to link the account that is signed in."""
    if not settings.OIDC_ISSUER:
        raise NotFound("Single sign-on is not set up.")
    purpose: dict[str, object] = {"invitation": request.POST.get("invitation", "")}
    if request.user.is_authenticated:
        # A link outlives the session, so a borrowed browser must not be enough to make one.
        if not account_adapter().reauthenticate(request.user, request.POST.get("password", "")):
            raise Forbidden("That is not your current password.")
        purpose = {"link": request.user.pk}
    provider = get_adapter().get_provider(request, settings.OIDC_PROVIDER)
    target = request.POST.get("next", "")
    if not account_adapter().is_safe_url(target):
        target = reverse("inbox")
    try:
        away = provider.redirect(request, "login", target, purpose)
    except (OSError, KeyError):
        log.exception("The configuration of MEMORYHUB_OIDC_ISSUER could not be read.")
        raise Unavailable("The identity provider does not answer. Try again in a moment.") from None
    # A redirect would be blocked: the CSP keeps forms on this site, and a provider's hosts cannot be listed.
    response = render(request, "account/leaving.html", {"url": away["Location"]})
    response["Refresh"] = f"0; url={away['Location']}"
    return response


class Adapter(DefaultSocialAccountAdapter):
    def pre_social_login(self, request: Request, sociallogin: SocialLogin) -> None:
        purpose = sociallogin.state["data"]
        if "link" in purpose:
            self._link(request, sociallogin, purpose["link"])
            raise ImmediateHttpResponse(
                done(request, f"You can now sign in with {settings.OIDC_NAME}.", to=reverse("inbox"))
            )
        if purpose["invitation"] and sociallogin.user.is_active:
            self._join(request, sociallogin, purpose["invitation"])
        elif not sociallogin.is_existing:
            record(Actor("person", "unknown"), "sign_in.failed")
            raise Forbidden(
                f"{settings.OIDC_NAME} knows you, but you have no account here. Ask an admin for an invitation; "
                "or, if you have a password, sign in with it and link the two under Change password."
            )

    def _link(self, request: Request, login: SocialLogin, user_id: int) -> None:
        if request.user.pk != user_id:
            raise Unauthenticated("You were signed out meanwhile. Sign in and try again.")
        if login.is_existing and login.user != request.user:
            raise Conflict("That identity belongs to another account here.")
        with writing():
            login.connect(request, request.user)
            record(people.actor_of(request.user), "person.linked", name=request.user.username)

    def _join(self, request: Request, login: SocialLogin, secret: str) -> None:
        user = login.user
        if not login.is_existing:
            user = User(
                username=account_adapter().generate_unique_username([user.username, user.email, "person"])
            )
            user.set_unusable_password()
        with writing():
            login.connect(request, people.accept(secret, user=user))

    def on_authentication_error(self, request: Request, provider: Any, **details: Any) -> None:
        log.warning("A sign-in through the identity provider failed.", exc_info=details.get("exception"))
        raise Unauthenticated(f"Signing in with {settings.OIDC_NAME} was cancelled or failed. Try again.")
