"""The list of owners, an owner's overview, and search."""

from django.http import HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.views.decorators.http import require_http_methods, require_safe

from memoryhub.consolidation import passes
from memoryhub.core.paging import cursor_at, oldest_scanned, paged
from memoryhub.jobs.models import Job
from memoryhub.memory import contexts, queries, recall
from memoryhub.memory.models import LIVE, Fact
from memoryhub.owners import people, visits
from memoryhub.owners.models import Role
from memoryhub.owners.scope import Can, Scope
from memoryhub.web import forms
from memoryhub.web.access import ROWS, Request, owned, page_of, require_admin, visible
from memoryhub.web.presenters import charts
from memoryhub.web.replies import cleaned, done
from memoryhub.web.searching import contains_all


@require_http_methods(["GET", "HEAD", "POST"])
def owners(request: Request) -> HttpResponse:
    if request.method == "POST":
        require_admin(request)
        key = forms.owner_key(request.POST.get("key", ""))
        scope = Scope.of(key, actor=people.actor_of(request.user), role=Role.ADMIN)
        message = "This owner exists already." if scope.exists else ""
        scope.lock_owner()
        return done(request, message, to=reverse("owner", args=[scope.owner.id]))
    words = request.GET.get("q", "").strip()
    rows = people.owners_of(request.user)
    if words:
        rows = rows.filter(contains_all("key", words))
    page = paged(rows, order="key", cursor=request.GET.get("cursor"), limit=ROWS)
    return render(request, "memory/owners.html", {"page": page, "words": words})


@owned(get=Can.READ)
def overview(request: Request, scope: Scope) -> HttpResponse:
    seen = visits.last_seen(scope, request.user)
    unfinished_passes = Job.objects.filter(
        key=passes.key(scope.owner.id), status__in=[Job.Status.QUEUED, Job.Status.RUNNING]
    )
    context = {
        "page": queries.topic_page(scope, cursor=request.GET.get("cursor"), limit=ROWS, sessions=False),
        "chart": charts.facts_over_time(scope),
        "seen": seen,
        "unseen": scope.owner.number - seen,
        "consolidating": unfinished_passes.exists(),
    }
    return render(request, "memory/overview.html", context)


@owned(post=Can.REVIEW)
def consolidate(request: Request, scope: Scope) -> HttpResponse:
    job = passes.request(scope, topic_id=request.POST.get("topic") or None)
    return done(request, "", to=reverse("job", args=[scope.owner.id, job.id]))


@owned(get=Can.READ)
def try_recall(request: Request, scope: Scope) -> HttpResponse:
    asked = cleaned(forms.Question(request.GET))
    budget = asked["budget"] or contexts.BUDGET
    scope = scope.within(forms.metadata_filter(request.GET))
    context: dict[str, object] = {"q": asked["q"], "budget": budget, "metadata": scope.metadata}
    if asked["q"]:
        context["recalled"] = contexts.build(scope, asked["q"], budget=budget, noted=False)
        context["hits"] = recall.search(scope, asked["q"], noted=False)
    return render(request, "memory/recall.html", context)


@require_safe
def search(request: Request) -> HttpResponse:
    """Search by words, across owners. An owner's recall page searches by meaning."""
    words = request.GET.get("q", "").strip()
    context: dict[str, object] = {"words": words}
    if words:
        mine = visible(request, Fact.objects.all())
        facts = mine.filter(status__in=LIVE).select_related("owner", "topic").defer("vector")
        facts = facts.filter(contains_all("text", words))
        oldest = oldest_scanned(mine, request.GET.get("cursor"))
        context["page"] = page = page_of(request, facts.filter(id__gte=oldest))
        # The page asks for the older facts itself, so that no one request reads the whole store.
        context["older"] = cursor_at(oldest, "-id") if oldest and not page.next else None
        context["owners"] = (
            people.owners_of(request.user).filter(contains_all("key", words)).order_by("key")[:5]
        )
    return render(request, "memory/search.html", context)
