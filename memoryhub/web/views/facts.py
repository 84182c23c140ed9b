"""Lists of facts, a fact's page, and what a reviewer does to facts."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from django.http import HttpResponse
from django.shortcuts import render
from django.utils import timezone

from memoryhub.core.errors import Conflict, Invalid
from memoryhub.core.paging import Page
from memoryhub.memory import facts, history, queries, timeline
from memoryhub.memory.forgetting import actions as forgetting
from memoryhub.memory.models import LIVE, Change, ChangeKind, Fact, FactVersion, Status, Topic
from memoryhub.memory.write import Committed, NewFact, Outcome, Result
from memoryhub.outdating import deciding
from memoryhub.owners import visits
from memoryhub.owners.scope import Can, Scope
from memoryhub.web import forms
from memoryhub.web.access import ROWS, Request, owned
from memoryhub.web.presenters import traces
from memoryhub.web.presenters.changes import change_rows, fact_lines
from memoryhub.web.replies import NOTHING_CHANGED, changed_since, cleaned, done

FILTERS = {
    "": "Current",
    "held": "Held",
    "disputed": "Disputed",
    "superseded": "Superseded",
    "forgotten": "Forgotten",
}
# What a button does to each chosen fact, and what the page then says.
EDITS: dict[str, tuple[dict[str, Any], str]] = {
    "verify": ({"verified": True}, "Verified"),
    "unverify": ({"verified": False}, "No longer verified"),
    "pin": ({"pinned": True}, "Pinned"),
    "unpin": ({"pinned": False}, "Unpinned"),
    "dispute": ({"status": Status.DISPUTED}, "Disputed"),
    "hold": ({"status": Status.HELD}, "Held"),
    "activate": ({"status": Status.ACTIVE}, "Let in"),
    "retire": ({"status": Status.SUPERSEDED}, "Retired"),
}
IN_THE_EDITOR = ("text", "topic_id", "confidence", "valid_from", "valid_to", "status")
FORGETTINGS = {
    ChangeKind.FORGET: "Forgotten",
    ChangeKind.KEEP_OUT: "Kept out",
    ChangeKind.CONFIRM: "Confirmed",
}


@dataclass
class FactRow:
    # A list of what was believed at an earlier time shows versions, and any other list shows facts.
    fact: Fact | FactVersion
    fact_id: str
    # The title is left empty on the topic's own page.
    topic_title: str


def fact_list_context(request: Request, scope: Scope, topic: Topic | None = None) -> dict[str, object]:
    """What `memory/fact_list.html` needs."""
    moments = cleaned(forms.Moments(request.GET))
    status = request.GET.get("status", "")
    if status not in FILTERS:
        raise Invalid("There is no such status.")
    statuses: Sequence[str] | None = None
    if status:
        statuses = [status]
    elif not any(moments.values()):
        # Today's list also shows what is held or out of date, since a reviewer has to find those.
        statuses = LIVE
    metadata = forms.metadata_filter(request.GET)
    page = queries.fact_page(
        scope.within(metadata),
        topic_id=topic.id if topic else None,
        statuses=statuses,
        as_of=moments["as_of"],
        valid_at=moments["valid_at"],
        valid_until=moments["valid_until"],
        cursor=request.GET.get("cursor"),
        limit=ROWS,
    )
    titles = {}
    if topic is None:
        topics = Topic.objects.filter(pk__in={fact.topic_id for fact in page.items})
        titles = dict(topics.values_list("id", "title"))
    rows = [
        FactRow(fact, getattr(fact, "fact_id", fact.id), titles.get(fact.topic_id, "")) for fact in page.items
    ]
    return {
        "page": Page(rows, page.next),
        "filters": FILTERS,
        "status": status,
        "metadata": metadata,
        "now": timezone.now(),
        "seen": visits.last_seen(scope, request.user),
        "editable": scope.can(Can.REVIEW) and not moments["as_of"],
        **moments,
    }


def _report_write(request: Request, result: Result, change: Change | None) -> HttpResponse:
    if result.outcome == Outcome.REFUSED:
        raise Conflict(
            "Refused: this text was forgotten. Restore it, or lift its tombstone, on the Tombstones tab."
        )
    if result.outcome == Outcome.DUPLICATE:
        raise Conflict("That topic already has this fact.")
    if result.outcome == Outcome.HELD:
        message = "Held: it looks like a credential or a forgotten fact. It waits in the inbox."
        return done(request, message, undo=change)
    return done(request, "Saved." if change else NOTHING_CHANGED, undo=change)


@owned(get=Can.READ, post=Can.REVIEW)
def all_facts(request: Request, scope: Scope) -> HttpResponse:
    if request.method != "POST":
        return render(request, "memory/facts.html", fact_list_context(request, scope))
    title = request.POST.get("topic", "")
    if topic_id := request.POST.get("topic_id"):
        # The topic of the page may have been renamed since, and its old title would make a new topic.
        topic = scope.get(Topic, topic_id)
        if topic.gone:
            raise Conflict(f"This topic has been {topic.gone} since the page was loaded. Nothing was saved.")
        title = topic.title
    new_fact = NewFact(topic=title, text=request.POST.get("text", ""))
    committed = facts.add_one(scope, new_fact)
    return _report_write(request, committed.added[0], committed.change)


def _stale(scope: Scope, fact: Fact) -> Conflict:
    return changed_since("The fact", scope.rows(Change).filter(number=fact.number).first())


def _chosen(request: Request, scope: Scope) -> tuple[str, list[Fact]]:
    """A button's value is "action", for the ticked facts, or "action id.version" for its own."""
    action, _, own = request.POST.get("do", "").partition(" ")
    chosen = []
    for name in [own] if own else request.POST.getlist("fact")[:1000]:
        fact_id, _, version = name.partition(".")
        chosen.append(facts.get(scope, fact_id))
        if version != str(chosen[-1].version):
            raise _stale(scope, chosen[-1])
    if not chosen:
        raise Invalid("Tick at least one fact.")
    return action, chosen


