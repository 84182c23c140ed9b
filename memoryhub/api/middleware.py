"""What every API call passes: the token, the body's limits, the Idempotency-Key, and errors as JSON."""

import json
import logging
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any
from urllib.parse import unquote_to_bytes

from django.core.exceptions import RequestDataTooBig, TooManyFieldsSent
from django.db import InterfaceError, OperationalError
from django.http import HttpRequest, HttpResponse
from django.urls import Resolver404, ResolverMatch, resolve
from pydantic_core import to_json

from memoryhub.core import limits
from memoryhub.core.errors import HubError, Invalid, NotFound, TooLarge, database_trouble
from memoryhub.memory.forgetting.sieve import Sieve
from memoryhub.owners import replies, tokens
from memoryhub.owners.models import Token
from memoryhub.owners.scope import Scope

log = logging.getLogger(__name__)

PREFIX = "/api/v1/"
# They describe the API and hold no data.
OPEN_PATHS = (f"{PREFIX}docs", f"{PREFIX}openapi.json")


class Request(HttpRequest):
    token: Token
    scope: Scope
    json: Any


def is_api_call(path: str) -> bool:
    return path.startswith(PREFIX) and path not in OPEN_PATHS


def answer(status: int, body: object) -> HttpResponse:
    content = b"" if status == 204 else to_json(body)
    return HttpResponse(content, status=status, content_type="application/json")


def problem(error: HubError) -> HttpResponse:
    response = answer(error.status, {"detail": str(error)})
    if error.status == 401:
        response["WWW-Authenticate"] = "Bearer"
    elif error.status == 429:
        # A token's calls are counted by the clock's minute.
        response["Retry-After"] = 60 - int(time.time()) % 60
    elif error.status == 503:
        response["Retry-After"] = 1
    return response


def check_query(query: str) -> None:
    """Django would put U+FFFD for bad bytes, and two different owners would become one."""
    try:
        limits.storable(unquote_to_bytes(query.encode("latin-1")).decode(), "query string")
    except UnicodeError:
        raise Invalid("The query string is not valid UTF-8.") from None


class ApiMiddleware:
    """Answers API calls itself. They carry no cookie, so the middleware for pages has nothing to add."""

    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self.get_response = get_response

    def __call__(self, request: Request) -> HttpResponse:
        if not is_api_call(request.path_info):
            return self.get_response(request)
        try:
            response = _authenticated_call(request)
        except HubError as error:
            response = problem(error)
        except (RequestDataTooBig, TooManyFieldsSent):
            response = problem(TooLarge(f"The request is past the limit of {limits.REQUEST_BYTES:,} bytes."))
        except (OperationalError, InterfaceError) as error:
            log.exception("The database failed.")
            response = problem(database_trouble(error))
        except Exception:
            log.exception("An API call crashed.")
            response = problem(
                HubError("An internal error occurred. The log has it under this X-Request-ID.")
            )
        if hasattr(request, "token"):
            tokens.note_answer(request.token, response.status_code)
        response["Cache-Control"] = "no-store"
        response["X-Content-Type-Options"] = "nosniff"
        if not response.streaming:
            response["Content-Length"] = len(response.content)
        return response


def _authenticated_call(request: Request) -> HttpResponse:
    request.token = tokens.authenticate(request.META.get("HTTP_AUTHORIZATION", ""))
    request.resolver_match = match = _route_of(request.path_info)
    check_query(request.META.get("QUERY_STRING", ""))
    names_an_owner = _names_an_owner(request, match)
    if names_an_owner:
        request.scope = tokens.scope_for(request.token, request.GET.getlist("owner"))
    if request.body and request.content_type != "application/octet-stream":
        limits.require_few_values(request.body)
        request.json = limits.parse_json(request.body)
    key = request.META.get("HTTP_IDEMPOTENCY_KEY")
    if key is None or request.method == "GET" or not names_an_owner:
        return _call(request, match)
    return _call_once(request, match, key)


def _names_an_owner(request: Request, match: ResolverMatch) -> bool:
    if match.url_name == "list_tools":
        # Every owner has the same tools, and an adapter asks for them before it knows whom it will serve.
        return bool(request.GET.get("owner"))
    return match.url_name != "list_owners"


def _route_of(path: str) -> ResolverMatch:
    # Django Ninja gives the prefix itself a route, which is not a call.
    if path != PREFIX:
        with suppress(Resolver404):
            return resolve(path)
    raise NotFound(f"No such call. {PREFIX}docs lists them; none ends with a slash.")


def _call(request: Request, match: ResolverMatch) -> HttpResponse:
    response: HttpResponse = match.func(request, *match.args, **match.kwargs)
    if response.status_code == 405:
        response.content = to_json({"detail": f"This call takes {response['Allow']}."})
        response["Content-Type"] = "application/json"
    return response


def _call_once(request: Request, match: ResolverMatch, key: str) -> HttpResponse:
    """Make the call, unless this Idempotency-Key has been used. In that case, repeat the first answer."""

    def act() -> replies.Answer:
        response = _call(request, match)
        return response.status_code, json.loads(response.content or "null")

    def sift(stored: object) -> object:
        return Sieve.of(request.scope).value(stored)

    body = json.dumps(getattr(request, "json", request.body.hex()), sort_keys=True)
    query = sorted(item for item in request.GET.lists() if item[0] != "owner")
    identity = f"{request.method} {request.path_info} {query} {body}"
    status, reply = replies.once(
        request.scope, caller=request.token.id, key=key, request=identity, act=act, sift=sift
    )
    return answer(status, reply)
