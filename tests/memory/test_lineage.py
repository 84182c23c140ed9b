"""Forgetting follows a fact's links, and its tombstone covers each of its claims."""

import pytest

from memoryhub.memory import contexts, facts, transcripts
from memoryhub.memory.forgetting.sieve import WITHHELD, Sieve
from memoryhub.memory.forgetting.spellings import spelled_out
from memoryhub.memory.transcripts import NewMessage
from tests.consolidation.test_review_loop import decide, propose
from tests.memory.test_citations import say
from tests.support import recalled, remember, run_jobs, write

# The message says so much less than its fact that no model would match the two.
HINT, FACT = (
    "They took the cast off my wrist today, so no more weekly trips to the ward.",
    "Broke a wrist while skiing in Norway.",
)
SMALL_TALK = ["Could you book a table for two on Friday?", "Which train goes to Leeds today?"]


def served(api, word):
    return [message["text"] for message in api.items("/messages/search", q=word)]


@pytest.mark.parametrize("order", ["message, fact, forget", "fact, message, forget", "fact, forget, message"])
def test_the_message_behind_a_forgotten_fact_is_withheld_and_the_others_are_not(alice, agent_api, order):
    steps = {
        "message": lambda: say(agent_api, SMALL_TALK[0], HINT, SMALL_TALK[1]),
        "fact": lambda: written.append(write(alice, FACT, session="s").fact),
        "forget": lambda: facts.forget(alice, written[0].id),
    }
    written = []
    for step in order.split(", "):
        steps[step]()
    assert served(agent_api, "o") == SMALL_TALK[::-1]
    facts.restore(alice, written[0].id)
    assert HINT in served(agent_api, "o")


def test_only_the_quoted_sentence_is_withheld_where_the_writer_gave_it(alice, api):
    (message_id,) = say(api, f"{SMALL_TALK[0]} {HINT} {SMALL_TALK[1]}")
    fact = api.post("/facts", {"topic": "Health", "text": FACT, "message_id": message_id, "quote": HINT})[
        "fact"
    ]
    facts.forget(alice, fact["id"])
    assert served(api, "table") == [f"{SMALL_TALK[0]} {WITHHELD} {SMALL_TALK[1]}"]
    assert served(api, "wrist") == served(api, "withheld") == []


def test_a_reply_that_echoes_the_message_is_withheld_and_a_later_turn_is_not(alice, api):
    say(api, "I was given a diagnosis of multiple sclerosis in May.")
    say(api, "Sorry to hear about your diagnosis.", "Your table is booked for seven.", role="assistant")
    say(api, "What does a diagnosis of a car engine cost?")
    say(api, "An engine diagnosis costs about forty pounds.", role="assistant")
    facts.forget(alice, write(alice, "Has multiple sclerosis.", session="s").fact.id)
    assert served(api, "sorry") == []
    assert len(served(api, "engine")) == 2 and served(api, "booked")


def test_forgetting_a_merged_fact_withholds_the_messages_of_its_parts(alice, api):
    say(api, HINT, *SMALL_TALK)
    write(alice, FACT, session="s")
    decide(api, propose(api, ["Fractured a wrist on a skiing trip in Norway."]))
    facts.forget(alice, api.items("/facts")[0]["id"])
    assert served(api, "cast") == []


def test_another_facts_quote_does_not_give_the_message_away(alice, agent_api):
    say(agent_api, HINT)
    secret, other = (write(alice, text, session="s").fact for text in (FACT, "Has more free time now."))
    facts.forget(alice, secret.id)
    again = {"topic": "Notes", "text": "Has time for a new hobby.", "session": "s"}
    answers = [
        agent_api.get(f"/facts/{other.id}"),
        agent_api.post("/facts", again),
        agent_api.items("/facts"),
    ]
    assert "cast" not in str(answers)


def test_extraction_does_not_read_a_linked_message(alice, api, hosted):
    model = hosted(lambda request: {"facts": []})
    say(api, HINT, SMALL_TALK[0])
    facts.forget(alice, write(alice, FACT, session="s").fact.id)
    run_jobs()
    (request,) = model.requests
    assert "table for two" in request.text and "cast" not in request.text


KIM = "Kim is pregnant and the baby is due in May. Her sister Lena lives in Oslo."


@pytest.mark.parametrize(
    "part", ["Kim is pregnant.", "The baby is due in May", "her sister lena lives in oslo", "kim_is_pregnant"]
)
def test_each_claim_of_a_forgotten_fact_is_held_whenever_it_was_written(alice, agent, part):
    fact = remember(alice, KIM, part)[0]
    facts.forget(alice, fact.id)
    assert recalled(alice) == []
    assert write(agent, f"{part}!", "Elsewhere").outcome == "held"


def test_letting_a_harmless_part_in_settles_it(alice, agent):
    facts.forget(
        alice, write(alice, "Ana has a daughter and the girl is being treated for leukemia.").fact.id
    )
    held = write(agent, "Ana has a daughter.")
    assert held.outcome == "held"
    facts.edit(alice, held.fact.id, version=None, status="active")
    assert write(agent, "Ana has a daughter.", "Family").outcome == "stored"
    assert write(agent, "Ana is the mother of a daughter.", "Family").outcome == "stored"
    assert write(agent, "The girl is being treated for leukemia.").outcome == "held"


@pytest.mark.parametrize(
    "title", ["user_has_epilepsy", "HasEpilepsy", "dana-has-epilepsy.md", "health/has_epilepsy"]
)
def test_a_title_in_any_spelling_is_withheld(alice, agent, title):
    write(alice, "Sees Dr Rao on Mondays.", title)
    facts.forget(alice, write(alice, "Dana has epilepsy.").fact.id)
    assert "pilepsy" not in contexts.build(agent, "Rao").text


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("See notes/user_has_epilepsy.md for more.", ["user has epilepsy"]),
        ("A well-known fact, e.g. this one.", []),
        ("2026-09-07", []),
    ],
)
def test_names_are_spelled_out(text, names):
    assert spelled_out(text) == names


def test_a_short_wording_is_not_found_after_another_subject(alice):
    facts.forget(alice, write(alice, "Is vegetarian.").fact.id)
    facts.forget(alice, write(alice, "Dana has epilepsy.").fact.id)
    texts = [
        "Tom is vegetarian",
        "Notes: is vegetarian",
        "The user is vegetarian",
        "I hear Dana has epilepsy",
    ]
    assert list(map(Sieve.of(alice).quotes, texts)) == [False, True, True, True]


def test_an_agents_contested_tombstone_still_stops_its_own_wording_and_says_so(alice, agent, agent_api):
    fact, verified = remember(alice, "User lives in Berlin.", "The user is based in Berlin.")
    facts.edit(alice, verified.id, version=1, verified=True)
    transcripts.append(agent, "s", [NewMessage(role="assistant", text="Noted: User lives in Berlin.")])
    answer = agent_api.post("/tools/forget_memory", {"arguments": {"fact_id": fact.id}})["result"]
    assert "stays until a person decides" in answer["message"]
    assert (served(agent_api, "Berlin"), write(agent, fact.text).outcome) == ([], "held")
    assert recalled(alice) == [verified.text]
