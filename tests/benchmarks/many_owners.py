"""Many owners on PostgreSQL: errors, throughput, memory, and a cold and a warm owner's search. Linux only.

    python -m tests.benchmarks.many_owners [--against PYTHON]

One owner is written through the API. The others are copies of its topics and facts, made in SQL, with no history.
"""

import argparse
import random
import re
import statistics
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from itertools import product
from pathlib import Path

import psycopg

from tests.live import Installation
from tests.servers import Postgres, Redis

VERBS = "Likes,Avoids,Bought,Sold,Repairs,Collects,Borrowed,Photographs,Studies,Recommends".split(",")
THINGS = "bicycles,teapots,violins,maps,orchids,cameras,kayaks,clocks,quilts,telescopes".split(",")
PLACES = "Lisbon,Osaka,Nairobi,Quito,Tallinn,Perth,Denver,Pune,Cork,Tunis".split(",")
FACTS = [{"topic": t, "text": f"{v} {t} from {p}."} for v, t, p in product(VERBS, THINGS, PLACES)]
QUERIES = [f"Which {thing} come from {place}?" for thing, place in product(THINGS, PLACES)]


def start(stack, folder, postgres, redis, python=sys.executable):
    url = postgres.url.removesuffix("postgres") + folder.name
    with psycopg.connect(postgres.url, autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {folder.name}")
    hub = stack.enter_context(
        Installation(folder, python=python, MEMORYHUB_DATABASE_URL=url, MEMORYHUB_REDIS_URL=redis.url)
    )
    hub.secret = hub.token("agent")
    api = hub.serve().api(hub.secret, "owner-0")
    api.ok("POST", "/facts", FACTS[0])
    with psycopg.connect(url, autocommit=True) as connection:
        # Lately consolidated: a thousand first passes are not what this measures.
        connection.execute("UPDATE owners_owner SET consolidated_at = now()")
    api.ok("POST", "/facts/batch", {"facts": FACTS[1:]})
    with psycopg.connect(url, autocommit=True) as connection, suppress(psycopg.errors.UndefinedColumn):
        # Nor is a first search for outdated facts. The first release has no such column.
        connection.execute("UPDATE memory_fact SET uncompared = false")
    time.sleep(2)  # The first fact gets its vector within a second.
    return hub


def copy_owner(hub, owners):
    with psycopg.connect(hub.env["MEMORYHUB_DATABASE_URL"], autocommit=True) as connection:
        connection.execute("SET session_replication_role = replica")  # Skips the foreign key checks.
        for table in ("owners_owner", "memory_topic", "memory_fact"):
            names = [
                column.name for column in connection.execute(f"SELECT * FROM {table} LIMIT 0").description
            ]
            fresh = {
                name: f"lpad(to_hex(n), 4, '0') || substr({name}, 5)"
                for name in ("id", "owner_id", "topic_id")
            }
            fresh |= {"key": "'owner-' || n"} if table == "owners_owner" else {}
            values = ", ".join(fresh.get(name, f'"{name}"') for name in names)
            connection.execute(
                f"INSERT INTO {table} SELECT {values} FROM generate_series(1, %s) n, {table} ORDER BY n",
                [owners - 1],
            )
        connection.execute("ANALYZE")
        return connection.execute("SELECT count(*) FROM memory_fact").fetchone()[0]


def megabytes(hub):
    return int(re.search(r"VmRSS:\s+(\d+)", Path(f"/proc/{hub.server.pid}/status").read_text())[1]) // 1024


def client(hub, number, owners, deadline):
    chance, statuses = random.Random(number), Counter()
    with hub.api(hub.secret) as api:
        while time.monotonic() < deadline:
            owner, query, draw = (
                {"owner": f"owner-{chance.randrange(owners)}"},
                f"{chance.choice(QUERIES)} {number}-{statuses.total()}",
                chance.random(),
            )
            if draw < 0.6:
                response = api.get("/search", params=owner | {"q": query})
                assert response.is_error or response.json()["items"]
            elif draw < 0.8:
                response = api.post("/context", params=owner, json={"query": query})
            else:
                fact = {"topic": "Orders", "text": f"Placed order {number}-{statuses.total()}."}
                response = api.post("/facts", params=owner, json=fact)
            statuses[response.status_code] += 1
    return statuses


def search_milliseconds(*hubs):
    """Medians. The installations take turns, so that noise falls on both."""
    apis, times = [hub.api(hub.secret, "owner-0") for hub in hubs], [[] for _ in hubs]
    for number, query in enumerate(QUERIES * 5):
        for api, mine in zip(apis, times, strict=True):
            started = time.perf_counter()
            api.ok("GET", "/search", q=f"{query} {number}")
            mine.append(time.perf_counter() - started)
    return [statistics.median(mine) * 1000 for mine in times]


def cold_milliseconds(hub, owners):
    """The first search of each of some owners, one at a time. Call it before any of them has been read."""
    times = []
    with hub.api(hub.secret) as api:
        api.ok("GET", "/search", owner="owner-0", q="Warm up.")
        for number, query in zip(range(1, owners), QUERIES, strict=False):
            started = time.perf_counter()
            api.ok("GET", "/search", owner=f"owner-{number}", q=query)
            times.append((time.perf_counter() - started) * 1000)
    return times


def under_load(hub, owners, clients, seconds):
    """Returns the calls a second."""
    print(f"{copy_owner(hub, owners):,} facts of {owners:,} owners", flush=True)
    sizes, cold = [megabytes(hub)], cold_milliseconds(hub, owners)
    median, p95 = statistics.median(cold), statistics.quantiles(cold, n=20)[-1]
    print(f"A cold owner's search, of {len(cold)}: median {median:.0f} ms, p95 {p95:.0f} ms", flush=True)
    started = time.monotonic()
    deadline = started + seconds
    with ThreadPoolExecutor(clients) as pool:
        work = [pool.submit(client, hub, number, owners, deadline) for number in range(clients)]
        for _ in range(10):
            time.sleep(seconds / 10)
            sizes.append(megabytes(hub))
    statuses = sum((each.result() for each in work), Counter())
    throughput = statuses.total() / (time.monotonic() - started)
    print(f"{clients} clients for {seconds} s, answers by status: {dict(statuses)}")
    print(f"Throughput: {throughput:.1f} calls a second")
    print(f"The web process, in MB, every {seconds / 10:.0f} s: {sizes}", flush=True)
    assert set(statuses) == {200}
    return throughput


def main(against, **load):
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        servers = stack.enter_context(Postgres()), stack.enter_context(Redis())
        alone, crowded = (start(stack, folder / name, *servers) for name in ("alone", "crowded"))
        ours = under_load(crowded, **load)
        one, many = search_milliseconds(alone, crowded)
        print(f"A warm search: {one:.2f} ms alone, {many:.2f} ms among the others, {many / one:.2f} times")
        if against:
            alone.kill()
            crowded.kill()
            theirs = under_load(start(stack, folder / "other", *servers, python=against), **load)
            print(f"Throughput against the other release: {ours / theirs:.2f} times")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    for name, default in (("owners", 1000), ("clients", 32), ("seconds", 60)):
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--against", metavar="PYTHON", help="a Python that has another release installed")
    main(**vars(parser.parse_args()))
