import logging
from collections.abc import Callable
from contextlib import suppress
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from django.contrib.auth.middleware import LoginRequiredMiddleware
from django.db import InterfaceError, OperationalError
from django.http import HttpResponse
from django.shortcuts import render
from django.utils import timezone

from memoryhub.core import limits
from memoryhub.core.errors import HubError, TooLarge, database_trouble
from memoryhub.web.access import Request, View
from memoryhub.web.errors import failure

log = logging.getLogger(__name__)


def error_response(request: Request, error: Exception) -> HttpResponse | None:
    if isinstance(error, OperationalError | InterfaceError):
        log.error("The database failed.", exc_info=error)
        error = database_trouble(error)
    if isinstance(error, HubError):
        return failure(request, error.status, str(error))
    return None


def is_upload_by_stranger(request: Request) -> bool:
    """Such a request is refused, and its body must not be read."""
    size = int(request.META.get("CONTENT_LENGTH") or 0)
    return size > limits.REQUEST_BYTES and request.user.is_anonymous


class SignInRequired(LoginRequiredMiddleware):
    def process_view(self, request: Any, *view: Any) -> Any:
        try:
            for name, value in request.GET.items():
                limits.checked(str(value), f"parameter {name[:40]!r}", limits.FILTER, required=False)
            limits.storable("".join(request.COOKIES.values()), "cookie")
            if is_upload_by_stranger(request):
                raise TooLarge(f"Without signing in, a request is limited to {limits.REQUEST_BYTES:,} bytes.")
            return super().process_view(request, *view)
        except (HubError, OperationalError, InterfaceError) as error:
            return error_response(request, error)

    def handle_no_permission(self, request: Any, view_func: Any) -> Any:
        if request.htmx:
            # A redirect would replace the page, and with it what was typed.
            return failure(
                request, 401, "You have been signed out. Sign in again in another tab, then retry here."
            )
        return super().handle_no_permission(request, view_func)


def _for_scripts(request: Request, redirect: HttpResponse) -> HttpResponse:
    """Turn a redirect into an answer that a script can see. One to the same page brings its messages along."""
    target = redirect["Location"]
    if request.method == "POST" and _address(target) == _address(request.htmx.current_url or ""):
        response = render(request, "parts/toasts.html", {"back": target})
        response["HX-Refresh"] = "true"
    else:
        response = HttpResponse(status=204, headers={"HX-Redirect": target})
    response.cookies = redirect.cookies
    return response


def _address(url: str) -> tuple[str, list[tuple[str, str]]]:
    parts = urlsplit(url)
    return unquote(parts.path), parse_qsl(parts.query)


class PageMiddleware:
    """The reader's time zone, errors as messages, and redirects that scripts can follow."""

    def __init__(self, get_response: Callable[[Request], HttpResponse]) -> None:
        self.get_response = get_response

    def __call__(self, request: Request) -> HttpResponse:
        zone = None
        with suppress(ZoneInfoNotFoundError, ValueError, OSError):
            zone = ZoneInfo(request.COOKIES.get("memoryhub_zone", "UTC"))
        with timezone.override(zone):
            response = self.get_response(request)
            if request.htmx and response.status_code == 302:
                response = _for_scripts(request, response)
        # Pages hold memory, which must not outlive a sign-out or an erasure in the browser's cache.
        response["Cache-Control"] = "no-store"
        return response

    def process_view(
        self, request: Request, view: View, args: tuple[str, ...], arguments: dict[str, str]
    ) -> HttpResponse | None:
        fields = [
            value for data in (request.GET, request.POST) for _, values in data.lists() for value in values
        ]
        try:
            limits.storable("".join([*fields, *map(str, arguments.values())]), "request")
        except HubError as error:
            return self.process_exception(request, error)
        return None

    def process_exception(self, request: Request, error: Exception) -> HttpResponse | None:
        return error_response(request, error)
