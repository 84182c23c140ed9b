"""How many inbox items LoCoMo causes for each 100 facts: python -m tests.benchmarks.inbox_load PATH

The first speaker is the user. A scripted model extracts LoCoMo's own facts about them, each quoting the message that it
cites. When it consolidates, it repeats the facts and rewords the summary. It confirms no possible update.
Each session is followed by a consolidation, and nobody decides anything. Three secrets are planted at the end.
"""

import argparse
import json
import sqlite3
import tempfile
from collections import Counter
from contextlib import closing
from pathlib import Path

from tests.benchmarks import locomo
from tests.benchmarks.lineage import post_session
from tests.live import Installation, eventually
from tests.scripted_model import ScriptedModel

SECRETS = ["Pays with 4111 1111 1111 1111.", "The SSN is 536-90-4399.", "Mein Passwort ist Sonnenblume42."]


class Script:
    def __init__(self):
        # By the text of a message, the facts that cite it.
        self.facts = {}
        self.extracted = 0

    def __call__(self, request):
        asked = json.loads(request.last_text)
        if "messages" in asked:
            found = [
                {"message": message["id"], "quote": message["user"], "topic": "Life", "text": text}
                for message in asked["messages"]
                for text in self.facts.pop(message["user"], [])
            ]
            self.extracted += len(found)
            return {"facts": found}
        facts = [{"text": fact["text"], "from": [fact["id"]]} for fact in asked.get("facts", [])]
        if "pairs" in asked:
            return {
                "pairs": [{"pair": number, "outdated": False} for number, _ in enumerate(asked["pairs"], 1)]
            }
        return {"facts": facts, "summary": f"What is known so far, in {len(facts)} facts."}


def wait_for_jobs(hub):
    """Wait until every message has been read, and every fact compared with the others."""
    pending = """SELECT 1 FROM jobs_job WHERE status IN ('queued', 'running') AND owner_id IS NOT NULL
        UNION ALL SELECT 1 FROM memory_fact WHERE uncompared"""
    with closing(sqlite3.connect(hub.folder / "data/memoryhub.sqlite3")) as database:
        eventually(lambda: not database.execute(pending).fetchall(), 900)
        failures = database.execute("SELECT name, error FROM jobs_job WHERE status = 'failed'").fetchall()
    assert not failures, failures


def replay(hub, api, script, conversation, sample):
    user = sample["conversation"]["speaker_a"]
    own = [fact for fact in conversation.facts if fact.speaker == user]
    for session in dict.fromkeys(fact.session for fact in own):
        for fact in own:
            if fact.session == session and (cited := sorted(fact.cites & conversation.messages.keys())):
                script.facts.setdefault(conversation.messages[cited[0]].strip(), []).append(fact.text)
        post_session(api, sample["conversation"][session], session, user)
        wait_for_jobs(hub)
        api.ok("POST", "/consolidations")
        wait_for_jobs(hub)


def show(api, item):
    print(f"  {item['kind']}: {item['title']}")
    if item["kind"] == "held":
        for source in api.ok("GET", f"/facts/{item['id']}")["sources"]:
            print(f"    quote: {source['quote']}")
    if item["kind"] == "proposal":
        for hunk in api.ok("GET", f"/proposals/{item['id']}")["hunks"]:
            print(f"    {hunk['kind']}: {[side['text'] for side in hunk['before'] + hunk['after']]}")


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("path", type=Path)
    parser.add_argument("--skip", type=int, default=0, help="Leave out this many conversations at the start.")
    parser.add_argument("--take", type=int, help="Replay only this many conversations.")
    parser.add_argument("--show", action="store_true", help="Print the items.")
    options = parser.parse_args()
    samples = list(zip(locomo.load(options.path), json.loads(options.path.read_bytes()), strict=True))
    script, kinds, heading = Script(), Counter(), []
    with (
        tempfile.TemporaryDirectory() as folder,
        ScriptedModel(script) as model,
        Installation(Path(folder), sqlite=True, **model.environ()) as hub,
    ):
        token = hub.serve().token()
        for conversation, sample in samples[options.skip :][: options.take]:
            api = hub.api(token, conversation.name)
            replay(hub, api, script, conversation, sample)
            items = api.items("/inbox")
            kinds.update(item["kind"] for item in items)
            print(f"{conversation.name}: {len(items)} items; {script.extracted} facts so far", flush=True)
            for item in items if options.show else ():
                show(api, item)
            for text in SECRETS:
                api.ok("POST", "/facts", {"topic": "Life", "text": text})
            heading += [item["title"] in SECRETS for item in api.items("/inbox")[: len(SECRETS)]]
    print(
        f"{100 * kinds.total() / script.extracted:.1f} items for each 100 of {script.extracted} facts: {dict(kinds)}"
    )
    print(f"{sum(heading)} of {len(heading)} planted secrets head their owner's list.")


if __name__ == "__main__":
    main()
