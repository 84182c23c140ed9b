import argparse
import json
import random
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import count
from pathlib import Path

import httpx
from prometheus_client.parser import text_string_to_metric_families

from tests import drill
from tests.drill import traffic
from tests.live import Installation, eventually
from tests.scripted_model import ScriptedModel
from tests.servers import Postgres, Redis, free_port

MODES = ("sqlite", "postgres")
OWNERS = ("alice", "bob")
# What each owner's clients do, with the pause between two turns.
WORK = [("write", 0.5), ("write", 0.5), ("talk", 1), ("decide", 2), ("run", 0), ("run", 0), ("run", 0)]
WORK += [("sync", 2), ("erase", 10)]


class Program:
    def __init__(self, hub, *arguments, module="memoryhub"):
        self.hub = hub
        self.start = lambda: setattr(self, "process", hub.spawn(*arguments, module=module))
        self.exits = 0
        self.start()

    def supervise(self):
        """As systemd would. A command that starts while the database is down says so and exits."""
        if self.process.poll() is not None:
            self.exits += 1
            self.start()

    def crash(self):
        self.supervise()
        self.hub.kill(self.process)


def assemble(stack, mode, folder):
    """The installation, its web processes' addresses, and all that may be killed."""
    env, victims = stack.enter_context(ScriptedModel(traffic.model)).environ(), {}
    # Every rewrite is put off, so that its job is in the drill.
    env["MEMORYHUB_REWRITE_AT_ONCE_MEGABYTES"] = "0"
    if mode == "postgres":
        victims = {"PostgreSQL": stack.enter_context(Postgres()), "Redis": stack.enter_context(Redis())}
        env |= {
            "MEMORYHUB_DATABASE_URL": victims["PostgreSQL"].url,
            "MEMORYHUB_REDIS_URL": victims["Redis"].url,
        }
    hub = stack.enter_context(Installation(folder, sqlite=True, **env))
    hub.secret, ports = hub.token(), [free_port(), free_port()]
    if mode == "postgres":
        victims |= {
            f"web {n}": Program(hub, "serve", "--port", port, "--no-worker")
            for n, port in enumerate(ports, 1)
        }
        victims["celery worker"] = Program(hub, "-A", "memoryhub.jobs.celery", "worker", module="celery")
    else:
        del ports[1]
        victims["serve"] = Program(hub, "serve", "--port", ports[0])
    victims["worker"] = Program(hub, "worker")
    return hub, [f"http://127.0.0.1:{port}" for port in ports], victims


def unfinished_jobs(hub):
    text = httpx.get(f"{hub.url}/metrics", headers={"Authorization": f"Bearer {hub.secret}"}, timeout=60).text
    gauges = {each.name: sum(s.value for s in each.samples) for each in text_string_to_metric_families(text)}
    assert not gauges["memoryhub_queue_failed"], "A job failed."
    return gauges["memoryhub_queue_depth"] + gauges["memoryhub_queue_running"]


def run(mode, *, kills, seed, folder):
    chance, stopping, started = random.Random(seed), threading.Event(), time.monotonic()

    def keep_going(client, turn, pause):
        for number in count():
            getattr(client, turn)(f"{client.name}-{number}")
            if stopping.wait(pause):
                return

    with ExitStack() as stack:
        pool = stack.enter_context(ThreadPoolExecutor(len(OWNERS) * len(WORK)))
        hub, urls, victims = assemble(stack, mode, folder)
        programs = [each for each in victims.values() if isinstance(each, Program)]

        def ready():
            for program in programs:
                program.supervise()
            return all(map(hub.is_ready, urls))

        eventually(ready, 600)
        clients, work, killed = {owner: [] for owner in OWNERS}, [], Counter()
        for owner in OWNERS:
            for number, (turn, pause) in enumerate(WORK):
                hub.url = urls[number % len(urls)]
                clients[owner].append(
                    client := traffic.Client(
                        hub, stack.enter_context(hub.api(hub.secret, owner)), f"c{number}"
                    )
                )
                work.append(pool.submit(keep_going, client, turn, pause))

        while killed.total() < kills and not any(each.done() for each in work):
            # Each in turn, in a new order every round.
            name = min(victims, key=lambda name: (killed[name], chance.random()))
            time.sleep(chance.uniform(0.5, 3))
            victims[name].crash()
            time.sleep(chance.uniform(0, 1))
            victims[name].start()
            killed[name] += 1
            eventually(ready, 120)
        stopping.set()
        for each in work:
            each.result()

        eventually(lambda: not unfinished_jobs(hub), traffic.PATIENCE_SECONDS)
        totals = Counter()
        for owner in OWNERS:
            expected = sum((client.expected for client in clients[owner]), Counter())
            found = traffic.stored(hub.api(hub.secret, owner), expected)
            assert found == expected, f"Lost: {expected - found}. Doubled or unasked for: {found - expected}."
            totals.update(f"{kind}s" for kind, _ in expected)
            totals["sweeps, long proposals and erasures"] += sum(client.erasures for client in clients[owner])
        verified = hub.run("verify").stdout.strip()

    explained = hub.log.read_text().count("CommandError: The database")
    assert sum(program.exits for program in programs) <= explained, "A process died by itself."
    lines = [json.loads(line) for line in hub.log.read_text().splitlines() if line.startswith("{")]
    assert not [
        line for line in lines if "crashed" in line["message"] or line.get("cause") == "DeadlockDetected"
    ]
    print(f"{mode}: {killed.total()} kills in {time.monotonic() - started:.0f} s: {listed(killed)}")
    print(f"  Acknowledged, and each stored once: {listed(totals)}")
    print(
        f"  {sum(client.retries for each in clients.values() for client in each):,} retries. {verified}",
        flush=True,
    )


def listed(counts):
    return ", ".join(f"{number:,} {name}" for name, number in sorted(counts.items()))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=drill.__doc__)
    parser.add_argument("--mode", choices=MODES, help="instead of both")
    parser.add_argument("--kills", type=int, default=50, help="in each mode")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument(
        "--keep", type=Path, metavar="FOLDER", help="keep the logs and the SQLite database here"
    )
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for mode in [options.mode] if options.mode else MODES:
            run(
                mode,
                kills=options.kills,
                seed=options.seed,
                folder=Path(options.keep or scratch, mode).resolve(),
            )
