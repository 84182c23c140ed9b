"""What forgetting costs an old owner, and what one busy owner costs another. All on LoCoMo's text, over HTTP.

python -m tests.benchmarks.load LOCOMO_FILE [--only CASE ...] [--seed N]
"""

import argparse
import queue
import random
import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, count, islice
from pathlib import Path

from tests.benchmarks import invented, locomo
from tests.harness.scripts import aside, call
from tests.live import Installation, eventually
from tests.scripted_model import ScriptedModel

SAMPLES = 15
WORDS = "really great time family friends love work feel good new life think awesome amazing help".split()


class Bench:
    def __init__(self, hub, conversations, seed):
        self.hub, self.token = hub, hub.token()
        self.conversations = conversations
        self.chance = random.Random(seed)
        self.facts = [fact.text for each in conversations for fact in each.facts]
        self.messages = [text for each in conversations for text in each.messages.values()]
        self.owners = count()

    def owner(self, facts=(), messages=(), tombstones=()):
        api = self.hub.api(self.token, f"owner {next(self.owners)}")
        api.ok("POST", "/facts", {"topic": "Notes", "text": "Has an account."})
        invented.settle(self.hub)
        if tombstones:
            batch = {"facts": [{"topic": "Past", "text": text} for text in tombstones]}
            topic_id = api.ok("POST", "/facts/batch", batch)["items"][0]["fact"]["topic_id"]
        invented.fill(api, list(facts))
        for start in range(0, len(messages), 20):
            self.post(api, f"s{start}", messages[start : start + 20])
        if tombstones:
            api.ok("DELETE", f"/topics/{topic_id}")
        invented.settle(self.hub)
        return api

    @staticmethod
    def post(api, session, texts):
        said = [{"role": ("user", "assistant")[at % 2], "text": text} for at, text in enumerate(texts)]
        api.ok("POST", "/messages", {"session": session, "messages": said})

    def writes(self, api, texts):
        times = [
            invented.milliseconds(api.ok, "POST", "/facts", {"topic": "New", "text": text}) for text in texts
        ]
        invented.settle(self.hub)
        return times

    def plain_write(self):
        """The median for an owner with no tombstone. Each case measures it anew, beside its own times."""
        return statistics.median(self.writes(self.owner(), self.chance.sample(self.facts, 100)))

    def forget_one_of(self, api, facts):
        fact = facts.pop(self.chance.randrange(len(facts)))
        return invented.milliseconds(api.ok, "POST", f"/facts/{fact['id']}/forget")

    def report(self, what, times, unit=None):
        unit, median = unit or self.plain_write(), statistics.median(times)
        print(
            f"{what:58} {median:7.1f} ms (most {max(times):6.0f}) / {unit:5.1f} ms = {median / unit:5.1f}",
            flush=True,
        )


def forgetting(bench):
    for size in (300, 10_000):
        real = bench.facts[:size]
        api = bench.owner(islice(chain(real, dict.fromkeys(bench.messages), invented.facts(size)), size))
        facts = [fact for fact in api.items("/facts") if fact["text"] in set(real)]
        answered, searched, finished = [], [], []
        for _ in range(SAMPLES):
            started = time.perf_counter()
            answered.append(bench.forget_one_of(api, facts))
            searched.append(invented.milliseconds(api.ok, "GET", "/search", q=bench.chance.choice(real)))
            invented.settle(bench.hub)
            finished.append(1000 * (time.perf_counter() - started))
        write = bench.plain_write()
        bench.report(f"A forget among {size:,} facts", answered, write)
        bench.report("  the search straight after it", searched, write)
        bench.report("  until its job has ended", finished, write)
    some = [facts.pop() for _ in range(16)]
    with ThreadPoolExecutor(len(some)) as threads:
        at_once = threads.map(lambda fact: bench.forget_one_of(api, [fact]), some)
        bench.report("  each of sixteen at once", list(at_once), write)
    invented.settle(bench.hub)


def transcripts(bench):
    forgotten = bench.chance.sample(bench.facts[:800], 100 + SAMPLES)
    api = bench.owner(forgotten[100:], bench.messages[:2000], forgotten[:100])
    facts, times = api.items("/facts")[1:], []
    for word in WORDS[: len(facts)]:
        api.ok("GET", "/messages/search", q=word)
        bench.forget_one_of(api, facts)
        times.append(invented.milliseconds(api.ok, "GET", "/messages/search", q=word))
        invented.settle(bench.hub)
    bench.report("Transcript search after one more forget", times)


