"""Changes and events as one list, a change's page, and undo."""

from typing import Any

from django.db.models import Q, QuerySet
from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_POST, require_safe

from memoryhub.core.errors import NotFound
from memoryhub.core.paging import Page, cursor_at, oldest_scanned
from memoryhub.core.text import counted
from memoryhub.memory import history, undoing
from memoryhub.memory.models import Change, ChangeKind, FactVersion
from memoryhub.owners import people
from memoryhub.owners.models import Event
from memoryhub.owners.scope import Can, Scope
from memoryhub.web import forms
from memoryhub.web.access import ROWS, Request, owned, page_of, visible
from memoryhub.web.presenters.changes import DiffLine, change_rows, fact_lines, topic_lines
from memoryhub.web.presenters.events import event_row
from memoryhub.web.replies import cleaned, done
from memoryhub.web.searching import contains

# The keys are the part of an event's kind before its dot.
EVENT_KINDS = {
    "write": "Refused writes",
    "sign_in": "Sign-ins",
    "token": "Tokens",
    "rule": "Rules",
    "approval": "Approvals",
    "proposal": "Rejected proposals",
    "member": "Members",
    "person": "People",
    "policy": "Policy",
    "erasure": "Erasures",
}
FACTS_PER_PAGE = 100


def _indexed_filters(request: Request) -> Q:
    period = cleaned(forms.Period(request.GET))
    owner = request.GET.get("owner", "").strip()
    conditions = {"owner__key": owner, "at__gte": period["since"], "at__lte": period["until"]}
    return Q(**{name: value for name, value in conditions.items() if value})


def _unindexed_filters(request: Request) -> Q:
    wanted = Q()
    if actor := request.GET.get("actor", "").strip():
        wanted &= contains("actor", actor)
    if kind := request.GET.get("kind", "").strip():
        wanted &= Q(kind=kind) | Q(kind__startswith=f"{kind}.")
    return wanted


def _listing(request: Request, changes: QuerySet[Change], events: QuerySet[Event], base: str) -> HttpResponse:
    tables: list[QuerySet[Any]] = [rows.filter(_indexed_filters(request)) for rows in (changes, events)]
    wanted, oldest = _unindexed_filters(request), ""
    if wanted:
        oldest = max(oldest_scanned(rows, request.GET.get("cursor")) for rows in tables)
    if oldest:
        wanted &= Q(id__gte=oldest)
    pages = [page_of(request, rows.filter(wanted).select_related("owner")) for rows in tables]
    merged = sorted((row for page in pages for row in page.items), key=lambda row: row.id, reverse=True)
    shown = merged[:ROWS]
    more = len(merged) > ROWS or any(page.next for page in pages)
    shown_changes = [row for row in shown if isinstance(row, Change)]
    by_id = {row.change.id: row for row in change_rows(shown_changes)}
    entries = [event_row(row) if isinstance(row, Event) else by_id[row.id] for row in shown]
    context = {
        "base": base,
        "page": Page(entries, cursor_at(shown[-1].id, "-id") if more else None),
        "older": cursor_at(oldest, "-id") if oldest and not more else None,
        "groups": {"Changes": dict(ChangeKind.choices), "Events": EVENT_KINDS},
        "filtered": any(value for name, value in request.GET.items() if name != "cursor"),
    }
    return render(request, "memory/activity.html", context)


@require_safe
def everywhere(request: Request) -> HttpResponse:
    return _listing(
        request, visible(request, Change.objects.all()), visible(request, Event.objects.all()), "base.html"
    )


@owned(get=Can.READ)
def of_owner(request: Request, scope: Scope) -> HttpResponse:
    return _listing(request, scope.rows(Change), scope.rows(Event), "owner_base.html")


@owned(get=Can.READ)
def change(request: Request, scope: Scope, change_id: str) -> HttpResponse:
    found = scope.get(Change, change_id)
    (row,) = change_rows([found])
    versions = history.with_previous(scope.rows(FactVersion).filter(number=found.number), "fact")
    page = scope.page(versions, cursor=request.GET.get("cursor"), limit=FACTS_PER_PAGE)
    by_topic: dict[str, list[DiffLine]] = {}
    for before, after in history.steps(page.items):
        by_topic.setdefault(after.topic_id, []).extend(fact_lines(before, after))
    sections = []
    for earlier, later in history.topic_steps(scope, found.number):
        lines = topic_lines(earlier, later) if earlier else []
        lines += by_topic.get(later.topic_id, [])
        if lines:
            sections.append((later.topic, lines))
    context = {"change": found, "row": row, "sections": sections, "page": page}
    return render(request, "memory/change.html", context)


@owned(post=Can.REVIEW)
def undo(request: Request, scope: Scope, change_id: str) -> HttpResponse:
    undone = scope.get(Change, change_id)
    undoing.undo(scope, change_id)
    # The message offers no undo of its own, since a second press of the key would silently redo the change.
    if undone.kind == ChangeKind.CONSOLIDATE:
        return done(request, "Undone. The proposal is back in the inbox.")
    return done(request, "Undone.")


@require_POST
def undo_batch(request: Request, change_id: str) -> HttpResponse:
    """Take back the decisions that were made together with this one."""
    mine = visible(request, Change.objects.filter(batch__gt="").exclude(kind=ChangeKind.IMPORT), Can.REVIEW)
    together = mine.filter(batch__in=mine.filter(pk=change_id).values("batch"))
    owner_ids = set(together.values_list("owner_id", flat=True))
    if not owner_ids:
        raise NotFound("No such change.")
    skipped = sum(
        undoing.undo_all(
            people.scope_for(request.user, key),
            together.filter(owner_id=key),
            reason="Undo of decisions that were made together",
        ).skipped
        for key in owner_ids
    )
    message = "Undone. They are back in the inbox."
    if skipped:
        message += f" Skipped, because of later changes: {counted(skipped, 'fact')}."
    return done(request, message)
