"""What the run page shows, in a fixed number of queries."""

import hashlib
from dataclasses import dataclass
from typing import Any

from django.conf import settings
from django.db.models import Min, Q, Sum
from django.db.models.functions import Left, Length

from memoryhub.approvals import requests
from memoryhub.approvals.models import Approval
from memoryhub.harness import agents, modes, runs, sources
from memoryhub.harness.files.store import Folder
from memoryhub.harness.models import File, FileVersion, Run
from memoryhub.harness.providers import compaction, sub_agents, todos
from memoryhub.memory.models import Message
from memoryhub.owners.scope import Can, Scope
from memoryhub.web.inbox.approvals import kind_of
from memoryhub.web.inbox.displays import BY_NAME
from memoryhub.web.inbox.items import Item
from memoryhub.web.presenters.calls import edited_calls

MESSAGES, LISTED, ASKS = 100, 50, 5
TEXT_SHOWN, RESULT_SHOWN = 20_000, 4_000


@dataclass
class TranscriptRow:
    message: Message
    text: str
    length: int
    # For a tool's result: the call that it answers, with the arguments that it ran with.
    call: dict[str, Any] | None = None
    # What the model asked for, if a person allowed the call with other arguments.
    asked: dict[str, object] | None = None

    @property
    def is_cut(self) -> bool:
        return self.length > len(self.text)


def _digest(*values: object) -> str:
    return hashlib.sha256(repr(values).encode()).hexdigest()[:16]


def waiting_requests(scope: Scope, run: Run) -> list[Item]:
    """What the run waits for. A user's run shows what its sub-agents wait for, too."""
    parked = scope.rows(Run).filter(Q(pk=run.pk) | Q(origin=run), closed=False).values("approval_id")
    rows = requests.waiting(Approval.objects.filter(pk__in=parked)).select_related("owner").order_by("id")
    return [
        Item(BY_NAME[kind_of(row)].kind, row, scope.can(Can.REVIEW)) for row in scope.checked(rows[:ASKS])
    ]


def state(scope: Scope, run: Run) -> dict[str, object]:
    hosted = run.hosted
    others = hosted.runs.exclude(pk=run.pk).filter(into=None)
    agent = next((agent for agent in agents.every() if agent.name == hosted.agent), None)
    latest = None
    if run.number:
        latest = others.filter(number__gt=run.number).order_by("-number").only("id").first()
    queued = list(others.filter(closed=False, status=Run.Status.QUEUED, number=None).order_by("id")[:LISTED])
    tasks = scope.checked(sub_agents.tasks_of(hosted).reverse()[:LISTED])[::-1]
    sub_runs = Run.objects.filter(origin=run)
    sub_agent_tokens = sub_runs.aggregate(tokens=Sum("input_tokens") + Sum("output_tokens"))["tokens"]
    parent = Run.objects.filter(hosted=hosted.parent_id, into=None, id__lt=run.id).order_by("-id").only("id")
    sub_agents_go_on = bool(tasks) and not run.live and runs.live_sub_agent_runs(run).exists()
    progress = (
        run.effective_status,
        run.steps,
        run.input_tokens,
        run.outages,
        hosted.session.length,
        hosted.revision,
        hosted.top.mode,
        sub_agents_go_on,
    )
    return {
        "run": run,
        "hosted": hosted,
        "agent": agent,
        "modes": modes.of(agent) if agent and not hosted.root_id else [],
        "parent": parent.first() if hosted.parent_id else None,
        "latest": latest,
        "queued": queued,
        "todos": hosted.states.get(todos.SOURCE, {}).get("items", []),
        "summary": "\n".join(hosted.states.get(compaction.SOURCE, {}).get("summary", ())),
        "tool_sources": hosted.states.get(sources.SOURCE, {}),
        "context_budget": agent
        and min(agent.context_tokens, settings.LLM_CONTEXT_TOKENS or agent.context_tokens),
        "tasks": tasks,
        "sub_agents_go_on": sub_agents_go_on,
        "sub_agent_tokens": sub_agent_tokens,
        "stamp": _digest(
            progress, run.approval_id, latest, queued, sub_agent_tokens, [task.status for task in tasks]
        ),
    }


def _add_call(
    row: TranscriptRow, reply: Message | None, edited: dict[tuple[str, int], dict[str, object]]
) -> None:
    row.text = row.text[:RESULT_SHOWN]
    row.call = answered = row.message.calls[0]
    if reply is None:
        return
    for position, call in enumerate(reply.calls):
        if call["call_id"] == answered["call_id"]:
            row.call = call
            if (reply.id, position) in edited:
                row.call, row.asked = call | {"arguments": edited[reply.id, position]}, call["arguments"]
            return


def transcript(scope: Scope, run: Run, *, after: int | None = None) -> dict[str, object]:
    """The session's last messages up to the end of this run, each result with the call that it answers."""
    hosted = run.hosted
    later = hosted.runs.filter(into=None, number__gt=run.number or hosted.session.length)
    end = (later.aggregate(first=Min("number"))["first"] or hosted.session.length + 1) - 1
    start = max(end - MESSAGES, 0) if after is None else after
    end = min(end, start + 10 * MESSAGES)
    rows = Message.objects.filter(session_id=hosted.session_id).defer("text", "folded")
    texts = rows.annotate(shown=Left("text", TEXT_SHOWN), length=Length("text"))
    messages = scope.checked(texts.filter(number__gt=start, number__lte=end).order_by("number"))
    reply = rows.filter(role=Message.Role.ASSISTANT, number__lte=start).order_by("-number").first()
    edited = {
        (call.reply_id, call.position): call.arguments
        for call in edited_calls(scope, hosted.session, [*messages, reply] if reply else messages)
    }
    transcript_rows = []
    for message in messages:
        row = TranscriptRow(message, message.shown, message.length)
        if message.role == Message.Role.ASSISTANT and message.calls:
            reply = message
        elif message.calls:
            _add_call(row, reply, edited)
        transcript_rows.append(row)
    calls = reply.calls if reply else []
    written = FileVersion.objects.filter(run=run).values("file_id")
    shared = File.objects.filter(pk__in=written).exclude(current=None)
    return {
        "transcript": transcript_rows,
        "earlier": start if after is None else 0,
        "after": end,
        "unanswered": calls[run.answered :] if run.reply else [],
        "working": scope.checked(Folder(scope, hosted.session).files().order_by("path")[:LISTED]),
        "shared": scope.checked(shared.order_by("path")[:LISTED]),
    }
