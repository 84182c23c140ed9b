"""Previewing an erasure and asking for it, and deciding on what it left."""

from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse

from memoryhub.core.errors import Conflict, Invalid
from memoryhub.erasure import requests, suspects
from memoryhub.erasure.models import ExtraWord
from memoryhub.jobs.models import Job
from memoryhub.memory import transcripts
from memoryhub.memory.models import Message, Session
from memoryhub.normalize import collapse_spaces
from memoryhub.owners.scope import Can, Scope
from memoryhub.web.access import ROWS, Request, owned
from memoryhub.web.presenters.erasure import Preview, messages_named, preview_of
from memoryhub.web.replies import done


@owned(post=Can.REVIEW)
def begin(request: Request, scope: Scope) -> HttpResponse:
    form = request.POST
    job = requests.preview(
        scope,
        fact_id=form.get("fact", ""),
        session_id=form.get("session", ""),
        with_facts="with_facts" in form,
    )
    return redirect("erasure_preview", scope.owner.id, job.id)


@owned(get=Can.REVIEW, post=Can.REVIEW)
def preview(request: Request, scope: Scope, job_id: str) -> HttpResponse:
    job = scope.get(Job.objects.filter(name=requests.PREVIEW), job_id)
    words = list(scope.rows(ExtraWord).filter(job_id=job.id).order_by("id").values_list("text", flat=True))
    if request.method == "POST":
        return _submit(request, scope, job, words)
    context: dict[str, object] = {"job": job, "words_text": "\n".join(words)}
    if "session" in job.arguments:
        context["session"] = scope.get(Session, job.arguments["session"])
    if job.status == Job.Status.DONE:
        shown = preview_of(scope, job)
        context |= {
            "preview": shown,
            "found_messages": _found_messages(request, scope, shown),
            **{name: request.GET.getlist(name) for name in ("also", "spare", "whole")},
        }
    return render(request, "memory/erasure.html", context)


def _found_messages(request: Request, scope: Scope, shown: Preview) -> list[Message]:
    """The messages that the reviewer has added or searched for, which the preview does not list itself."""
    ids = request.GET.getlist("also")
    if query := request.GET.get("find", "").strip():
        ids += transcripts.matching(scope, query).order_by("-id").values_list("id", flat=True)[:ROWS]
    listed = {message.id for message in (*shown.messages, *shown.guessed_messages)}
    return messages_named(scope, set(ids) - listed)


def _submit(request: Request, scope: Scope, job: Job, previewed_words: list[str]) -> HttpResponse:
    form, asked = request.POST, job.arguments
    if job.status != Job.Status.DONE:
        raise Conflict("The preview is not ready yet, so nothing was erased.")
    words = [collapse_spaces(line) for line in form.get("words", "").splitlines() if line.strip()]
    choice = requests.Choice(
        also=form.getlist("also"), words=words, spare=form.getlist("spare"), whole=form.getlist("whole")
    )
    # A word can match anything, so nothing is erased until the reviewer has seen what it does match.
    if form.get("do") == "update" or words != previewed_words:
        if words != previewed_words:
            job = requests.preview(
                scope,
                fact_id=asked.get("fact", ""),
                session_id=asked.get("session", ""),
                with_facts=asked.get("with_facts", False),
                choice=requests.Choice(words=words),
            )
        kept = {
            "also": choice.also,
            "spare": choice.spare,
            "whole": choice.whole,
            "find": form.get("find", ""),
        }
        url = reverse("erasure_preview", args=[scope.owner.id, job.id], query=kept)
        return done(request, "Nothing is erased yet. The preview has been updated.", to=url)
    if "fact" in asked:
        erasure = requests.erase_fact(scope, asked["fact"], choice=choice, again=True)
    else:
        erasure = requests.erase_session(
            scope, asked["session"], with_facts=asked["with_facts"], choice=choice
        )
    return redirect("receipt", erasure.id)


@owned(post=Can.ADMINISTER)
def erase_owner(request: Request, scope: Scope) -> HttpResponse:
    if request.POST.get("confirm") != scope.owner.key:
        raise Invalid("Type the owner's key exactly, to confirm.")
    return redirect("receipt", requests.erase_owner(scope).id)


@owned(post=Can.REVIEW)
def decide_suspect(request: Request, scope: Scope, suspect_id: str) -> HttpResponse:
    decision = request.POST.get("do")
    if decision == "erase":
        suspects.erase(scope, suspect_id)
        return done(request, "It is being erased, and stays withheld until then.")
    if decision == "keep":
        suspects.keep(scope, suspect_id)
        return done(request, "Kept. Models may read it again.")
    raise Invalid("There is no such action.")
