"""What the run page shows, in a fixed number of queries."""

import hashlib
from typing import Any

from django.db.models import Min, Q, Sum
from django.db.models.functions import Left, Length

from memoryhub.approvals import requests
from memoryhub.approvals.models import Approval
from memoryhub.harness import agents, modes
from memoryhub.harness.files.store import Folder
from memoryhub.harness.models import File, FileVersion, Run
from memoryhub.harness.providers import compaction, sub_agents, todos
from memoryhub.memory.models import Message
from memoryhub.owners.scope import Scope

MESSAGES, LISTED, ASKS = 100, 50, 5
TEXT_SHOWN, RESULT_SHOWN = 20_000, 4_000


def _digest(*values: object) -> str:
    return hashlib.sha256(repr(values).encode()).hexdigest()[:16]


def state(scope: Scope, run: Run) -> dict[str, object]:
    hosted = run.hosted
    others = hosted.runs.exclude(pk=run.pk).filter(into=None)
    agent = next((agent for agent in agents.every() if agent.name == hosted.agent), None)
    # A user's run shows what its sub-agents wait for, too.
    parked = scope.rows(Run).filter(Q(pk=run.pk) | Q(origin=run), closed=False).values("approval_id")
    asks = scope.checked(
        requests.waiting(Approval.objects.filter(pk__in=parked)).select_related("owner").order_by("id")[:ASKS]
    )
    latest = None
    if run.number:
        latest = others.filter(number__gt=run.number).order_by("-number").only("id").first()
    queued = list(others.filter(closed=False, status=Run.Status.QUEUED, number=None).order_by("id")[:LISTED])
    tasks = scope.checked(sub_agents.tasks_of(hosted).reverse()[:LISTED])[::-1]
    sub_runs = Run.objects.filter(origin=run)
    sub_agent_tokens = sub_runs.aggregate(tokens=Sum("input_tokens") + Sum("output_tokens"))["tokens"]
    parent = Run.objects.filter(hosted=hosted.parent_id, into=None, id__lt=run.id).order_by("-id").only("id")
    asked = _digest([approval.id for approval in asks])
    progress = (
        run.effective_status,
        run.steps,
        run.input_tokens,
        hosted.session.length,
        hosted.revision,
        hosted.top.mode,
    )
    return {
        "run": run,
        "hosted": hosted,
        "agent": agent,
        "modes": modes.of(agent) if agent and not hosted.root_id else [],
        "parent": parent.first() if hosted.parent_id else None,
        "latest": latest,
        "queued": queued,
        "asks": asks,
        "todos": hosted.states.get(todos.SOURCE, {}).get("items", []),
        "summary": "\n".join(hosted.states.get(compaction.SOURCE, {}).get("summary", ())),
        "tasks": tasks,
        "sub_agent_tokens": sub_agent_tokens,
        "asked": asked,
        "stamp": _digest(progress, asked, latest, queued, sub_agent_tokens, [task.status for task in tasks]),
    }


def transcript(scope: Scope, run: Run, *, after: int | None = None) -> dict[str, object]:
    """The session's last messages up to the end of this run, each result with the call that it answers."""
    hosted = run.hosted
    later = hosted.runs.filter(into=None, number__gt=run.number or hosted.session.length)
    end = (later.aggregate(first=Min("number"))["first"] or hosted.session.length + 1) - 1
    start = max(end - MESSAGES, 0) if after is None else after
    end = min(end, start + 10 * MESSAGES)
    rows = Message.objects.filter(session_id=hosted.session_id).defer("text", "folded")
    rows = rows.annotate(shown=Left("text", TEXT_SHOWN), length=Length("text"))
    messages: list[Any] = scope.checked(rows.filter(number__gt=start, number__lte=end).order_by("number"))
    reply: Any = rows.filter(role=Message.Role.ASSISTANT, number__lte=start).order_by("-number").first()
    calls = reply.calls if reply else []
    for message in messages:
        if message.role == Message.Role.ASSISTANT:
            calls = message.calls or calls
        elif message.calls:
            answered = message.calls[0]
            message.call = next((call for call in calls if call["call_id"] == answered["call_id"]), answered)
            message.shown = message.shown[:RESULT_SHOWN]
        message.is_cut = message.length > len(message.shown)
    written = FileVersion.objects.filter(run=run).values("file_id")
    shared = File.objects.filter(pk__in=written).exclude(current=None)
    return {
        "transcript": messages,
        "earlier": start if after is None else 0,
        "after": end,
        "unanswered": calls[run.answered :] if run.reply else [],
        "working": scope.checked(Folder(scope, hosted.session).files().order_by("path")[:LISTED]),
        "shared": scope.checked(shared.order_by("path")[:LISTED]),
    }