def writing(bench):
    facts = bench.chance.sample(bench.facts[:800], 420)
    api = bench.owner(tombstones=facts[:300])
    bench.report("A write beside 300 tombstones", bench.writes(api, facts[300:])[20:])


def neighbours(bench):
    long_messages = [" ".join(bench.messages[start:])[:60_000] for start in range(0, 1600, 400)]
    noisy = bench.owner(tombstones=bench.chance.sample(bench.facts, 20))
    quiet, times = bench.owner(bench.facts[:300]), []
    for number, text in enumerate(long_messages):
        bench.post(noisy, f"long {number}", [f"marker{number} {text}"])
    questions = invented.questions(0)
    quiet.ok("GET", "/search", q="Warm up.")
    with ThreadPoolExecutor(16) as threads:
        noise = [threads.submit(noisy.ok, "GET", "/messages/search", q=f"marker{n % 4}") for n in range(16)]
        while not all(each.done() for each in noise):
            times.append(invented.milliseconds(quiet.ok, "GET", "/search", q=next(questions)))
            time.sleep(0.02)
    write = bench.plain_write()
    bench.report("A quiet owner's search beside a noisy owner", times, write)
    bench.report(f"  the slowest of {len(times)}", [max(times)], write)


def steps(bench):
    """From a reply to the run's next request, in a session of 200 messages, beside 100 tombstones."""
    forgotten = bench.chance.sample(bench.facts[:300], 100 + 2 * SAMPLES)
    api = bench.owner(forgotten[100:], tombstones=forgotten[:100])
    bench.post(api, "long", bench.messages[:200])
    facts, arrived, released = api.items("/facts")[1:], queue.Queue(), queue.Queue()

    def answer(request):
        if (other := aside(request)) is not None:
            return other
        arrived.put(request.at)
        return released.get()

    def step():
        began = time.monotonic()
        released.put(call("file_memory_write", file_name="n.md", content=bench.chance.choice(bench.messages)))
        return 1000 * (arrived.get(timeout=60) - began)

    def first_step():
        """From the call that starts a run, which reads the whole session, to its first request."""
        began = time.monotonic()
        run = api.ok("POST", "/runs", {"input": bench.chance.choice(bench.messages), "session": "long"})
        return run, 1000 * (arrived.get(timeout=60) - began)

    def end(run):
        released.put("Done.")
        eventually(lambda: api.ok("GET", f"/runs/{run['id']}")["status"] == "done")

    def first_steps(before):
        times = []
        for _ in range(5):
            before()
            run, taken = first_step()
            times.append(taken)
            end(run)
        return times

    def restart():
        time.sleep(2)  # The timer stores the verdicts once a second.
        bench.hub.kill()
        bench.hub.serve()
        # Another owner's run has the worker import its libraries and load the models.
        other = bench.owner(tombstones=["Was here."])
        run = other.ok("POST", "/runs", {"input": "Hello."})
        arrived.get(timeout=60)
        released.put("Done.")
        eventually(lambda: other.ok("GET", f"/runs/{run['id']}")["status"] == "done")

    with ScriptedModel(answer) as model:
        bench.hub.env |= model.environ()
        restart()
        run, _ = first_step()
        warm, after_the_jobs, straight_after = [], [], []
        while len(facts) > 5:
            warm += [step(), step()]
            bench.forget_one_of(api, facts)
            invented.settle(bench.hub)
            after_the_jobs.append(step())
            bench.forget_one_of(api, facts)
            straight_after.append(step())
            invented.settle(bench.hub)
        end(run)
        warm_step = statistics.median(warm)
        bench.report("A run's step after a forget's jobs, against a warm one", after_the_jobs, warm_step)
        bench.report("  straight after the forget", straight_after, warm_step)
        warm_start = statistics.median(first_steps(lambda: None))
        bench.report(
            "A first step after a restart, against a warm first step", first_steps(restart), warm_start
        )


CASES = {case.__name__: case for case in (forgetting, transcripts, writing, neighbours, steps)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("locomo")
    parser.add_argument("--only", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as scratch,
        Installation(Path(scratch), sqlite=True, MEMORYHUB_REQUESTS_PER_MINUTE="1000000") as installation,
    ):
        bench = Bench(installation.serve(), locomo.load(options.locomo), options.seed)
        for name in options.only:
            CASES[name](bench)
