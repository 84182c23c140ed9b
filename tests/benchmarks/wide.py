"""Every feature through its doors, at one size and at ten times that: python -m tests.benchmarks.wide [SIZE]

An owner has SIZE facts, ten to a topic, a tenth as many messages, and SIZE changes to one fact.
"""

import re
import sys
import tempfile
import time
from itertools import islice
from pathlib import Path

from memoryhub.client import Client
from tests.benchmarks import invented
from tests.benchmarks.invented import milliseconds
from tests.benchmarks.pages import signed_in
from tests.live import Installation
from tests.mcp.test_server import in_a_session

ROUNDS = 30


def median(action, rounds=ROUNDS):
    return invented.spread([milliseconds(action) for _ in range(rounds)])[0]


def megabytes(process):
    """Proportional set size of a process and its children, so that shared pages count once. Linux only."""
    children = [
        pid
        for task in Path(f"/proc/{process}/task").iterdir()
        for pid in (task / "children").read_text().split()
    ]
    own = int(re.search(r"Pss: +(\d+)", Path(f"/proc/{process}/smaps_rollup").read_text())[1]) / 1024
    return own + sum(map(megabytes, children))


class Owner:
    """Each method yields (what, milliseconds), and builds on what the ones before it stored."""

    def __init__(self, installation, size):
        self.installation, self.size, self.token = installation, size, installation.token()
        installation.serve().admin()
        self.api = installation.api(self.token, "ann")
        self.facts, self.questions = invented.facts(size), invented.questions(size)

    def write(self, text=None):
        return self.api.ok("POST", "/facts", {"topic": "Notes", "text": text or next(self.facts)})["fact"]

    def search(self):
        self.api.ok("GET", "/search", q=next(self.questions))

    def context(self):
        self.api.ok("POST", "/context", {"query": next(self.questions)})

    def job(self, *call):
        finished = self.api.finished(self.api.ok("POST", *call), 3600)
        assert finished["status"] == "done", finished["error"]

    def topic_of(self, title, texts):
        batch = [{"topic": title, "text": text} for text in texts]
        return self.api.ok("POST", "/facts/batch", {"facts": batch})["items"][0]["fact"]["topic_id"]

    def tool(self, name, arguments):
        async def work(client):
            times = []
            for _ in range(ROUNDS):
                start = time.perf_counter()
                assert not (await client.call_tool(name, arguments())).is_error
                times.append(1000 * (time.perf_counter() - start))
            return invented.spread(times)[0]

        url = f"{self.installation.url}/mcp?owner=ann"
        return in_a_session(url, {"Authorization": f"Bearer {self.token}"}, work)

    def consolidating(self):
        api, size = self.api, self.size
        yield "POST /facts/batch, all facts", milliseconds(invented.fill, api, list(islice(self.facts, size)))
        yield "Consolidation of every topic", milliseconds(self.job, "/consolidations")
        crowd = list(islice(self.facts, size // 20))
        one = {"topic_id": self.topic_of("Crowd", crowd)}
        yield "Consolidation of a topic of SIZE / 20", milliseconds(self.job, "/consolidations", one)
        reworded = [
            text.replace(" on ", ", on ") if n % 5 else "Also: " + text for n, text in enumerate(crowd)
        ]
        rewrite = one | {"version": api.ok("GET", f"/topics/{one['topic_id']}")["version"], "facts": reworded}
        yield "POST /proposals, rewording that topic", milliseconds(api.ok, "POST", "/proposals", rewrite)

    def agents_calls(self):
        api, facts, questions = self.api, self.facts, self.questions
        client = Client(self.installation.url, self.token, owner="ann")

        def append(count):
            messages = [{"role": "user", "text": text} for text in islice(facts, count)]
            api.ok("POST", "/messages", {"session": "s", "messages": messages})

        def paragraph():
            return " ".join(islice(facts, 20))

        for _ in range(self.size // 1000):
            append(100)
        yield "GET /search", median(self.search)
        yield "Client.search", median(lambda: client.search(next(questions)))
        yield "MCP search_memory", self.tool("search_memory", lambda: {"query": next(questions)})
        yield "POST /context", median(self.context)
        yield "Client.context", median(lambda: client.context(next(questions)))
        yield "Client.context, for 1,000 characters", median(lambda: client.context(paragraph()))
        yield "POST /facts", median(self.write)
        yield "Client.remember", median(lambda: client.remember("Notes", next(facts)))
        yield "MCP write_memory", self.tool("write_memory", lambda: {"topic": "Notes", "memory": next(facts)})
        yield "A write, then a search", median(lambda: (self.write(), self.search()))
        yield "MCP list_memory_topics", self.tool("list_memory_topics", dict)
        yield "MCP read_memory_topic", self.tool("read_memory_topic", lambda: {"topic": invented.topic(0)})
        yield "POST /messages", median(lambda: append(2))
        yield "GET /messages/search, no hit", median(lambda: api.ok("GET", "/messages/search", q="zeppelin"))

    def history(self):
        api, busy = self.api, self.write()
        for step in range(self.size):
            api.ok("PATCH", f"/facts/{busy['id']}", {"version": step + 1, "pinned": not step % 2})
        moment = api.ok("GET", "/changes", limit=200)["items"][-1]["at"]
        yield "GET /topics", median(lambda: api.ok("GET", "/topics"))
        yield "GET /changes", median(lambda: api.ok("GET", "/changes"))
        yield "GET /facts?as_of", median(lambda: api.ok("GET", "/facts", as_of=moment))
        within = {"as_of": moment, "topic": busy["topic_id"]}
        yield "GET /facts?as_of&topic", median(lambda: api.ok("GET", "/facts", **within))
        browser = signed_in(self.installation, "admin")
        home = re.search(r"/owners/[0-9a-v]{18}/", browser.get("/owners/").text)[0]
        for page, path in (
            ("fact", f"facts/{busy['id']}"),
            ("topic's history", f"topics/{busy['topic_id']}/history"),
        ):
            yield (
                f"Page of that {page}",
                median(lambda path=path: browser.get(home + path).raise_for_status()),
            )

    def forgetting(self):
        api, secret = self.api, self.write("User has type 2 diabetes.")
        yield "Forgetting", milliseconds(api.ok, "POST", f"/facts/{secret['id']}/forget")
        yield "POST /context, with a tombstone", median(self.context)
        yield (
            "GET /messages/search, with a tombstone",
            median(lambda: api.ok("GET", "/messages/search", q=next(self.facts).split()[3], limit=20)),
        )
        yield "Erasure", milliseconds(self.job, f"/facts/{secret['id']}/erase")
        bills = self.topic_of("Bills", invoices(self.size // 10))
        yield "Deleting a topic of SIZE / 10", milliseconds(api.ok, "DELETE", f"/topics/{bills}")
        yield (
            "Forgetting after that",
            median(lambda: api.ok("POST", f"/facts/{self.write()['id']}/forget"), 5),
        )
        yield "Memory with the models loaded (MB)", megabytes(self.installation.server.pid)

    def commands(self):
        installation, folder = self.installation, self.installation.folder
        installation.kill()
        yield "Start until ready", milliseconds(installation.serve)
        self.api = installation.api(self.token, "ann")
        yield "The first search after a start", milliseconds(self.search)
        yield "memoryhub verify", milliseconds(installation.run, "verify")
        yield "memoryhub export", milliseconds(installation.run, "export", folder / "all.json")
        as_maf = ("export", folder / "maf", "--format", "maf")
        yield "memoryhub export, for MAF", milliseconds(installation.run, *as_maf)
        for name, source in (("a restore", "all.json"), ("from MAF", "maf")):
            with Installation(folder / name) as other:
                yield f"memoryhub import, {name}", milliseconds(other.run, "import", folder / source)


def measure(installation, size):
    owner = Owner(installation, size)
    for stage in (owner.consolidating, owner.agents_calls, owner.history, owner.forgetting, owner.commands):
        yield from stage()


def invoices(count):
    return [f"Invoice {n} was paid with voucher {n * 7919}." for n in range(count)]


def tombstones(installation):
    """A write's time beside 1,000 tombstones, none of them near, against one beside none."""
    token = installation.serve().token()
    none, many = (installation.api(token, owner) for owner in ("none", "many"))
    doomed = [{"topic": "Old", "text": text} for text in invoices(1000)]
    for api in (none, many):
        topic_id = api.ok("POST", "/facts/batch", {"facts": doomed})["items"][0]["fact"]["topic_id"]
    many.ok("DELETE", f"/topics/{topic_id}")

    def write(api, text):
        assert api.ok("POST", "/facts", {"topic": "Notes", "text": text})["outcome"] == "stored"

    times = [
        [milliseconds(write, api, text) for api in (none, many)] for text in islice(invented.facts(0), 200)
    ]
    return [invented.spread(column)[0] for column in zip(*times, strict=True)]


def main(folder, size):
    print(f"{'Milliseconds':<42}{size:>10,}{10 * size:>10,}")
    with Installation(folder / "small") as small, Installation(folder / "large") as large:
        first = dict(measure(small, size))
        small.kill()
        for name, value in measure(large, 10 * size):
            print(f"{name:<42}{first[name]:10,.1f}{value:10,.1f}{value / first[name]:6.1f} times", flush=True)
    with Installation(folder / "tombstones") as installation:
        without, beside = tombstones(installation)
        print(
            f"{'POST /facts, 0 and 1,000 tombstones':<42}{without:10.1f}{beside:10.1f}{beside / without:6.2f} times"
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), int(sys.argv[1]) if sys.argv[1:] else 1000)
