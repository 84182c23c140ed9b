"""Scripts for the model, and helpers that need no Django."""

import json
import sys
from pathlib import Path

from memoryhub.harness.conversation import PAUSED, UPDATE
from tests.live import eventually
from tests.scripted_model import Reply


def call(name, text="", **arguments):
    return Reply(text, tool_calls=[(name, arguments)])


def calls(*each, text=""):
    return Reply(text, tool_calls=list(each))


def start_task(text, agent="assistant"):
    return "background_agents_start_task", {"agent_name": agent, "input": text, "description": "A task"}


def wait_for(*task_ids):
    return "background_agents_wait_for_first_completion", {"task_ids": list(task_ids)}


def results(request):
    """The tool results in a request, oldest first, without the briefings that arrived with them."""
    return [message["content"].partition(UPDATE)[0] for message in request.chat if message["role"] == "tool"]


def said(request):
    return [message["content"] for message in request.chat if message["role"] == "user"]


def typed(content):
    """The last paragraph of a user's turn, which is the input without the briefing before it."""
    return (content or "").rpartition("\n\n")[2]


def is_summary(request):
    return request.chat[0]["content"].startswith("Summarise this conversation")


def aside(request):
    """The answer to a request that is not a step of an agent, or None."""
    if request.wants_json:
        return {"facts": [], "summary": "Notes."}  # Fits both extraction and consolidation.
    return "The summary." if is_summary(request) else None


def by_input(scripts):
    """Each session follows the script of its last input that has one. A crash changes none of the replies."""

    def answer(request):
        if (other := aside(request)) is not None:
            return other
        inputs = [typed(message["content"]) if message["role"] == "user" else "" for message in request.chat]
        at = max(at for at, text in enumerate(inputs) if text in scripts)
        done = sum(
            message["role"] == "assistant" and message["content"] != PAUSED for message in request.chat[at:]
        )
        return scripts[inputs[at]][done]

    return answer


class PostOffice:
    """Settings that name the MCP server of post_office.py as the source `post`."""

    def __init__(self, folder, more=""):
        self.log, self.settings = folder / "sent.txt", folder / "tools.toml"
        self.log.touch()
        self.command = [sys.executable, str(Path(__file__).with_name("post_office.py")), str(self.log)]
        self.settings.write_text(
            f'[post]\ncommand = {json.dumps(self.command)}\nread_only = ["track.*"]\n{more}'
        )

    @property
    def sent(self):
        return self.log.read_text().split()


def research(helpers, delay=0):
    """A script: plan, todos, sub-agents, enough notes to need a summary, and a report. It reads only the todos."""
    tasks = range(1, helpers + 1)
    notes = [
        calls(
            ("todos_complete", {"items": [{"id": n, "reason": "Noted."}]}),
            text="Findings, at length.\n" * 5000,
        )
        for n in range(2, 6)
    ]

    def finishing(number, *each):
        return calls(*each, ("todos_complete", {"items": [{"id": number, "reason": "Done."}]}))

    titles = ["Ask the helpers", *(f"Note part {n}" for n in range(1, 5)), "Write the report"]
    reading = [
        each for n in tasks for each in (wait_for(n), ("background_agents_get_task_results", {"task_id": n}))
    ]
    stages = [
        finishing(1, *(start_task(f"Study part {n}.") for n in tasks), *reading),
        *notes,
        finishing(6, ("file_access_write", {"file_name": "reports/tides.md", "content": "# Tides\n"})),
    ]

    def answer(request):
        if (other := aside(request)) is not None:
            return other
        if typed(request.last_text).startswith("Study part"):
            return Reply(typed(request.last_text).replace("Study", "Studied"), delay=delay)
        if "file_access_write" not in request.tools:
            return call("mode_set", "1. Ask the helpers.\n2. Write a report.", mode="execute")
        if "Your todos" not in request.text:
            return call("todos_add", todos=[{"title": title} for title in titles])
        todos = request.text.rpartition("Your todos")[2]
        return next((stage for n, stage in enumerate(stages, 1) if f"- {n} [open]" in todos), "Reported.")

    return answer


def allow_until_ended(api, run, seconds=120):
    """Over HTTP: allow whatever waits. Gives the run, and the actions that were asked about."""
    asked = []

    def ended():
        for approval in api.items("/approvals", decision="pending"):
            asked.append(approval["action"])
            api.ok("POST", f"/approvals/{approval['id']}/decision", {"decision": "allow"})
        now = api.ok("GET", f"/runs/{run['id']}")
        return now["status"] in ("done", "failed") and now

    return eventually(ended, seconds), asked
