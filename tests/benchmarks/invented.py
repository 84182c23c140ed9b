"""Seeded, invented facts and questions, for timing. No two are alike, so that no cache of answers helps."""

import random
import sqlite3
import statistics
import time
from contextlib import closing

NAMES = "Ada Bram Chen Dara Eitan Fola Gus Hana Ivo Juno Kemal Lena Milo Nia Omar Priya Quinn Rosa Sven Tala".split()
VERBS = "repairs collects avoids teaches sells paints borrows photographs restores orders reviews ships tests".split()
KINDS = "antique blue ceramic Danish electric folding handmade Italian leather miniature oak portable rusty".split()
THINGS = """bicycles clocks kayaks lamps maps pianos radios rugs sandals teapots telescopes tents typewriters
    violins wallets kites cameras chairs drones engines""".split()
PLACES = "Oslo Lima Accra Kyoto Perth Quito Turin Leeds Pune Cork Graz Tartu Sfax Cebu Reno Bern".split()
TIMES = "Mondays Fridays weekends holidays evenings mornings".split()


def facts(seed):
    """Endless, and all different."""
    pick, seen = random.Random(seed).choice, set()
    while True:
        text = f"{pick(NAMES)} {pick(VERBS)} {pick(KINDS)} {pick(THINGS)} in {pick(PLACES)} on {pick(TIMES)}."
        if text not in seen:
            seen.add(text)
            yield text


def questions(seed):
    for text in facts(f"questions {seed}"):
        _, verb, kind, thing, _, place, *_ = text.split()
        yield f"Who {verb} {kind} {thing} near {place}?"


def topic(number):
    """The title for the fact with this number: ten facts a topic."""
    return f"{THINGS[number // 10 % len(THINGS)].title()} {number // 10}"


def fill(api, texts, start=0, **more):
    for at in range(0, len(texts), 1000):
        batch = [
            {"topic": topic(n), "text": text, **more}
            for n, text in enumerate(texts[at : at + 1000], start + at)
        ]
        api.ok("POST", "/facts/batch", {"facts": batch})


def milliseconds(action, *arguments, **options):
    start = time.perf_counter()
    action(*arguments, **options)
    return 1000 * (time.perf_counter() - start)


def spread(times):
    """The median and the 95th percentile."""
    return statistics.median(times), statistics.quantiles(times, n=20, method="inclusive")[-1]


def settle(installation):
    """Make a filled SQLite store look old: consolidated, compared and linked, so that no job runs while it is timed."""
    with closing(sqlite3.connect(installation.folder / "data" / "memoryhub.sqlite3", timeout=60)) as database:
        while True:
            with database:
                database.execute("UPDATE memory_fact SET uncompared = 0 WHERE uncompared")
                database.execute("UPDATE owners_owner SET consolidated_at = datetime('now'), new_facts = 0")
                database.execute("UPDATE memory_topic SET consolidated_version = version")
            busy = (
                "SELECT 1 FROM jobs_job WHERE status IN ('queued', 'running') AND name != 'harness.advance'"
            )
            if not database.execute(busy).fetchone():
                return
            time.sleep(0.1)
