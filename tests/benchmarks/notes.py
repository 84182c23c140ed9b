"""Other people's notes go up and come down byte for byte, and an unchanged sync costs little.

    python -m tests.benchmarks.notes FOLDER... [--show 20]

Each FOLDER holds one project's Markdown files. `--show` prints so many facts as a model would get them.
"""

import argparse
import os
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import httpx

from tests.live import Installation, eventually

SYNC = Path(sys.executable).with_name("memoryhub-sync")
TIMINGS = 15


def markdown_in(root):
    return {path.relative_to(root): path.read_bytes() for path in root.rglob("*.md")}


def round_trip(sync, reviewer, source, scratch, number):
    """The names of the files that differ on the second folder, and how many held lines had to be let in."""
    first, second = scratch / f"first{number}", scratch / f"second{number}"
    shutil.copytree(source, first)
    sync(first, f"project{number}")
    held = reviewer.items("/facts", status="held")
    for fact in held:
        reviewer.ok("PATCH", f"/facts/{fact['id']}", {"version": fact["version"], "status": "active"})
    sync(second, f"project{number}")
    original, came_down = markdown_in(source), markdown_in(second)
    assert markdown_in(first) == original, f"The sync changed {source}."
    differing = [str(name) for name in original if came_down.get(name) != original[name]]
    return differing, len(held)


def time_unchanged(sync, scratch):
    """The two sizes take turns, so that other load on the machine weighs on both alike."""
    seconds = {1: [], 200: []}
    for size in seconds:
        (scratch / f"of{size}").mkdir()
        for number in range(size):
            facts = "".join(f"- Service {number} listens on port {8000 + port}.\n" for port in range(10))
            (scratch / f"of{size}/{number}.md").write_text(f"# Service {number}\n\n{facts}")
        sync(scratch / f"of{size}", f"of{size}")
    for _ in range(TIMINGS):
        for size, taken in seconds.items():
            started = time.perf_counter()
            sync(scratch / f"of{size}", f"of{size}")
            taken.append(time.perf_counter() - started)
    for size, taken in seconds.items():
        print(f"{size} unchanged: {statistics.median(taken) * 1000:.0f} ms")


def show(api, count):
    for fact in random.Random(0).sample(api.items("/facts"), count):
        context = api.ok("POST", "/context", {"query": fact["text"], "budget": 30_000})["text"]
        entry = context.partition(f"\n- [{fact['id']}")[2].partition("] ")[2]
        print("-", entry.split("\n- [")[0].split("\nTopics (")[0])


def main(options):
    with tempfile.TemporaryDirectory() as name, Installation(Path(name) / "hub") as hub:
        scratch = Path(name)
        # Without a worker no consolidation competes with the timed syncs.
        token = hub.serve("--no-worker", ready=False).token("agent", "notes")
        eventually(lambda: httpx.get(f"{hub.url}/health", timeout=60).json()["models"] == "ready", 600)
        env = os.environ | {"MEMORYHUB_URL": hub.url, "MEMORYHUB_TOKEN": token, "XDG_STATE_HOME": name}

        reviewer = hub.api(hub.token("reviewer", "notes"))

        def sync(folder, project):
            command = [SYNC, folder, "--project", project, "--wait", "300"]
            return subprocess.run(command, env=env, capture_output=True, text=True, check=True).stdout

        for number, source in enumerate(options.folders):
            started = time.perf_counter()
            differing, held = round_trip(sync, reviewer, source, scratch, number)
            files = len(markdown_in(source))
            seconds = time.perf_counter() - started
            print(
                f"{source.name}: {files} files, {held} lines held, {seconds:.0f} s, differing: {differing}",
                flush=True,
            )
        if options.show:
            show(hub.api(token), options.show)
        time_unchanged(sync, scratch)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("folders", type=Path, nargs="*", metavar="FOLDER")
    parser.add_argument("--show", type=int, default=0)
    main(parser.parse_args())
