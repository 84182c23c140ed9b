"""The page "What is remembered about me". Its reader may have no account, and knows no word of the glossary."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import wraps
from http import HTTPStatus

from django.conf import settings
from django.contrib.auth.decorators import login_not_required
from django.http import HttpResponse, HttpResponseBase
from django.shortcuts import redirect, render
from django.utils import timezone
from django.views.decorators.http import require_http_methods, require_safe

from memoryhub.core import limits
from memoryhub.core.errors import Conflict, HubError, Invalid, NotFound, TooLarge
from memoryhub.exchange.downloading import download
from memoryhub.exchange.exporting import Export
from memoryhub.memory import own_facts
from memoryhub.memory.models import Status
from memoryhub.memory.write import Outcome
from memoryhub.owners import end_users
from memoryhub.owners.models import Role
from memoryhub.owners.scope import Scope
from memoryhub.web.access import ROWS, Request, View
from memoryhub.web.replies import done

COOKIE = "memoryhub_visit"
# The browser sends the cookie to these pages alone.
COOKIE_PATH = "/me/"

CLOSED = "This page has closed. To see it again, go back to where you opened it."
SAVED = "Saved. The assistant will use your wording from now on."
FORGOTTEN = "Forgotten. The assistant will no longer be told this."
NOT_SAVED = {
    Outcome.DUPLICATE: "That is remembered already. If the old note is wrong, forget it.",
    Outcome.REFUSED: "That was forgotten earlier, so it cannot be saved again here.",
}
WAITING = (
    "Someone has to check your wording first, because it looks like a secret or like something that was forgotten. "
    "Until then the old note stays, unless you forget it."
)
PROBLEMS: dict[type[HubError], str] = {
    Conflict: "That note has changed since you opened this page, so nothing was saved. Please look at it again.",
    NotFound: "That note is no longer remembered, so nothing was saved.",
    TooLarge: f"That is too long. Please use at most {limits.FACT:,} characters.",
    Invalid: "Please type what should be remembered. To remove the note, choose Forget.",
}


@dataclass
class Problem:
    """Why a form did nothing. The page shows what was typed again."""

    message: str
    status: int


def _closed(request: Request, message: str, status: int, *, sign_in: bool = False) -> HttpResponse:
    return render(request, "me/closed.html", {"message": message, "sign_in": sign_in}, status=status)


def for_end_user(view: Callable[[Request, Scope], HttpResponseBase]) -> View:
    """Pass the view the scope of a link's visit, or else that of a signed-in end user."""

    @wraps(view)
    def scoped(request: Request, owner_id: str) -> HttpResponseBase:
        scope = end_users.scope_of_visit(request.COOKIES.get(COOKIE, ""), owner_id)
        if scope is None and request.user.is_authenticated:
            scope = end_users.scope_of_member(request.user, owner_id)
        if scope:
            return view(request, scope)
        if request.user.is_anonymous:
            return _closed(request, CLOSED, HTTPStatus.UNAUTHORIZED, sign_in=True)
        return _closed(request, CLOSED, HTTPStatus.NOT_FOUND)

    return scoped


@login_not_required
@require_http_methods(["GET", "HEAD", "POST"])
def open_link(request: Request, secret: str) -> HttpResponse:
    """Only the button uses the link up, since chat and mail programs fetch links to preview them."""
    try:
        if request.method != "POST":
            return render(request, "me/open.html", {"link": end_users.unused_link(secret)})
        link, visit_secret = end_users.begin_visit(secret)
    except NotFound as error:
        return _closed(request, str(error), error.status)
    response = redirect("me", link.owner_id)
    response.set_cookie(
        COOKIE,
        visit_secret,
        max_age=end_users.VISIT_LIFE,
        path=COOKIE_PATH,
        secure=settings.SESSION_COOKIE_SECURE,
        httponly=True,
        samesite="Lax",
    )
    return response


@login_not_required
@require_http_methods(["GET", "HEAD", "POST"])
@for_end_user
def remembered(request: Request, scope: Scope) -> HttpResponse:
    if request.method != "POST":
        return _page(request, scope)
    if request.POST.get("do") == "close":
        end_users.end_visit(request.COOKIES.get(COOKIE, ""))
        response = _closed(request, CLOSED, HTTPStatus.OK)
        response.delete_cookie(COOKIE, path=COOKIE_PATH)
        return response
    try:
        answer = _act(request, scope)
    except tuple(PROBLEMS) as error:
        message = next(words for kind, words in PROBLEMS.items() if isinstance(error, kind))
        answer = Problem(message, error.status)
    if isinstance(answer, Problem):
        return _page(request, scope, answer)
    return done(request, answer, to=request.get_full_path())


def _act(request: Request, scope: Scope) -> str | Problem:
    form = request.POST
    fact_id, version = form.get("fact", ""), form.get("version", "")
    if form.get("do") == "forget":
        own_facts.forget(scope, fact_id, version=version)
        return FORGOTTEN
    outcome = own_facts.correct(scope, fact_id, version=version, text=form.get("text", "")).outcome
    if outcome in NOT_SAVED:
        return Problem(NOT_SAVED[outcome], HTTPStatus.CONFLICT)
    return WAITING if outcome == Outcome.HELD else SAVED


def _page(request: Request, scope: Scope, problem: Problem | None = None) -> HttpResponse:
    others = []
    if request.user.is_authenticated:
        others = list(end_users.memberships(request.user).exclude(owner=scope.owner)[:ROWS])
    context = {
        "owner_id": scope.owner.id,
        "page": own_facts.page(scope, cursor=request.GET.get("cursor")),
        "waiting": scope.owner.totals.get(Status.HELD, 0),
        "problem": problem,
        "now": timezone.now(),
        "others": others,
        "by_link": bool(end_users.scope_of_visit(request.COOKIES.get(COOKIE, ""), scope.owner.id)),
    }
    return render(request, "me/remembered.html", context, status=problem.status if problem else HTTPStatus.OK)


@login_not_required
@require_safe
@for_end_user
def download_own(request: Request, scope: Scope) -> HttpResponseBase:
    """The markdown export has what agents can recall and the conversations, and nothing that was forgotten."""
    return download(Export(replace(scope, role=Role.VIEWER), "markdown"), "about-me")
