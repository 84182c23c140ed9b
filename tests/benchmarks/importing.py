"""Import time and memory at two sizes, the dashboard meanwhile, and an import that is killed halfway.

python -m tests.benchmarks.importing [SMALL LARGE]
"""

import json
import os
import sqlite3
import statistics
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import httpx

from tests.live import PASSWORD, Installation, eventually

VERBS = ("likes", "repairs", "collects", "avoids", "teaches", "sells", "paints")


def source(folder, size):
    """A mem0 list for one owner, with 100 facts a topic."""
    rows = [
        {
            "id": f"m{n}",
            "memory": f"Client {n} {VERBS[n % 7]} item {n * 7919 % 10007} since {1990 + n % 35}.",
            "user_id": "ann",
            "categories": [f"Topic {n // 100}"],
            "created_at": "2026-01-02T03:04:05Z",
        }
        for n in range(size)
    ]
    (path := folder / f"{size}.json").write_text(json.dumps({"results": rows}))
    return path


def query(installation, sql):
    with closing(sqlite3.connect(installation.folder / "data/memoryhub.sqlite3")) as database:
        return database.execute(sql).fetchall()


def memory(installation):
    sources = "SELECT count(DISTINCT key) FROM memory_source WHERE fact_id = f.id"
    columns = f"t.title, f.text, f.status, f.version, ({sources})"
    return sorted(
        query(installation, f"SELECT {columns} FROM memory_fact f JOIN memory_topic t ON t.id = topic_id")
    )


def timed(installation, *command, meanwhile=lambda: None):
    """Seconds, processor seconds and peak megabytes."""
    start, process = time.monotonic(), installation.spawn(*command)
    while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
        meanwhile()
        time.sleep(0.1)
    assert ended[1] == 0, installation.log.read_text()
    usage = ended[2]
    return time.monotonic() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def show(name, figures):
    print("{}: {:.1f} s, {:.1f} s of processor, {:.0f} MB".format(name, *figures), flush=True)


def measure(folder, size):
    with Installation(folder / str(size), sqlite=True) as installation:
        # No worker, so that the embedding and consolidation that follow an import stay out of the figures.
        installation.serve("--no-worker", ready=False).admin()
        with httpx.Client(base_url=installation.url, follow_redirects=True, timeout=120) as web:
            token = web.get("/").cookies["memoryhub_csrf"]
            web.post(
                "/accounts/login/",
                data={"login": "admin", "password": PASSWORD, "csrfmiddlewaretoken": token},
            )
            waits = []

            def look():
                page = web.get("/")
                assert "Inbox" in page.text
                waits.append(page.elapsed.total_seconds() * 1000)

            figures = timed(installation, "import", source(folder, size), meanwhile=look)
        show(f"Import of {size:,}", figures)
        print(f"  the inbox meanwhile: median {statistics.median(waits):.0f} ms, slowest {max(waits):.0f} ms")
        show("  export", timed(installation, "export", folder / "export.json"))
        with Installation(folder / f"restored-{size}", sqlite=True) as other:
            show("  restore", timed(other, "import", folder / "export.json"))
        return figures[0], memory(installation)


def killed_and_repeated(folder, size):
    with Installation(folder / "killed", sqlite=True) as installation:
        installation.run("verify")
        process = installation.spawn("import", source(folder, size))
        eventually(lambda: query(installation, "SELECT count(*) FROM memory_fact")[0][0] >= size / 2, 600)
        installation.kill(process)
        print(f"Killed at {len(memory(installation)):,} of {size:,}.")
        installation.run("import", source(folder, size))
        installation.run("verify")
        return memory(installation)


if __name__ == "__main__":
    small, large = map(int, sys.argv[1:] or (10_000, 100_000))
    with tempfile.TemporaryDirectory() as scratch:
        (short, _), (long, whole) = (measure(Path(scratch), size) for size in (small, large))
        print(f"Ratio: {long / short:.1f}")
        assert killed_and_repeated(Path(scratch), large) == whole
        print("Repeated, it ends the same.")
