"""What forgetting and erasure take on LoCoMo, through REST and on default settings.

python -m tests.benchmarks.lineage PATH [--skip N] [--only forget|erase] [--show]

Each speaker in turn is the user, and the other is the assistant. No call names a fact's message.
"""

import argparse
import json
import random
import tempfile
from collections import Counter
from pathlib import Path

from tests.benchmarks import locomo
from tests.live import Installation

FORGOTTEN_PER_CONVERSATION = 100
ERASED_PER_CONVERSATION = 20


def post_session(api, turns, session, speaker):
    """Returns the stored messages' ids by their dialogue ids."""
    messages = [
        {"role": "user" if turn["speaker"] == speaker else "assistant", "text": turn["text"]}
        for turn in turns
    ]
    ids = api.ok("POST", "/messages", {"session": session, "messages": messages})["ids"]
    return dict(zip((turn["dia_id"] for turn in turns), ids, strict=True))


def write(api, fact):
    return api.ok("POST", "/facts", {"topic": fact.speaker, "text": fact.text, "session": fact.session})[
        "fact"
    ]


def served(api):
    return {message["id"]: message["text"] for message in api.items("/messages/search", q="e")}


def forget_one(api, fact, turns, show):
    """The owner has only this session. A source message counts as served if any of it is."""
    ids = post_session(api, turns, fact.session, fact.speaker)
    own = {turn["dia_id"] for turn in turns if turn["speaker"] == fact.speaker}
    sources = {ids[cited] for cited in fact.cites & own}
    before = served(api)
    api.ok("POST", f"/facts/{write(api, fact)['id']}/forget")
    after = served(api)
    others = before.keys() - sources
    for message_id in sources & after.keys() if show else ():
        print(f"  served: {after[message_id]}\n    fact: {fact.text}")
    return Counter(
        sources=len(sources),
        served=len(sources & after.keys()),
        others=len(others),
        withheld=sum(after.get(message_id) != before[message_id] for message_id in others),
    )


def erase_some(api, conversation, rng, show):
    """The owner has both speakers' facts."""
    texts = {stored["id"]: stored["text"] for stored in (write(api, fact) for fact in conversation.facts)}
    chosen = rng.sample(sorted(texts), ERASED_PER_CONVERSATION)
    for fact_id in chosen:
        job = api.finished(api.ok("POST", f"/facts/{fact_id}/erase"), 600)
        assert job["status"] == "done", job
    counts = Counter(erasures=len(chosen))
    for fact_id in texts.keys() - set(chosen):
        now = api.ok("GET", f"/facts/{fact_id}")
        outcome = now["status"] if now["text"] in ("", texts[fact_id]) else "trimmed"
        counts[outcome] += 1
        if show and outcome != "active":
            print(f"  {outcome}: {texts[fact_id]}")
    return counts


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("path", type=Path)
    parser.add_argument("--skip", type=int, default=0, help="Leave out this many conversations at the start.")
    parser.add_argument("--show", action="store_true", help="Print each miss.")
    parser.add_argument("--only", choices=["forget", "erase"], help="Measure just one of the two.")
    options = parser.parse_args()
    samples = zip(locomo.load(options.path), json.loads(options.path.read_bytes()), strict=True)
    with tempfile.TemporaryDirectory() as folder, Installation(Path(folder)) as installation:
        token, total = installation.serve().token(), Counter()
        for conversation, sample in list(samples)[options.skip :]:
            rng, counts = random.Random(conversation.name), Counter()
            sessions = {fact.session: sample["conversation"][fact.session] for fact in conversation.facts}
            forgotten = rng.sample(conversation.facts, FORGOTTEN_PER_CONVERSATION)
            for at, fact in enumerate(forgotten if options.only != "erase" else []):
                with installation.api(token, f"{conversation.name}-{at}") as api:
                    counts += forget_one(api, fact, sessions[fact.session], options.show)
            if options.only != "forget":
                api = installation.api(token, conversation.name)
                counts += erase_some(api, conversation, rng, options.show)
            print(conversation.name, dict(counts), flush=True)
            total += counts
    if total["sources"]:
        print(f"Source messages served   {total['served'] / total['sources']:.1%} of {total['sources']}")
        print(f"Other messages withheld  {total['withheld'] / total['others']:.1%} of {total['others']}")
    if total["erasures"]:
        print(
            f"{total['erasures']} erasures took {total['erased']} other facts, and trimmed {total['trimmed']}."
        )
        print(f"They left {total['held']} facts held, for a person to decide.")


if __name__ == "__main__":
    main()
