"""Whether the current fact leads, with no hosted model and no `replaces`: python -m tests.benchmarks.updates [PART]

Each case has an owner of its own, with ten other facts. In every second case the later fact has another topic.
"""

import random
import sqlite3
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

from tests.benchmarks import labelled
from tests.live import Installation

OTHERS = 10
EARLIER, OTHER, LATER = (f"2025-{month}-10T12:00:00Z" for month in ("01", "04", "09"))


def background():
    """Everyday facts that no case was written beside."""
    return [case.neighbour for case in labelled.rewordings("tune")]


def write(api, number, case):
    earlier, later, _ = case
    others = random.Random(number).sample(background(), OTHERS)
    batch = [{"topic": "Other", "text": text, "observed_at": OTHER} for text in others]
    batch.append({"topic": "First", "text": earlier, "observed_at": EARLIER})
    batch.append({"topic": ("First", "Second")[number % 2], "text": later, "observed_at": LATER})
    return [item["fact"]["id"] for item in api.ok("POST", "/facts/batch", {"facts": batch})["items"][-2:]]


def outcome(api, case, earlier_id, later_id):
    """Whether the later fact is first, whether it is before the earlier one, and whether that is labelled."""
    hits = api.ok("GET", "/search", q=case[2], limit=OTHERS + 2)["items"]
    ids = [hit["id"] for hit in hits]
    return (
        ids[0] == later_id,
        ids.index(later_id) < ids.index(earlier_id),
        hits[ids.index(earlier_id)]["outdated_by"] == later_id,
    )


def wait_until_compared(folder):
    with closing(sqlite3.connect(next(Path(folder).rglob("*.sqlite3")), timeout=60)) as database:
        while database.execute("SELECT 1 FROM memory_fact WHERE uncompared LIMIT 1").fetchall():
            time.sleep(1)


if __name__ == "__main__":
    changed, compatible = labelled.updates(sys.argv[1] if sys.argv[1:] else "held-out")
    with tempfile.TemporaryDirectory() as folder, Installation(Path(folder), sqlite=True) as installation:
        token = installation.serve().token("agent")
        for name, cases in (("updates", changed), ("both true", compatible)):
            apis = [installation.api(token, f"{name} {number}") for number in range(len(cases))]
            ids = [write(api, number, cases[number]) for number, api in enumerate(apis)]
            wait_until_compared(folder)
            outcomes = [outcome(api, case, *pair) for api, case, pair in zip(apis, cases, ids, strict=True)]
            first, before, label = (100 * sum(column) / len(cases) for column in zip(*outcomes, strict=True))
            print(
                f"{len(cases)} {name}: the later fact is first {first:.0f}%, ahead {before:.0f}%, labels {label:.0f}%"
            )
            for case, (_, is_ahead, _) in zip(cases, outcomes, strict=True):
                if is_ahead != (name == "updates"):
                    print("   ", " | ".join(case))
