from django.db.models import Q
from django.http import HttpResponse
from django.shortcuts import render
from django.urls import reverse

from memoryhub.consolidation.models import Proposal
from memoryhub.core.errors import Invalid, NotFound
from memoryhub.memory import history, queries, timeline, topics
from memoryhub.memory.models import Change, Topic
from memoryhub.owners.scope import Can, Scope
from memoryhub.web import forms
from memoryhub.web.access import ROWS, Request, owned
from memoryhub.web.presenters import charts, periods
from memoryhub.web.presenters.changes import change_rows, fact_lines, topic_lines
from memoryhub.web.replies import NOTHING_CHANGED, changed_since, cleaned, done
from memoryhub.web.searching import contains
from memoryhub.web.views.facts import fact_list_context

COMPARED = 200


@owned(get=Can.READ, post=Can.REVIEW)
def detail(request: Request, scope: Scope, topic_id: str) -> HttpResponse:
    topic = scope.get(Topic, topic_id)
    if request.method != "POST":
        proposal = scope.rows(Proposal).filter(topic=topic, status=Proposal.Status.OPEN).first()
        context = {"topic": topic, "proposal": proposal, **fact_list_context(request, scope, topic)}
        return render(request, "memory/topic.html", context)
    form, version = request.POST, cleaned(forms.Version(request.POST))["version"]
    if form.get("do") == "edit":
        _require_same_wording(scope, topic, version)
        title, summary = form.get("title", ""), form.get("summary", "")
        change = topics.edit(scope, topic.id, version=topic.version, title=title, summary=summary)
        return done(request, "Saved." if change else NOTHING_CHANGED, undo=change)
    # Merging and deleting take every fact along, so they need the very version that was shown.
    if version not in (None, topic.version):
        raise changed_since("The topic", scope.rows(Change).filter(number=topic.number).first())
    if form.get("do") == "merge":
        target = topics.titled(scope, form.get("into", ""))
        change = topics.merge(scope, topic.id, into=target.id, version=version)
        return done(
            request, "Topics merged.", to=reverse("topic", args=[scope.owner.id, target.id]), undo=change
        )
    if form.get("do") == "delete":
        change = topics.delete(scope, topic.id, version=version)
        home = reverse("owner", args=[scope.owner.id])
        return done(request, "Topic deleted, and its facts forgotten.", to=home, undo=change)
    raise Invalid("There is no such action.")


def _require_same_wording(scope: Scope, topic: Topic, version: int | None) -> None:
    """Every new fact makes a version of its topic, but only another title or summary makes the form stale."""
    if version in (None, topic.version):
        return
    shown = topic.versions.filter(version=version).first()
    if shown is None:
        raise changed_since("The topic", None)
    if (shown.title, shown.summary, shown.gone) != (topic.title, topic.summary, topic.gone):
        later = topic.versions.filter(version__gt=shown.version).order_by("version")
        first = later.exclude(title=shown.title, summary=shown.summary, gone=shown.gone).values("number")[:1]
        raise changed_since("The topic", scope.rows(Change).filter(number__in=first).first())


@owned(get=Can.READ)
def titles(request: Request, scope: Scope) -> HttpResponse:
    """Suggestions for a field that names a topic."""
    typed = request.GET.get("topic") or request.GET.get("into", "")
    rows = queries.visible_topics(scope).filter(contains("title", typed[:200])).order_by("-number")[:20]
    return render(request, "memory/titles.html", {"topics": scope.checked(rows)})


@owned(get=Can.READ)
def topic_history(request: Request, scope: Scope, topic_id: str) -> HttpResponse:
    topic = scope.get(Topic, topic_id)
    versions = history.with_previous(topic.versions.all(), "topic")
    page = scope.page(versions, order="-version", cursor=request.GET.get("cursor"), limit=ROWS)
    numbers = [version.number for version in page.items]
    changes = list(scope.rows(Change).filter(number__in=numbers).order_by("-number"))
    for change, version in zip(changes, page.items, strict=True):
        change.detail |= version.detail  # The row shows only this topic's part of the change.
    rows = change_rows(changes, topic_id=topic.id)
    for row, (before, after) in zip(rows, history.steps(page.items), strict=True):
        row.version = after.version
        row.lines = topic_lines(before, after) + row.lines
    context = {"topic": topic, "page": page, "changes": rows, "chart": charts.timeline(rows)}
    return render(request, "memory/history.html", context)


@owned(get=Can.READ)
def topic_timeline(request: Request, scope: Scope, topic_id: str) -> HttpResponse:
    topic = scope.get(Topic, topic_id)
    page = timeline.of_topic(scope, topic, cursor=request.GET.get("cursor"), limit=ROWS)
    return render(
        request, "memory/timeline.html", {"topic": topic, "page": page, "axis": periods.axis(page.items)}
    )


@owned(get=Can.READ)
def compare(request: Request, scope: Scope, topic_id: str) -> HttpResponse:
    topic = scope.get(Topic, topic_id)
    asked = cleaned(forms.Comparison({"old": topic.version - 1, "new": topic.version} | request.GET.dict()))
    low, high = sorted(asked.values())
    found = {version.version: version for version in topic.versions.filter(version__in=[low, high])}
    if high not in found:
        raise NotFound(f"This topic's versions are 1 to {topic.version}.")
    start = found[low].number if low else 0
    end = found[high].number
    # Compare the facts that changed in between, and were in this topic at either end.
    touched = history.changed_in(topic, after=start, until=end)
    before = history.facts_at(scope, start, among=touched).filter(topic=topic).values("fact_id")
    after = history.facts_at(scope, end, among=touched).filter(Q(topic=topic) | Q(fact_id__in=before))
    page = scope.page(after, order="fact_id", cursor=request.GET.get("cursor"), limit=COMPARED)
    earlier = {v.fact_id: v for v in history.facts_at(scope, start, among=[v.fact_id for v in page.items])}
    lines = topic_lines(found[low], found[high]) if low else []
    for version in page.items:
        changed = fact_lines(earlier.get(version.fact_id), version, topic_id=topic.id)
        lines += [line for line in changed if line.side != "same" or line.notes]
    return render(
        request,
        "memory/compare.html",
        {"topic": topic, "old": low, "new": high, "lines": lines, "page": page},
    )
