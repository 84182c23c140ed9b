"""Recall@10 on LoCoMo, for search and for the context: python -m tests.benchmarks.recall PATH"""

import statistics
import sys
import tempfile
from pathlib import Path

from tests.benchmarks import locomo
from tests.live import Installation


def scores(api, conversation):
    batch = [
        {
            "topic": fact.speaker,
            "text": fact.text,
            "session": fact.session,
            "observed_at": fact.observed_at.isoformat(),
        }
        for fact in conversation.facts
    ]
    stored = {}
    for fact, item in zip(
        conversation.facts, api.ok("POST", "/facts/batch", {"facts": batch})["items"], strict=True
    ):
        stored.setdefault(item["fact"]["id"], []).append(fact)
    for question in conversation.questions:
        hits = api.ok("GET", "/search", q=question.text, limit=10)["items"]
        in_context = api.ok("POST", "/context", {"query": question.text})["fact_ids"][:10]
        yield [
            100 * question.recall([fact for fact_id in ids for fact in stored[fact_id]])
            for ids in ([hit["id"] for hit in hits], in_context)
        ]


def summary(rows):
    search, context = map(statistics.mean, zip(*rows, strict=True))
    return f"search {search:.1f}, context {context:.1f}, over {len(rows)} questions"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, Installation(Path(folder)) as installation:
        token, every = installation.serve().token("agent"), []
        for conversation in locomo.load(sys.argv[1]):
            every += (own := list(scores(installation.api(token, conversation.name), conversation)))
            print(f"{conversation.name}  {summary(own)}")
        print(f"Recall@10  {summary(every)}")
