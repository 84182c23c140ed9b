from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from memoryhub.owners import people
from memoryhub.web.access import Request
from memoryhub.web.inbox import items
from memoryhub.web.inbox.kinds import KINDS


@require_safe
def inbox(request: Request) -> HttpResponse:
    filters = {name: request.GET.get(name, "") for name in ("kind", "owner", "q")}
    page = items.page(
        request,
        kind=filters["kind"],
        owner=filters["owner"],
        words=filters["q"].strip(),
        cursor=request.GET.get("cursor", ""),
    )
    owners = people.owners_of(request.user)
    context = {
        "page": page,
        "acceptable": sum(item.gist.safe for item in page.items if item.gist and item.can_review),
        "kinds": KINDS,
        "filters": filters,
        "filtered": any(filters.values()),
        "has_owners": owners.exists(),
        "has_samples": request.user.is_superuser
        and owners.filter(key__gte="demo-", key__lt="demp", is_sample=True).exists(),
    }
    return render(request, "inbox/inbox.html", context)


@require_safe
def pulse(request: Request) -> HttpResponse:
    """The count and the banners, which every page polls. Nothing that is being read is swapped."""
    return render(request, "parts/pulse.html")
