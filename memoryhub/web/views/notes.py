from django.http import HttpResponse
from django.shortcuts import render

from memoryhub.client.notes import Report
from memoryhub.core.text import counted
from memoryhub.memory import topics
from memoryhub.notes import syncing
from memoryhub.notes.models import Note
from memoryhub.owners.scope import Can, Scope
from memoryhub.web.access import Request, owned
from memoryhub.web.replies import done


@owned(get=Can.READ, post=Can.REVIEW)
def note(request: Request, scope: Scope, topic_id: str) -> HttpResponse:
    """A topic as Markdown. Saving it is an edit like a folder's, so it merges with what others did meanwhile."""
    topic = topics.get(scope, topic_id)
    shown = syncing.read_topic(scope, topic.id)
    if request.method != "POST":
        stored = scope.rows(Note).filter(topic=topic).only("project").first()
        return render(request, "memory/note.html", {"topic": topic, "note": shown, "stored": stored})
    content = request.POST.get("content", "")
    # A browser sends every line end as CRLF, whatever the note has.
    if "\r\n" not in (shown.content or ""):
        content = content.replace("\r\n", "\n")
    saved = syncing.write_topic(
        scope, topic.id, syncing.Upload(content=content, base=request.POST.get("base"))
    )
    return done(request, _message(saved.report), to=request.path)


def _message(report: Report) -> str:
    sentences = ["Saved."]
    if report.added:
        sentences.append(f"{counted(report.added, 'fact')} added.")
    if report.corrected:
        sentences.append(f"{counted(report.corrected, 'fact')} corrected.")
    return " ".join([*sentences, *report.notices[:3], *report.waiting[-3:]])
