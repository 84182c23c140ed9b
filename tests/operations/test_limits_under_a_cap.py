"""Each limit of the manual is passed by the least amount, on a server that may grow by only so much memory."""

import re
import resource
import socket
import sqlite3
import sys
import zipfile
from contextlib import closing
from pathlib import Path
from urllib.parse import urlsplit

import httpx
import pytest

from memoryhub.core.ids import new_id
from tests.harness.scripts import by_input, call, calls, results, start_task, wait_for
from tests.live import PASSWORD, Installation, eventually, post_form
from tests.operations.test_manual import PAGE
from tests.scripted_model import ScriptedModel
from tests.web.test_guards import AGENT

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform != "linux", reason="It reads /proc.")]

ROOM = 512 * 2**20
LIMITS = {what: int(n.replace(",", "")) for what, n in re.findall(r"^\| (.+) \| ([\d,]+) \|$", PAGE, re.M)}
# Past this one a call waits, and is not refused. tests/api/test_shares.py tries it.
LIMITS.pop("Calls for one owner at once, in a process; more wait their turn")
WRITE = call("file_access_write", file_name="a.md", content="A")


def cap(pid):
    used = int(re.search(r"VmData:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) * 1024
    resource.prlimit(pid, resource.RLIMIT_DATA, (used + ROOM, used + ROOM))


class Capped:
    """Each method makes a request, and returns what the user is told."""

    def __init__(self, hub, model, folder):
        self.hub, self.model, self.folder = hub, model, folder
        self.owner = new_id()
        self.api = hub.api(hub.secret, self.owner)

    def post(self, path, /, **body):
        response = self.api.post(path, json=body)
        assert response.status_code in (413, 422, 429), response.text[:200]
        return response.json()["detail"]

    def get(self, path, **query):
        return self.api.get(path, params=query).json()["detail"]

    def fact(self, **fields):
        return self.post("/facts", **{"topic": "Notes", "text": "Keeps bees."} | fields)

    def stored_fact(self):
        return self.api.ok("POST", "/facts", {"topic": "Notes", "text": "Keeps wasps."})["fact"]

    def summary(self, text):
        path = f"/topics/{self.stored_fact()['topic_id']}"
        return self.api.patch(path, json={"version": 1, "summary": text}).json()["detail"]

    def rule(self, *conditions):
        return self.post("/rules", action="a", effect="ask", conditions=conditions)

    def raw(self, head):
        address = urlsplit(self.hub.url)
        with socket.create_connection((address.hostname, address.port)) as connection:
            connection.sendall(f"{head}\r\nHost: {address.netloc}\r\nConnection: close\r\n\r\n".encode())
            return connection.makefile(encoding="utf-8").read()

    def page(self, path, **fields):
        with httpx.Client(base_url=self.hub.url, timeout=60) as browser:
            post_form(browser, f"{self.hub.url}/accounts/login/", login="admin", password=PASSWORD)
            response = post_form(browser, self.hub.url + path, **fields) if fields else browser.get(path)
        return re.search(r"the limit is [\d,]+", response.text)[0]

    def sql(self, statement, rows=((),)):
        """Reaching some limits through the API would take minutes."""
        with (
            closing(sqlite3.connect(self.hub.folder / "data" / "memoryhub.sqlite3", timeout=60)) as database,
            database,
        ):
            database.executemany(statement, rows)

    def copy_row(self, table, where, count, changes=""):
        with (
            closing(sqlite3.connect(self.hub.folder / "data" / "memoryhub.sqlite3", timeout=60)) as database,
            database,
        ):
            database.execute(f"CREATE TEMP TABLE copy AS SELECT * FROM {table} WHERE {where}")
            for _ in range(count):
                database.execute(f"UPDATE copy SET id = :id {changes}", {"id": new_id()})
                database.execute(f"INSERT INTO {table} SELECT * FROM copy")

    def imported(self, path):
        """The command has no server's memory to start from, so it gets twice the room in all."""
        command = ["prlimit", f"--data={2 * ROOM}", *self.hub.python]
        self.hub.python, usual = command, self.hub.python
        try:
            done = self.hub.run("import", path, "--owner", self.owner, check=False)
        finally:
            self.hub.python = usual
        return done.stdout + done.stderr

    def run(self, *replies, **scripts):
        """The tool results that the run's last request has, once it has ended or waits for a person."""
        self.model.script = by_input({"Go.": [*replies, "Done."], **scripts})
        self.model.requests = []
        run = self.api.ok("POST", "/runs", {"input": "Go.", "mode": "execute"})
        eventually(lambda: self.api.ok("GET", f"/runs/{run['id']}")["status"] == "done", 300)
        return " ".join(text for request in self.model.requests for text in results(request))


def full_topic(on, n):
    on.sql("UPDATE memory_topic SET size = ? WHERE id = ?", [(n - 1, on.stored_fact()["topic_id"])])
    return on.fact()


def full_project(on, n):
    note = on.api.ok("POST", "/notes/sync", {"path": "a.md", "content": "- Likes tea."})
    on.copy_row("notes_note", f"id = '{note['id']}'", n - 2, ", topic_id = :id, path = :id")
    return on.post("/notes/sync", path="b.md", content="- Likes jam.")


def full_rulebook(on, n):
    rule = on.api.ok("POST", "/rules", {"action": "b", "effect": "ask"})
    on.copy_row("approvals_rule", f"id = '{rule['id']}'", n - 2)
    return on.rule()


def many_files(on, n):
    with zipfile.ZipFile(on.folder / "a.zip", "w") as archive:
        for number in range(n):
            archive.writestr(f"{number}.md", "")
    return on.imported(on.folder / "a.zip")


def large_zip(on, n):
    with zipfile.ZipFile(on.folder / "a.zip", "w") as archive:
        archive.writestr("a.md", "a" * 50_000_000)
        archive.getinfo("a.md").file_size = (n - 1) * 2**30 + 1
    return on.imported(on.folder / "a.zip")


def long_line(on, n):
    (on.folder / "a.txt").write_text("a" * n)
    return on.imported(on.folder / "a.txt")


def long_plan(on, n):
    on.model.script = by_input({"Go.": [call("mode_set", "a" * n, mode="execute")]})
    on.api.ok("POST", "/runs", {"input": "Go.", "mode": "plan"})
    plan = eventually(lambda: on.api.items("/approvals"))[0]["arguments"]["plan"]
    # A plan is cut and says so, so what counts is how much of it is kept.
    return f"{len(re.match('a*', plan)[0])} {plan[n - 1 :]}"


def waiting_runs(on, n):
    on.model.script = by_input({"Go.": [WRITE]})
    body = {"input": "Go.", "session": "s", "mode": "execute"}
    on.api.ok("POST", "/runs", body)
    eventually(lambda: on.api.items("/approvals"))
    for _ in range(n - 2):
        on.api.ok("POST", "/runs", body)
    return on.post("/runs", **body)


def deep_sub_agents(on, n):
    return on.run(
        calls(start_task("Deeper."), wait_for(1)),
        **{"Deeper.": [calls(start_task("Deeper."), wait_for(1)), "."]},
    )


def many_sub_agents(on, n):
    turns = [calls(start_task("Help."), wait_for(number)) for number in range(1, n + 1)]
    return on.run(*turns, **{"Help.": ["."]})


def words(n):
    return [f"word{number}" for number in range(n)]


def said(n, text="Hi."):
    return [{"role": "user", "text": text}] * n


# Each takes the server, and a number that is one past the limit.
PROBES = {
    "Characters in a fact": lambda on, n: on.fact(text="x" * n),
    "Characters in a topic's title": lambda on, n: on.fact(topic="x" * n),
    "Characters in a heading of a fact's section": lambda on, n: on.fact(section=["x" * n]),
    "Headings in a fact's section": lambda on, n: on.fact(section=words(n)),
    "Characters in a topic's summary": lambda on, n: on.summary("x" * n),
    "Characters in a reason or a comment": lambda on, n: on.post(
        f"/facts/{on.stored_fact()['id']}/forget", reason="x" * n
    ),
    "Characters in an owner key, a session key or an `Idempotency-Key`": lambda on, n: on.fact(
        session="x" * n
    ),
    "Keys of metadata": lambda on, n: on.fact(metadata=dict.fromkeys(words(n), "x")),
    "Characters in a key of metadata": lambda on, n: on.fact(metadata={"x" * n: "x"}),
    "Characters in a value of metadata": lambda on, n: on.fact(metadata={"x": "x" * n}),
    "Characters in a query": lambda on, n: on.post("/search", q="猫" * n),
    "Different words in a search of messages": lambda on, n: on.get("/messages/search", q=" ".join(words(n))),
    "Characters in a page's search or filter": lambda on, n: on.page(f"/owners/?q={'x' * n}"),
    "Characters in a message": lambda on, n: on.post("/messages", session="s", messages=said(1, "x" * n)),
    "Characters in a context's budget": lambda on, n: on.post("/context", query="x", budget=n),
    "Characters in a note's file": lambda on, n: on.post("/notes/sync", path="a.md", content="x" * n),
    "Facts in a note": lambda on, n: on.post(
        "/notes/sync", path="a.md", content="".join(f"- Knows {word}.\n" for word in words(n))
    ),
    "Notes in a project": full_project,
    "Facts in a topic": full_topic,
    "Facts or messages in one call": lambda on, n: on.post(
        "/facts/batch", facts=[{"topic": "A", "text": "x" * 10_000}] * n
    ),
    "Words added to an erasure": lambda on, n: on.post(
        f"/facts/{on.stored_fact()['id']}/erase", words=words(n)
    ),
    "Items in a page": lambda on, n: on.get("/facts", limit=n),
    "Messages in a conversation that is sent whole": lambda on, n: on.post(
        "/messages", session="s", whole=True, messages=said(n)
    ),
    "Values in a request's JSON": lambda on, n: on.post("/approvals", arguments=[[]] * n),
    "Levels of JSON": lambda on, n: on.api.post("/facts", content="[" * n + "1" + "]" * n).json()["detail"],
    "Bytes in a query string": lambda on, n: on.raw(f"GET /api/v1/search?{'q' * n} HTTP/1.1"),
    "MiB in a request": lambda on, n: (
        on.api.post("/facts", content=iter([b" " * 2**20] * (n - 1) + [b" "])).text
    ),
    "MiB in an upload to import": lambda on, n: on.raw(
        f"POST /import/ HTTP/1.1\r\nContent-Type: multipart/form-data\r\nContent-Length: {(n - 1) * 2**20 + 1}"
    ),
    "GiB in a zip, unpacked": large_zip,
    "Files in an import": many_files,
    "Characters in a line of an import": long_line,
    "Rules in force for an owner": full_rulebook,
    "Conditions in a rule": lambda on, n: on.rule(
        *({"argument": word, "op": "equals", "value": 1} for word in words(n))
    ),
    "Patterns, folders or bounds in a condition": lambda on, n: on.rule(
        {"argument": "x", "op": "glob", "value": words(n)}
    ),
    "Characters in a condition's pattern": lambda on, n: on.rule(
        {"argument": "x", "op": "regex", "value": "x" * n}
    ),
    "Characters in an approval's or a tool call's arguments": lambda on, n: on.post(
        "/approvals", action="a", session="s", call_id="c", arguments={"x": "x" * n}
    ),
    "Characters in an agent's instructions": lambda on, n: on.page(
        "/agents/new", **AGENT, instructions="x" * n
    ),
    "Characters in a plan": long_plan,
    "Characters in an agent's file": lambda on, n: on.post("/files", path="a.md", content="x" * n),
    "Characters in a file's path": lambda on, n: on.post("/files", path="x" * n, content="x"),
    "Todos in a session": lambda on, n: on.run(
        *(call("todos_add", todos=[{"title": "x"}] * size) for size in (n - 1, 1))
    ),
    "Runs that wait in a session": waiting_runs,
    "Levels of sub-agents": deep_sub_agents,
    "Sub-agents at once": lambda on, n: on.run(calls(*[start_task("Write.")] * n), **{"Write.": [WRITE]}),
    "Sub-agents in one run": many_sub_agents,
}


@pytest.fixture(scope="module")
def capped(tmp_path_factory, models):
    with (
        ScriptedModel(by_input({"Go.": ["Done."]})) as model,
        Installation(tmp_path_factory.mktemp("capped"), sqlite=True, **model.environ()) as hub,
    ):
        hub.serve("--no-worker", ready=False).admin()
        hub.worker, hub.secret = hub.spawn("worker"), hub.token()
        # The models and libraries are loaded first.
        warming = Capped(hub, model, None)
        warming.stored_fact()
        warming.run()
        warming.api.finished(warming.api.ok("POST", "/consolidations"), 300)
        cap(hub.server.pid)
        cap(hub.worker.pid)
        yield hub, model


@pytest.mark.parametrize("what", LIMITS)
def test_input_just_past_a_limit_is_refused_with_that_limit(capped, tmp_path, what):
    hub, model = capped
    limit = LIMITS[what]
    told = PROBES[what](Capped(hub, model, tmp_path), limit + 1).replace(",", "")
    assert re.search(rf"\b({limit}|{limit * 2**20})\b", told), told[-500:]
    assert hub.is_ready(hub.url) and hub.worker.poll() is None and "MemoryError" not in hub.log.read_text()
