"""Who may see a page. Every page needs a signed-in person unless it is marked `login_not_required`."""

from collections.abc import Callable, Iterable
from functools import wraps
from typing import TypeVar

from django.contrib.auth.models import User
from django.db.models import Model, QuerySet
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.views.decorators.http import require_http_methods
from django_htmx.middleware import HtmxDetails

from memoryhub.approvals.rules import Installation
from memoryhub.core.errors import Forbidden
from memoryhub.core.paging import Page, paged
from memoryhub.owners import people, staff
from memoryhub.owners.scope import Can, Scope, ScopeBreach

M = TypeVar("M", bound=Model)
ROWS = 20
View = Callable[..., HttpResponseBase]


class Request(HttpRequest):
    user: User
    htmx: HtmxDetails
    scope: Scope
    # The person's role by owner id, which `roles` reads once for each request.
    cached_roles: dict[str, str]
    # What `SubmitOnce` does with the finished response.
    on_response: Callable[[HttpResponse], HttpResponse] | None


def owned(*, get: Can | None = None, post: Can | None = None) -> Callable[[View], View]:
    """Declare the ability that each method of a route with `<owner_id>` needs. The view is passed the scope."""
    needs = {method: ability for method, ability in (("GET", get), ("HEAD", get), ("POST", post)) if ability}

    def decorate(view: View) -> View:
        @require_http_methods(list(needs))
        @wraps(view)
        def scoped(request: Request, owner_id: str, **arguments: str) -> HttpResponseBase:
            request.scope = people.scope_for(request.user, owner_id)
            request.scope.require(needs[request.method or ""])
            return view(request, request.scope, **arguments)

        return scoped

    return decorate


def require_admin(request: Request) -> None:
    if not request.user.is_superuser:
        raise Forbidden("This needs an admin of the whole installation.")


def installation_admin(view: View) -> View:
    @wraps(view)
    def checked(request: Request, **arguments: str) -> HttpResponseBase:
        require_admin(request)
        return view(request, **arguments)

    return checked


def for_every_owner(view: View, methods: Iterable[str]) -> View:
    """An owner's rule page, given the whole installation in place of a scope."""

    @require_http_methods([method.upper() for method in methods])
    def for_installation(request: Request, **arguments: str) -> HttpResponseBase:
        return view(request, Installation.of(request.user), **arguments)

    return for_installation


def roles(request: Request) -> dict[str, str]:
    """The person's role by owner id. An installation admin needs none."""
    if not hasattr(request, "cached_roles"):
        request.cached_roles = dict(request.user.memberships.values_list("owner_id", "role"))
    return request.cached_roles


def may(request: Request, owner_id: str | None, ability: Can) -> bool:
    """A row of no owner is the installation's, which staff do not see."""
    if request.user.is_superuser:
        return True
    if owner_id and staff.role_of(request.user) in ability.value:
        return True
    return roles(request).get(owner_id or "") in ability.value


def visible(request: Request, rows: QuerySet[M], ability: Can = Can.READ) -> QuerySet[M]:
    """Narrow a list that spans owners to those for whom this person has the ability."""
    if request.user.is_superuser:
        return rows
    if staff.role_of(request.user) in ability.value:
        return rows.filter(owner_id__isnull=False)
    return rows.filter(
        owner_id__in=request.user.memberships.filter(role__in=ability.value).values("owner_id")
    )


def page_of(request: Request, rows: QuerySet[M], *, order: str = "-id", limit: int = ROWS) -> Page[M]:
    """The page of rows that `?cursor=` asks for, each checked once more."""
    page = paged(rows, order=order, cursor=request.GET.get("cursor"), limit=limit)
    if not all(may(request, row.owner_id, Can.READ) for row in page.items):
        raise ScopeBreach
    return page