def _carry_out(request: Request, scope: Scope, action: str, chosen: list[Fact]) -> tuple[Committed, str]:
    """What a button's action did, and the word for it."""
    reason = request.POST.get("reason", "")
    if action in EDITS:
        changes, word = EDITS[action]
        if action == "activate" and all(fact.status == Status.DISPUTED for fact in chosen):
            word = "No longer disputed"
        return facts.edit_all(scope, chosen, changes, reason=reason), word
    if action == "move":
        return facts.edit_all(scope, chosen, {"topic": request.POST.get("topic", "")}, reason=reason), "Moved"
    if action == "forget":
        word = FORGETTINGS[forgetting.forgetting_kind(chosen)]
        return forgetting.forget(scope, chosen, reason=reason), word
    if action == "restore":
        return forgetting.restore(scope, chosen, reason=reason), "Restored"
    if action == "lift":
        return forgetting.lift(scope, chosen, reason=reason), "Tombstone lifted"
    raise Invalid("There is no such action.")


@owned(post=Can.REVIEW)
def act(request: Request, scope: Scope) -> HttpResponse:
    action, chosen = _chosen(request, scope)
    committed, message = _carry_out(request, scope, action, chosen)
    change, results = committed.change, [committed.edited[fact.id] for fact in chosen]
    if len(chosen) == 1 and results[0].outcome != Outcome.STORED:
        return _report_write(request, results[0], change)
    if change is None:
        return done(request, NOTHING_CHANGED)
    if len(chosen) > 1:
        edited = scope.rows(FactVersion).filter(number=change.number).values_list("fact_id", flat=True)
        stored = {fact.id for fact in chosen if committed.edited[fact.id].outcome == Outcome.STORED}
        message += f": {len(stored.intersection(edited))} of {len(chosen)} facts"
    message += "."
    if action == "forget" and change and (copies := change.detail["facts"] - len(chosen)) > 0:
        message += f" Other facts that say the same are held in the inbox: {copies}."
    if action == "forget" and any(result.fact and result.fact.unswept for result in results):
        message += " Any rewordings are being looked for, and will wait in the inbox."
    return done(request, message, undo=change)


@owned(get=Can.REVIEW, post=Can.REVIEW)
def edit(request: Request, scope: Scope, fact_id: str) -> HttpResponse:
    fact = facts.get(scope, fact_id)
    if request.method != "POST":
        return render(
            request, "memory/fact_form.html", {"fact": fact, "back": request.htmx.current_url_abs_path}
        )
    given = cleaned(forms.FactEdit(request.POST))
    # Verifying or pinning a fact makes a version too, but leaves nothing that this form would overwrite.
    unchanged = {name: getattr(fact, name) for name in IN_THE_EDITOR}
    if not fact.versions.filter(version=given.pop("version"), **unchanged).exists():
        raise _stale(scope, fact)
    # The form shows days, so an unchanged day must not lose its time.
    first_day = timezone.localdate(fact.valid_from) if fact.valid_from else None
    for name, shown in (("valid_from", first_day), ("valid_to", forms.last_day(fact.valid_to))):
        if given[name] and given[name].date() == shown:
            del given[name]
    if given["topic"] == fact.topic.title:
        del given["topic"]
    committed = facts.edit_all(scope, [fact], given)
    return _report_write(request, committed.edited[fact.id], committed.change)


@owned(get=Can.READ)
def detail(request: Request, scope: Scope, fact_id: str) -> HttpResponse:
    fact = scope.get(Fact.objects.select_related("topic"), fact_id)
    versions = history.with_previous(fact.versions.all(), "fact")
    page = scope.page(versions, order="-version", cursor=request.GET.get("cursor"), limit=ROWS)
    made = scope.rows(Change).filter(number__in=[version.number for version in page.items])
    changes = {row.change.number: row for row in change_rows(list(made))}
    for before, after in history.steps(page.items):
        row = changes[after.number]
        row.lines = fact_lines(before, after)
        row.more = 0
        row.version = after.version
    sources = queries.sources_of(scope, [fact.id])[fact.id]
    merged_from = {source.via for source in sources if source.via}
    related = scope.each(
        Fact, {*fact.merged_into, *merged_from, fact.held_by, fact.replaced_by, *fact.replaces} - {""}
    )
    context = {
        "fact": fact,
        "page": page,
        "changes": [changes[version.number] for version in page.items],
        "sources": sources,
        "reached": traces.reached(scope, fact, cursor=request.GET.get("reached")),
        "merged_into": [related[key] for key in fact.merged_into],
        "merged_from": [related[key] for key in sorted(merged_from)],
        "tombstone": related.get(fact.held_by),
        "replaced": [related[key] for key in fact.replaces],
        "pairs": deciding.about(scope, fact),
        "successor": related.get(fact.replaced_by),
        "predecessors": timeline.predecessors(scope, [fact.id])[fact.id],
    }
    return render(request, "memory/fact.html", context)
