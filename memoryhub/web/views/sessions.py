from django.db.models import Max
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse

from memoryhub.core.paging import cursor_at, oldest_scanned
from memoryhub.core.text import counted
from memoryhub.harness.models import Run
from memoryhub.memory import transcripts, undoing
from memoryhub.memory.forgetting.sieve import Sieve
from memoryhub.memory.models import Fact, Message, Recall, Session, Source
from memoryhub.memory.traces.turns import Timeline
from memoryhub.memory.undoing import writers
from memoryhub.owners.scope import Can, Scope
from memoryhub.web import searching
from memoryhub.web.access import ROWS, Request, owned
from memoryhub.web.presenters import traces, withheld
from memoryhub.web.presenters.calls import edited_calls
from memoryhub.web.replies import done

MESSAGES = 50
FACTS = 50


@owned(get=Can.READ)
def listing(request: Request, scope: Scope) -> HttpResponse:
    if "key" in request.GET:
        return redirect("session", scope.owner.id, transcripts.session_named(scope, request.GET["key"]).id)
    words = request.GET.get("q", "").strip()
    cursor = request.GET.get("cursor")
    if not words:
        page = scope.page(scope.rows(Session), order="-id", cursor=cursor, limit=ROWS)
        return render(request, "memory/sessions.html", {"page": page})
    oldest = oldest_scanned(scope.rows(Message), cursor)
    rows = scope.rows(Message).filter(searching.contains_all("text", words), id__gte=oldest)
    found = scope.page(rows.select_related("session").defer("folded"), order="-id", cursor=cursor, limit=ROWS)
    # The page asks for the older messages itself, so that no one request reads them all.
    older = cursor_at(oldest, "-id") if oldest and not found.next else None
    return render(request, "memory/sessions.html", {"page": found, "words": words, "older": older})


@owned(get=Can.READ, post=Can.REVIEW)
def detail(request: Request, scope: Scope, session_id: str) -> HttpResponse:
    session = scope.get(Session, session_id)
    if request.method == "POST":
        return _undo(request, scope, session)
    if "recall" in request.GET:
        return _to_turn(scope, session, scope.get(Recall, request.GET["recall"]))
    page = scope.page(
        session.messages.all(), order="number", cursor=request.GET.get("cursor"), limit=MESSAGES
    )
    sourced = scope.rows(Source).filter(session=session.key, via="").values("fact_id")
    facts = scope.checked(
        Fact.objects.filter(pk__in=sourced)
        .select_related("topic")
        .defer("vector")
        .order_by("id")[: FACTS + 1]
    )
    runs = scope.rows(Run).filter(hosted__session=session, into=None)
    context = {
        "session": session,
        "run_id": runs.aggregate(last=Max("id"))["last"],
        "page": page,
        "told": traces.told(request, scope, session, page),
        "edited": edited_calls(scope, session, page.items),
        "sifted": withheld.sift(scope, Sieve.of(scope), page.items),
        "facts": facts[:FACTS],
        "more_facts": len(facts) > FACTS,
        "forgotten": scope.checked(writers.forgotten_by_session(scope, session.key)[:FACTS]),
        "kept": writers.reasons(writers.left_by(writers.sources_of_session(scope, session.key))[:FACTS]),
    }
    return render(request, "memory/session.html", context)


def _to_turn(scope: Scope, session: Session, recall: Recall) -> HttpResponse:
    answer = Timeline(scope, session).answer_to(recall)
    if answer:
        return _to_page(scope, session.id, answer.number, f"m{answer.number}")
    return _to_page(scope, session.id, max(session.length, 1), f"told-{traces.UNANSWERED}")


def _to_page(scope: Scope, session_id: str, number: int, fragment: str) -> HttpResponse:
    """Redirect to the page of a transcript that has the message with this number."""
    earlier = (number - 1) // MESSAGES * MESSAGES
    query = {"cursor": cursor_at(earlier, "number")} if earlier else {}
    return redirect(reverse("session", args=[scope.owner.id, session_id], query=query, fragment=fragment))


def _undo(request: Request, scope: Scope, session: Session) -> HttpResponse:
    undone = undoing.undo_session(scope, session.key, restore=request.POST.getlist("restore"))
    message = "Undid what this session wrote." if undone.change else "This session has no write left to undo."
    if undone.kept:
        message += f" Left as before: {counted(len(undone.kept), 'fact')}, listed on the session's page."
    return done(request, message, undo=undone.change)


@owned(get=Can.READ)
def message(request: Request, scope: Scope, message_id: str) -> HttpResponse:
    """Redirect to the page of the transcript that has this message. With `whole`, give its text uncut."""
    found = scope.get(Message, message_id)
    if "whole" in request.GET:
        return HttpResponse(found.text, content_type="text/plain; charset=utf-8")
    return _to_page(scope, found.session_id, found.number, f"m{found.number}")
