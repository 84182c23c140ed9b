"""Changes and events as one list, a change's page, and undo."""

from dataclasses import dataclass
from typing import Any

from django.db.models import Q, QuerySet
from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_POST, require_safe

from memoryhub.core import ids
from memoryhub.core.errors import NotFound
from memoryhub.core.paging import Page, cursor_at
from memoryhub.memory import history, undoing
from memoryhub.memory.models import Change, ChangeKind, FactVersion
from memoryhub.owners import people
from memoryhub.owners.models import Event
from memoryhub.owners.scope import Can, Scope
from memoryhub.web import forms, searching
from memoryhub.web.access import ROWS, Request, owned, page_of, visible
from memoryhub.web.replies import cleaned, done
from memoryhub.web.searching import contains
from memoryhub.web.showing import steps

# By the part of an event's kind before its dot.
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
EVENT_LABELS = {
    "write.refused": "Refused a write of forgotten text",
    "sign_in": "Signed in",
    "person.linked": "Linked single sign-on",
    "sign_in.failed": "Failed to sign in",
    "erasure.fact": "Finished erasing a fact",
    "erasure.session": "Finished erasing a session",
    "erasure.owner": "Finished erasing an owner",
}
STEPS = 100


@dataclass
class Happened:
    event: Event
    label: str
    # Its details, but for ids.
    facts: dict[str, Any]


def _happened(event: Event) -> Happened:
    label = EVENT_LABELS.get(event.kind) or event.kind.replace(".", " ").replace("_", " ").capitalize()
    plain = {name: value for name, value in event.detail.items() if not ids.PATTERN.search(str(value))}
    return Happened(event, label, plain)


def _narrowed(request: Request, rows: QuerySet[Any]) -> QuerySet[Any]:
    period = cleaned(forms.Period(request.GET))
    owner = request.GET.get("owner", "").strip()
    conditions = {"owner__key": owner, "at__gte": period["since"], "at__lte": period["until"]}
    return rows.filter(**{name: value for name, value in conditions.items() if value})


def _wanted(request: Request) -> Q:
    """The filters that no index serves."""
    actor, kind = (request.GET.get(name, "").strip() for name in ("actor", "kind"))
    by = contains("actor", actor) if actor else Q()
    return by & (Q(kind=kind) | Q(kind__startswith=f"{kind}.")) if kind else by


def _listing(request: Request, changes: QuerySet[Change], events: QuerySet[Event], base: str) -> HttpResponse:
    both, wanted = [_narrowed(request, rows) for rows in (changes, events)], _wanted(request)
    floor = max(searching.floor(rows, request.GET.get("cursor")) for rows in both) if wanted else ""
    if floor:
        wanted &= Q(id__gte=floor)
    pages = [page_of(request, rows.filter(wanted).select_related("owner")) for rows in both]
    merged = sorted((row for page in pages for row in page.items), key=lambda row: row.id, reverse=True)
    shown = merged[:ROWS]
    more = len(merged) > ROWS or any(page.next for page in pages)
    told = {
        each.change.id: each for each in steps.describe([row for row in shown if isinstance(row, Change)])
    }
    entries = [_happened(row) if isinstance(row, Event) else told[row.id] for row in shown]
    context = {
        "base": base,
        "page": Page(entries, cursor_at(shown[-1].id, "-id") if more else None),
        "older": cursor_at(floor, "-id") if floor and not more else None,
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
    (told,) = steps.describe([found])
    versions = history.with_previous(scope.rows(FactVersion).filter(number=found.number), "fact")
    page = scope.page(versions, cursor=request.GET.get("cursor"), limit=STEPS)
    by_topic: dict[str, list[steps.Line]] = {}
    for before, after in history.steps(page.items):
        by_topic.setdefault(after.topic_id, []).extend(steps.fact_lines(before, after))
    sections = [
        (
            later.topic,
            (steps.topic_lines(earlier, later) if earlier else []) + by_topic.get(later.topic_id, []),
        )
        for earlier, later in history.topic_steps(scope, found.number)
    ]
    context = {
        "change": found,
        "told": told,
        "sections": [each for each in sections if each[1]],
        "page": page,
    }
    return render(request, "memory/change.html", context)


@owned(post=Can.REVIEW)
def undo(request: Request, scope: Scope, change_id: str) -> HttpResponse:
    return done(request, "Undone.", undo=undoing.undo(scope, change_id))


@require_POST
def undo_batch(request: Request, change_id: str) -> HttpResponse:
    """Take back proposals that were accepted together with this one."""
    mine = visible(request, Change.objects.filter(kind=ChangeKind.CONSOLIDATE, batch__gt=""), Can.REVIEW)
    together = mine.filter(batch__in=mine.filter(pk=change_id).values("batch"))
    owner_ids = set(together.values_list("owner_id", flat=True))
    if not owner_ids:
        raise NotFound("No such change.")
    skipped = sum(
        undoing.undo_all(
            people.scope_for(request.user, key),
            together.filter(owner_id=key),
            reason="Undo of accepted proposals",
        ).skipped
        for key in owner_ids
    )
    return done(request, f"Undone, but for {skipped} that had changed since." if skipped else "Undone.")
