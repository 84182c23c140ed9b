"""Error pages. They read nothing from the database, which may be what failed."""

from http import HTTPStatus

from django.core.exceptions import DisallowedHost
from django.http import HttpRequest, HttpResponse
from django.template.loader import render_to_string

# Actions word their errors for the API. A page says the same in the words of its forms.
PAGE_WORDING = {
    "valid_to must be later than valid_from.": "“True until” must not be before “True from”.",
    "Set overwrite to replace it.": "Tick “Overwrite a file of that name” to replace it.",
    "since it was read. Read it again.": "just now. Reload the page, and look again.",
    "The cursor is not one that this list gave out.": "This link to a page of the list is broken. Open its first page.",
    "This is not valid UTF-8 JSON": "This is not valid JSON",
    "An owner is required.": "Type an owner’s key.",
}


def failure(request: HttpRequest, status: int, message: str) -> HttpResponse:
    for for_the_api, for_people in PAGE_WORDING.items():
        message = message.replace(for_the_api, for_people)
    if request.headers.get("HX-Request"):
        return HttpResponse(message, status=status, content_type="text/plain; charset=utf-8")
    return HttpResponse(
        render_to_string("error.html", {"title": HTTPStatus(status).phrase, "message": message}),
        status=status,
    )


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    if isinstance(exception, DisallowedHost):
        return failure(
            request,
            400,
            "This host name is not allowed. Set MEMORYHUB_PUBLIC_URL to the address that people use.",
        )
    return failure(request, 400, "The request is malformed or too large.")


def forbidden(request: HttpRequest, exception: Exception) -> HttpResponse:
    return failure(request, 403, "You may not do this.")


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    return failure(request, 404, "There is no such page.")


def crashed(request: HttpRequest) -> HttpResponse:
    return failure(request, 500, "An internal error occurred. The server's log has the traceback.")


def csrf_failure(request: HttpRequest, reason: str = "") -> HttpResponse:
    return failure(request, 403, "This form has expired. Copy what you typed, reload the page and try again.")
