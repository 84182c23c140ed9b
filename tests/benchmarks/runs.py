"""Sub-agents in parallel, and a step's cost late in a run: python -m tests.benchmarks.runs"""

import queue
import statistics
import tempfile
import time
from pathlib import Path

from tests.harness.scripts import allow_until_ended, aside, call, research, said
from tests.live import Installation, eventually
from tests.scripted_model import ScriptedModel

HELPERS, DELAY, ROUNDS = 10, 2, 3


def parallel(api, model):
    """From the reply that starts the sub-agents to the request that has all of their results."""
    model.script, model.requests = research(HELPERS, DELAY), []
    api.ok(
        "POST",
        "/facts/batch",
        {"facts": [{"topic": "Tea", "text": text} for text in ("Likes tea.", "Enjoys tea.")]},
    )
    api.ok("POST", "/rules", {"action": "plan.approve", "effect": "allow"})
    run = api.ok("POST", "/runs", {"input": "Research the tides."})
    eventually(lambda: sum("Study part" in request.last_text for request in model.requests) >= HELPERS // 2)
    began = time.monotonic()
    job = api.finished(api.ok("POST", "/consolidations", {}))
    consolidated = time.monotonic() - began
    assert allow_until_ended(api, run)[0]["status"] == "done"
    start, end = (
        next(r.at for r in model.requests if f"- 1 [{state}]" in r.text) for state in ("open", "done")
    )
    print(
        f"{HELPERS} sub-agents: {end - start:.1f} s, {HELPERS * DELAY / (end - start):.1f} times sooner than in turn;"
        f" a consolidation was {job['status']} after {consolidated:.1f} s"
    )


def steps(api, model, label):
    """From a reply to the run's next request. An early and a late run take turns, so that noise falls on both."""
    arrived, released = queue.Queue(), {name: queue.Queue() for name in ("Early.", "Late.")}

    def answer(request):
        if (other := aside(request)) is not None:
            return other
        arrived.put(request.at)
        return released["Late." if said(request)[0].endswith("Late.") else "Early."].get()

    def step(name):
        began = time.monotonic()
        released[name].put(call("file_memory_write", file_name="n.md", content=f"A note at {began}."))
        return 1000 * (arrived.get(timeout=60) - began)

    model.script = answer
    for name, number in (("Late.", 200), ("Early.", 10)):
        api.ok("POST", "/runs", {"input": name})
        arrived.get(timeout=60)
        for _ in range(number - 8):
            step(name)
    times = [(step("Early."), step("Late.")) for _ in range(15)]
    for replies in released.values():
        replies.put("Done.")
    early, late = map(statistics.median, zip(*times, strict=True))
    print(f"{label}: step 10 {early:.0f} ms, step 200 {late:.0f} ms, ratio {late / early:.2f}")


def main():
    with (
        tempfile.TemporaryDirectory() as folder,
        ScriptedModel() as model,
        Installation(Path(folder), **model.environ()) as live,
    ):
        token = live.serve().token()
        for round in range(ROUNDS):
            api = live.api(token, f"owner {round}")
            parallel(api, model)
            steps(api, model, "nothing forgotten")
            api.ok("POST", f"/facts/{api.items('/facts')[0]['id']}/forget")
            steps(api, model, "with a tombstone")


if __name__ == "__main__":
    main()
