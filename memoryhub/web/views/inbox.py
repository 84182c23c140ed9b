from functools import partial

from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.http import require_safe

from memoryhub.approvals.rules import Installation
from memoryhub.consolidation import passes
from memoryhub.core.paging import Page
from memoryhub.exchange.samples import wrong_answer
from memoryhub.jobs.models import Job
from memoryhub.memory.models import Fact
from memoryhub.owners import end_users, people
from memoryhub.web.access import Request, visible
from memoryhub.web.inbox import flow, groups, items, updates
from memoryhub.web.inbox.displays import DISPLAYS
from memoryhub.web.inbox.proposals import ProposalDetails
from memoryhub.web.rules import habits


def _page(request: Request, until: str = "") -> Page[items.Item]:
    asked = request.GET
    return items.page(
        request,
        kind=asked.get("kind", ""),
        owner=asked.get("owner", ""),
        words=asked.get("q", "").strip(),
        cursor=asked.get("cursor", ""),
        until=until,
    )


def _is_consolidating(request: Request) -> bool:
    under_way = Job.objects.filter(name=passes.NAME, status__in=[Job.Status.QUEUED, Job.Status.RUNNING])
    return visible(request, under_way).exists()


@require_safe
def inbox(request: Request) -> HttpResponse:
    if member := end_users.landing(request.user):
        return redirect("me", member.owner_id)
    filters = {name: request.GET.get(name, "") for name in ("kind", "owner", "q")}
    page = _page(request)
    if request.GET.get("cursor") and not page.items:
        # This page has been worked through, but items may wait on the earlier ones.
        return redirect(reverse("inbox", query={name: value for name, value in filters.items() if value}))
    items.add_details(page.items)
    owners = people.owners_of(request.user)
    samples = owners.filter(key__gte="demo-", key__lt="demp", is_sample=True)
    decidable = [item.details for item in page.items if item.can_review]
    context = {
        "page": page,
        "acceptable": sum(details.safe for details in decidable if isinstance(details, ProposalDetails)),
        "groups": groups.repeated_among(
            [item.row for item in page.items if item.can_review and isinstance(item.row, Fact)]
        ),
        "displays": DISPLAYS,
        "filters": filters,
        "filtered": any(filters.values()),
        "has_owners": owners.exists(),
        "is_consolidating": not page.items and _is_consolidating(request),
        "has_samples": request.user.is_superuser and samples.exists(),
        "wrong_answer": wrong_answer,
    }
    return render(request, "inbox/inbox.html", context)


@require_safe
def inbox_updates(request: Request) -> HttpResponse:
    """`until` is the cursor of the next page, if there was one. Items of later pages are no arrivals."""
    return updates.respond(request, _page(request, request.GET.get("until", "")).items)


@require_safe
def status(request: Request) -> HttpResponse:
    """The count and the banners, which every page polls. Nothing that is being read is swapped."""
    return render(request, "parts/status.html")


@require_safe
def what_came_in(request: Request) -> HttpResponse:
    streams = flow.streams(partial(visible, request))
    context = {
        "streams": streams,
        "days": flow.DAYS,
        "longest": max(len(stream.arrivals) for stream in streams),
        "habits": request.user.is_superuser and habits.found_in(Installation.of(request.user)),
    }
    return render(request, "inbox/flow.html", context)
