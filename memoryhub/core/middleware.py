import logging
import time
from collections.abc import Callable

from django.http import HttpRequest, HttpResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from memoryhub.core.ids import new_id
from memoryhub.core.logs import request_id
from memoryhub.core.metrics import request_seconds

log = logging.getLogger("memoryhub.requests")

METHODS = {"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"}


def observe(*, route: str, method: str | None, status: int, started: float) -> None:
    """Time a request and log it. By route, since paths and queries can hold secrets or memory."""
    seconds = time.perf_counter() - started
    method = method if method in METHODS else "other"
    request_seconds.labels(route, method, status).observe(seconds)
    fields = {"method": method, "route": route, "status": status, "ms": round(seconds * 1000, 1)}
    log.log(logging.ERROR if status >= 500 else logging.INFO, "request", extra={"fields": fields})


def observed(get_response: Callable[[HttpRequest], HttpResponse]) -> Callable[[HttpRequest], HttpResponse]:
    def middleware(request: HttpRequest) -> HttpResponse:
        request_id.set(new_id())
        started = time.perf_counter()
        response = get_response(request)
        route = request.resolver_match.route if request.resolver_match else "other"
        observe(route=route, method=request.method, status=response.status_code, started=started)
        response["X-Request-ID"] = request_id.get()
        return response

    return middleware


def observed_asgi(route: str) -> Callable[[ASGIApp], ASGIApp]:
    """The same, for an app beside Django."""

    def decorate(app: ASGIApp) -> ASGIApp:
        async def watched(scope: Scope, receive: Receive, send: Send) -> None:
            request_id.set(own_id := new_id())
            started = time.perf_counter()

            async def send_and_observe(message: Message) -> None:
                if message["type"] == "http.response.start":
                    message["headers"] = [*message["headers"], (b"x-request-id", own_id.encode())]
                    observe(route=route, method=scope["method"], status=message["status"], started=started)
                await send(message)

            await app(scope, receive, send_and_observe)

        return watched

    return decorate
