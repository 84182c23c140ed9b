import json
import re

import pytest

from memoryhub.consolidation import passes
from memoryhub.consolidation.hosted import PART_FACTS
from memoryhub.consolidation.models import Proposal
from memoryhub.jobs.models import Job
from memoryhub.memory import facts
from memoryhub.memory.models import Change
from tests.consolidation.test_review_loop import LONG, NUTS, SHORT, consolidate, decide, flags
from tests.scripted_model import INPUT_TOKENS, Reply
from tests.support import fresh, recalled, remember, run_jobs, write

FAILURES = {
    "empty": Reply(""),
    "malformed": Reply('{"facts": "none"}'),
    "truncated": Reply('{"facts": [', truncated=True),
    "refused": Reply("No.", refused=True),
    "HTTP 500": Reply("Down.", status=500, headers={"Retry-After": "0.01"}),
}


def asked(request):
    return json.loads(request.last_text)


def unchanged(request):
    prompt = asked(request)
    return {
        "facts": [{"text": fact["text"], "from": [fact["id"]]} for fact in prompt.get("facts", [])],
        "summary": "",
    }


@pytest.mark.parametrize("wire", ["compatible", "anthropic"])
def test_the_models_rewrite_becomes_checked_hunks_that_keep_all_sources(alice, api, hosted, wire):
    merged = "Noor operates a bakery in Rotterdam."
    hosted(
        [{"facts": [{"text": merged, "from": [1, 2]}, {"text": NUTS, "from": [3]}], "summary": LONG}], wire
    )
    for session, text in enumerate([SHORT, LONG, NUTS]):
        write(alice, text, session=f"s{session}")
    (proposal,) = consolidate(api)
    assert ([hunk["kind"] for hunk in proposal["hunks"]], flags(proposal)) == (["merge", "summary"], {})
    assert Job.objects.get().input_tokens == INPUT_TOKENS
    decide(api, proposal)
    assert [{source["session"] for source in fact["sources"]} for fact in api.items("/facts")] == [
        {"s2"},
        {"s0", "s1"},
    ]
    assert api.items("/topics")[0]["summary"] == LONG


def test_an_empty_list_flags_every_fact_as_lost_and_changes_nothing_under_any_rule(alice, api, hosted):
    hosted([{"facts": [], "summary": NUTS}])
    api.post("/rules", {"action": "memory.*", "effect": "allow"})
    remember(alice, SHORT, LONG, NUTS)
    (proposal,) = consolidate(api)
    assert flags(proposal) == {SHORT: ["lost"], LONG: ["lost"], NUTS: ["lost"]}
    assert Change.objects.count() == 1


def test_a_citation_is_not_believed(alice, api, hosted):
    hosted([{"facts": [{"text": LONG, "from": [1, 2, 99]}], "summary": ""}])
    api.post("/rules", {"action": "memory.*", "effect": "allow"})
    remember(alice, LONG, NUTS)
    (proposal,) = consolidate(api)
    assert (flags(proposal), recalled(alice)) == ({NUTS: ["lost"]}, [LONG, NUTS])


@pytest.mark.parametrize("wire", ["compatible", "anthropic"])
@pytest.mark.parametrize("cause", FAILURES)
def test_a_failure_leaves_memory_alone_and_shows_its_cause(alice, api, hosted, reviewer, wire, cause):
    hosted(lambda request: FAILURES[cause], wire)
    remember(alice, SHORT, LONG)
    job = passes.request(alice)
    run_jobs()
    assert (fresh(job).status, Change.objects.count(), Proposal.objects.count()) == ("failed", 1, 0)
    page = reviewer.get("/jobs/").text
    assert cause in page and "Retry" in page


def test_one_topics_failure_blocks_no_other_and_only_it_is_tried_again(alice, api, hosted):
    broken = {"Work"}
    model = hosted(
        lambda request: Reply("") if asked(request)["topic"] in broken else {"facts": [], "summary": ""}
    )
    write(alice, LONG, "Work")
    write(alice, NUTS, "Diet")
    job = passes.request(alice)
    run_jobs()
    assert (Proposal.objects.get().topic.title, fresh(alice.owner).consolidated_at) == ("Diet", None)
    broken.clear()
    model.requests.clear()
    api.post(f"/jobs/{job.id}/retry")
    run_jobs()
    assert ([asked(request)["topic"] for request in model.requests], fresh(job).status) == (["Work"], "done")


def test_a_large_topic_is_split_and_every_fact_is_sent_once(alice, api, hosted):
    model = hosted(unchanged)
    texts = [f"Locker {number} holds a blue kite." for number in range(PART_FACTS * 2 + 1)]
    remember(alice, *texts)
    assert consolidate(api) == []
    parts = [asked(request).get("facts", []) for request in model.requests]
    assert max(map(len, parts)) == PART_FACTS
    assert sorted(fact["text"] for part in parts for fact in part) == sorted(texts)


def test_the_model_sees_nothing_forgotten(alice, api, hosted):
    model = hosted(unchanged)
    stone, *_ = remember(
        alice, "User lives in Berlin.", "The user is based in Berlin.", NUTS, topic="User lives in Berlin"
    )
    facts.forget(alice, stone.id)
    consolidate(api)
    assert NUTS in model.requests[0].text and "Berlin" not in model.requests[0].text


@pytest.mark.parametrize(("server_is_down", "tried"), [(True, "AB"), (False, "ABCD")])
def test_a_pass_stops_when_the_server_is_down_and_not_when_two_topics_fail(
    alice, hosted, server_is_down, tried
):
    def script(request):
        failing = server_is_down or re.search('"topic": "[AB]"', request.last_text)
        return FAILURES["HTTP 500"] if failing else {"facts": [], "summary": "", "ready": True}

    model = hosted(script)
    for title in "ABCD":
        write(alice, NUTS, title)
    job = passes.request(alice)
    run_jobs()
    titles = re.findall('"topic": "(.)"', "".join(request.last_text for request in model.requests))
    assert (set(titles), fresh(job).status) == (set(tried), "failed")
    assert fresh(job).error.startswith(f"{len(tried) - 2} of 4 topics done")
