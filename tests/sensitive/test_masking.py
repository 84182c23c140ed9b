"""A secret in a stored message reaches no model."""

from tests.harness.scripts import call
from tests.harness.support import Bench
from tests.memory.test_citations import say
from tests.support import run_jobs

KEY = "sk-" + "a1B2" * 8
SAID = f"Bill my card 4111 1111 1111 1111, and use the key {KEY} for the report."
MASKED = "Bill my card [masked card number], and use the key [masked credential] for the report."


def test_search_masks_it_and_does_not_confirm_it(agent_api, reviewer, alice):
    (message_id,) = say(agent_api, SAID)
    assert [message["text"] for message in agent_api.items("/messages/search", q="report")] == [MASKED]
    assert (
        agent_api.items("/messages/search", q="4111") == agent_api.items("/messages/search", q=KEY[:9]) == []
    )
    found = agent_api.post("/tools/search_memory_transcripts", {"arguments": {"query": "report"}})["result"]
    assert [message["text"] for message in found] == [MASKED]
    assert KEY in reviewer.get(f"/owners/{alice.owner.id}/messages/{message_id}", follow=True).text


def test_a_quote_does_not_give_it_away(agent_api):
    (message_id,) = say(agent_api, SAID)
    inferred = agent_api.post("/facts", {"topic": "Work", "text": "Needs a report.", "session": "s"})
    agent_api.post(
        "/facts", {"topic": "Work", "text": "Pays by card.", "message_id": message_id, "quote": SAID}
    )
    quotes = [
        source["quote"]
        for fact in [inferred["fact"], *agent_api.items("/facts")]
        for source in fact["sources"]
    ]
    assert quotes == [MASKED] * 3


def test_extraction_reads_it_masked(agent_api, hosted):
    model = hosted(lambda request: {"facts": []})
    say(agent_api, SAID)
    run_jobs()
    (request,) = model.requests
    assert MASKED in request.text and KEY not in request.text


def test_only_the_run_that_was_given_it_gets_it(api, hosted):
    bench = Bench(api, hosted)
    run = bench.run(call("mode_get", password="Blue7Sky"), f"I used {KEY}.", input=SAID, session="s")
    assert KEY in bench.last.text and KEY in run["output"]
    bench.run(session="s")
    assert MASKED in bench.last.text
    assert [secret for secret in (KEY, "4111", "Blue7Sky") if secret in bench.last.text] == []
