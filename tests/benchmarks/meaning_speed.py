"""The processor time of the local models and the work around them: `python -m tests.benchmarks.meaning_speed`."""

import random
import sys
import time
from statistics import median

import numpy as np

from memoryhub.meaning import conflicts, fidelity, pairs
from memoryhub.meaning.loader import Loader
from memoryhub.meaning.models import unit
from memoryhub.meaning.ranking import Ranking
from memoryhub.meaning.tombstones import Forgotten, candidates, restatements
from tests.benchmarks import labelled


def timed(name, action, inputs=(None,)):
    times = []
    for each in inputs:
        start = time.process_time()
        action(each)
        times.append(time.process_time() - start)
    print(f"{name:<56}{median(times) * 1000:10.2f} ms", flush=True)


def search(models, facts, queries, size):
    """Embedding this many texts takes minutes, so each row blends two real facts and their vectors."""
    first, second = np.random.default_rng(0).integers(len(facts), size=(2, size))
    known = models.embed(facts)
    texts = [f"{facts[a]} {facts[b].split()[-1]}" for a, b in zip(first, second, strict=True)]
    vectors = unit(known[first] + known[second] / 2)
    ranking = Ranking(models.dimensions)
    timed(f"index {size:,} facts", lambda _: ranking.extend(texts, vectors, ["Notes"] * size, [None] * size))
    asked = zip(queries, models.embed(queries), strict=True)
    timed("  search, without embedding", lambda query: ranking.search(*query, 10), asked)
    forgotten = Forgotten(facts[:1], known[:1])
    timed("  pick the candidates of a forgetting", lambda _: candidates(forgotten, texts, vectors))


def main(models):
    cases = labelled.rewordings("tune")
    facts = [text for case in cases for text in (case.forgotten, case.correction)]
    short = [case.neighbour for case in cases[:100]]
    timed("embed one text", models.embed_query, short)
    timed("entail one pair", lambda case: models.entail([(case.neighbour, case.forgotten)]), cases[:50])

    def write(forgotten, name, texts):
        restatements(models, forgotten, ["Warms up."])
        writes = zip(texts, models.embed(texts), strict=True)
        timed(name, lambda each: restatements(models, forgotten, [each[0]], each[1][None]), writes)

    stones = [f"User once kept parcel {number} in attic {number % 37}." for number in range(1000)]
    vectors = models.embed(stones)
    timed(
        "first check against 1,000 tombstones",
        lambda _: restatements(models, Forgotten(stones, vectors), ["Hi"]),
    )
    write(Forgotten(stones, vectors), "check a write against 1,000 tombstones, none near", short)
    near = Forgotten([case.forgotten for case in cases[:50]], None)
    write(near, "check a write that rewords a tombstone", [case.rewordings[0] for case in cases[:50]])
    timed(
        "check one hunk",
        lambda case: fidelity.check(models, [case.forgotten], case.rewordings[:1], []),
        cases[:50],
    )
    quotes = labelled.mentions("tune")
    timed("check one quote", lambda row: fidelity.supports(models, row[1], row[0]), quotes)
    messages = [" ".join(short[start : start + 10]) for start in range(0, 100, 10)]
    far = Forgotten(stones[:20], vectors[:20])
    timed(
        "sift a message of ten sentences", lambda text: restatements(models, far, [text], said=True), messages
    )

    topic = random.Random(0).sample(facts, 500)
    vectors = models.embed(topic)
    timed("duplicates among 500 facts", lambda _: pairs.duplicates(models, topic, vectors))
    timed("conflicts among 500 facts", lambda _: conflicts.conflicts(models, topic, vectors))
    for size in (1000, 10_000, 100_000):
        search(models, facts, [f"Who {text.partition(' ')[2]}" for text in short], size)


if __name__ == "__main__":
    loader = Loader()
    main(loader.wait() or sys.exit(loader.status.error))
