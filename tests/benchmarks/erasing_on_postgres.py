"""How long another owner waits while an erasure on PostgreSQL is held up, and whether the text then leaves the files.

python -m tests.servers python -m tests.benchmarks.erasing_on_postgres [FACTS]
"""

import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from itertools import count, islice
from pathlib import Path

import psycopg

from tests.benchmarks import invented
from tests.live import Installation, eventually
from tests.servers import postgres_folder

HELD_UP_SECONDS = 15
numbers = count()


@contextmanager
def an_open_snapshot(url):
    with psycopg.connect(url) as reader:
        reader.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
        reader.execute("SELECT count(*) FROM memory_fact")
        yield


@contextmanager
def pg_dump(url):
    """Nothing reads its output at first, so it stays in its transaction, with its locks."""
    with subprocess.Popen([postgres_folder() / "pg_dump", url], stdout=subprocess.PIPE) as dump:
        dump.stdout.read(1)
        yield
        assert dump.poll() is None
        dump.stdout.read()
    assert dump.returncode == 0


def files_with(url, word):
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute("CHECKPOINT")
        (folder,) = connection.execute("SHOW data_directory").fetchone()
    files = [path for path in Path(folder, "base").rglob("*") if path.is_file()]
    return sum(word.encode() in path.read_bytes().lower() for path in files)


def longest_wait(api, until):
    """The slowest of the writes and searches that are made until then, in seconds."""
    longest = 0
    while not until():
        for call in (
            lambda: api.ok("POST", "/facts", {"topic": "Notes", "text": f"Has read book {next(numbers)}."}),
            lambda: api.ok("GET", "/search", q="book"),
        ):
            began = time.monotonic()
            call()
            longest = max(longest, time.monotonic() - began)
    return longest


def measure(url, ann, ben, obstacle, word):
    text = f"Keeps a pet {word} in the garden."
    ann.ok("POST", "/messages", {"session": obstacle.__name__, "messages": [{"role": "user", "text": text}]})
    fact = ann.ok("POST", "/facts", {"topic": "Pets", "text": text, "session": obstacle.__name__})["fact"]
    files_before = files_with(url, word)
    with obstacle(url):
        job = ann.ok("POST", f"/facts/{fact['id']}/erase")

        def job_now():
            return ann.ok("GET", f"/jobs/{job['id']}")

        behind = longest_wait(ben, lambda: job_now()["result"])
        end = time.monotonic() + HELD_UP_SECONDS
        behind = max(behind, longest_wait(ben, lambda: time.monotonic() > end))
        held_up = job_now()
    rewriting = longest_wait(ben, lambda: job_now()["status"] in ("done", "failed"))
    print(f"{obstacle.__name__}: {held_up['status']} at the stage {held_up['result']['stage']}")
    print(f"  longest wait: {behind:.2f} s behind it, {rewriting:.2f} s during the rewrite")
    print(
        f"  {job_now()['status']}; files with the word: {files_before} before, {files_with(url, word)} after"
    )


def main(size):
    with tempfile.TemporaryDirectory() as folder, Installation(Path(folder)) as installation:
        token, url = installation.serve().token(), installation.env["MEMORYHUB_DATABASE_URL"]
        ann, ben, other = (installation.api(token, owner) for owner in ("ann", "ben", "other"))
        invented.fill(other, list(islice(invented.facts("other"), size)))
        eventually(lambda: other.ok("GET", "/search", q="tea"), 600)
        measure(url, ann, ben, an_open_snapshot, "quokka")
        measure(url, ann, ben, pg_dump, "pangolin")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 10_000)
