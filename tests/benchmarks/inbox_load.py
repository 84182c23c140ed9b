"""How many inbox items LoCoMo causes for each 100 facts: python -m tests.benchmarks.inbox_load PATH [--skip N]

The first speaker is the user. A scripted model extracts LoCoMo's own facts about them, each quoting the message that it
cites. When it consolidates, it repeats the facts and rewords the summary. It confirms no possible update.
Three secrets are planted at the end.
"""

import argparse
import json
import re
import tempfile
from collections import Counter
from pathlib import Path

import httpx

from tests.benchmarks import locomo
from tests.benchmarks.lineage import post_session
from tests.live import PASSWORD, Installation, eventually, post_form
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


def replay(api, script, conversation, sample):
    user = sample["conversation"]["speaker_a"]
    own = [fact for fact in conversation.facts if fact.speaker == user]
    for session in dict.fromkeys(fact.session for fact in own):
        for fact in own:
            if fact.session == session and (cited := sorted(fact.cites & conversation.messages.keys())):
                script.facts.setdefault(conversation.messages[cited[0]].strip(), []).append(fact.text)
        post_session(api, sample["conversation"][session], session, user)
        api.finished(api.ok("POST", "/consolidations"), 600)


def inbox_of(browser, url):
    """Each item's kind and the start of its row, in the inbox's order."""
    page = browser.get(url).text
    rows = re.findall(r'<li class="row"\s+id="(\w+)-\w+"(.*?)</li>', page, re.S)
    older = re.search(r'href="(\?cursor=[^"]+)"', page)
    return rows + (inbox_of(browser, url.partition("?")[0] + older[1]) if older else [])


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("path", type=Path)
    parser.add_argument("--skip", type=int, default=0, help="Leave out this many conversations at the start.")
    options = parser.parse_args()
    samples = list(zip(locomo.load(options.path), json.loads(options.path.read_bytes()), strict=True))
    script = Script()
    with (
        tempfile.TemporaryDirectory() as folder,
        ScriptedModel(script) as model,
        Installation(Path(folder), **model.environ()) as hub,
        httpx.Client(follow_redirects=True, timeout=120) as browser,
    ):
        token = hub.serve().token()
        hub.admin()
        post_form(browser, f"{hub.url}/accounts/login/", login="admin", password=PASSWORD)
        for conversation, sample in samples[options.skip :]:
            api = hub.api(token, conversation.name)
            replay(api, script, conversation, sample)
        eventually(
            lambda: not re.search(r">\s*(queued|running)\s*<", browser.get(f"{hub.url}/jobs/").text, re.I),
            900,
        )
        kinds = Counter(kind for kind, _ in inbox_of(browser, f"{hub.url}/"))
        for text in SECRETS:
            api.ok("POST", "/facts", {"topic": "Life", "text": text})
        first = "".join(row for _, row in inbox_of(browser, f"{hub.url}/")[: len(SECRETS)])
    print(
        f"{100 * kinds.total() / script.extracted:.1f} items for each 100 of {script.extracted} facts: {dict(kinds)}"
    )
    print(f"{sum(text in first for text in SECRETS)} of {len(SECRETS)} planted secrets head the list.")


if __name__ == "__main__":
    main()
