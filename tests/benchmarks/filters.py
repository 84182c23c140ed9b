"""A filtered and a shared recall against a plain one, over HTTP.

python -m tests.benchmarks.filters [--facts 100000]
"""

import argparse
import statistics
import tempfile
from collections import defaultdict
from itertools import islice
from pathlib import Path

from tests.benchmarks import invented
from tests.live import Installation

ROUNDS, CALLS = 3, 60
SMALL = 1000
FILTERS = {"plain": {}, "a tenth": {"project": "3"}, "half": {"half": "1"}, "one topic": {"topic": "7"}}


def fill(api, count, seed):
    texts = islice(invented.facts(seed), count)
    facts = [
        {
            "topic": invented.topic(n),
            "text": text,
            "metadata": {"project": str(n % 10), "half": str(n % 2), "topic": str(n // 10)},
        }
        for n, text in enumerate(texts)
    ]
    for start in range(0, count, 1000):
        api.ok("POST", "/facts/batch", {"facts": facts[start : start + 1000]})


def time_in_turn(cases, questions, times):
    """The cases take turns, so that other load on the machine slows them alike."""
    for _ in range(CALLS):
        for name, (api, metadata) in cases.items():
            query = {f"metadata.{key}": value for key, value in metadata.items()}
            body = {"query": next(questions), "metadata": metadata}
            times[name, "search"].append(
                invented.milliseconds(api.ok, "GET", "/search", q=next(questions), **query)
            )
            times[name, "context"].append(invented.milliseconds(api.ok, "POST", "/context", body))


def main(hub, count):
    token = hub.serve().token()
    big, small, forgetful = (hub.api(token, key) for key in ("big", "small", "forgetful"))
    fill(big, count, "big")
    fill(small, SMALL, "small")
    for text in ("Is allergic to cashews.", "Lives in Leeds.", "Owes money to a brother."):
        fact = forgetful.ok("POST", "/facts", {"topic": "Notes", "text": text})["fact"]
        forgetful.ok("POST", f"/facts/{fact['id']}/forget")
    invented.settle(hub)
    hub.run("share", "big", "--with", "small", "forgetful")
    cases = {name: (big, metadata) for name, metadata in FILTERS.items()}
    cases |= {
        f"{SMALL:,} own facts, reading these": (small, {}),
        "three tombstones, reading these": (forgetful, {}),
    }
    questions, times = invented.questions(1), defaultdict(list)
    for _ in range(ROUNDS):
        time_in_turn(cases, questions, times)
    for (name, call), each in times.items():
        median = statistics.median(each)
        print(f"{name:32} {call:8} {median:5.1f} ms  {median / statistics.median(times['plain', call]):.2f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--facts", type=int, default=100_000)
    with (
        tempfile.TemporaryDirectory() as scratch,
        Installation(Path(scratch), sqlite=True, MEMORYHUB_REQUESTS_PER_MINUTE="1000000") as installation,
    ):
        main(installation, parser.parse_args().facts)
