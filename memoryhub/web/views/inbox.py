from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from memoryhub.owners import people
from memoryhub.web.access import Request
from memoryhub.web.inbox import items
from memoryhub.web.inbox.kinds import KINDS
from memoryhub.web.inbox.proposals import ProposalDetails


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
    samples = owners.filter(key__gte="demo-", key__lt="demp", is_sample=True)
    decidable = [item.details for item in page.items if item.can_review]
    context = {
        "page": page,
        "acceptable": sum(details.safe for details in decidable if isinstance(details, ProposalDetails)),
        "kinds": KINDS,
        "filters": filters,
        "filtered": any(filters.values()),
        "has_owners": owners.exists(),
        "has_samples": request.user.is_superuser and samples.exists(),
    }
    return render(request, "inbox/inbox.html", context)


@require_safe
def status(request: Request) -> HttpResponse:
    """The count and the banners, which every page polls. Nothing that is being read is swapped."""
    return render(request, "parts/status.html")
