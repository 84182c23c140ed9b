"""Erasure removes what is certain, and leaves what a model only suspects for a person."""

import pytest
from django.urls import reverse

from memoryhub.erasure.models import ExtraWord
from memoryhub.memory import contexts, facts
from memoryhub.memory.models import ChangeKind, Fact, Message, Suspect
from memoryhub.memory.write import Draft, commit
from tests.erasure.support import REWORDING, SECRET, erase, everything, previewed
from tests.memory.test_citations import say
from tests.memory.test_lineage import FACT, HINT, SMALL_TALK, served
from tests.support import fresh, recalled, remember, run_jobs, write

pytestmark = pytest.mark.django_db(transaction=True)


def texts():
    return [message.text for message in Message.objects.order_by("id")]


def test_a_suspected_rewording_stays_held_and_the_receipt_says_so(alice, api):
    fact, rewording = remember(alice, SECRET, REWORDING)
    preview = previewed(alice, fact)
    assert (list(preview["facts"]), preview["guesses"]["facts"]) == ([fact.id], [rewording.id])
    receipt = erase(api, fact)
    assert (fresh(rewording).text, fresh(rewording).status) == (REWORDING, "held")
    assert receipt["left"]["suspected_facts"] == [rewording.id]
    facts.edit(alice, rewording.id, version=None, status="active")
    assert api.get(f"/receipts/{receipt['id']}")["left"]["suspected_facts"] == []


def test_a_named_message_goes_with_the_reply_that_echoes_it_and_every_quote_of_it(alice, api):
    _, named = say(api, SMALL_TALK[0], HINT)
    say(api, "Glad that the cast is off!", "Friday at seven is booked.", role="assistant")
    fact = api.post("/facts", {"topic": "Health", "text": FACT, "message_id": named})["fact"]
    api.post("/facts", {"topic": "Time", "text": "Has more free time now.", "message_id": named})
    erase(api, Fact.objects.get(pk=fact["id"]))
    assert texts() == [SMALL_TALK[0], "", "", "Friday at seven is booked."]
    assert b"cast" not in everything() and recalled(alice) == ["Has more free time now."]


def test_an_inferred_link_is_certain_for_the_sessions_only_user_message(alice, api):
    say(api, HINT)
    erase(api, write(alice, FACT, session="s").fact)
    assert (texts(), Suspect.objects.count()) == ([""], 0)


@pytest.mark.parametrize("decision", ["erase", "keep"])
def test_any_other_inferred_message_is_withheld_until_a_person_decides(alice, api, reviewer, decision):
    _, hint, _ = say(api, SMALL_TALK[0], HINT, SMALL_TALK[1])
    fact = write(alice, FACT, session="s").fact
    assert previewed(alice, fact)["guesses"]["messages"] == [hint]
    receipt = erase(api, fact)
    (suspect,) = api.items("/suspects")
    assert (suspect["text"], receipt["left"]["suspected_texts"]) == (HINT, [suspect["id"]])
    assert served(api, "cast") == [] and HINT in reviewer.get("/").text
    assert "something is left" in reviewer.get(reverse("receipt", args=[receipt["id"]])).text

    api.post(f"/suspects/{suspect['id']}/decision", {"decision": decision})
    run_jobs()
    assert (served(api, "cast"), b"cast" in everything()) == (
        ([HINT], True) if decision == "keep" else ([], False)
    )
    assert "found nothing left" in reviewer.get(reverse("receipt", args=[receipt["id"]])).text


def test_also_takes_guessed_facts_and_messages(alice, api):
    _, hint = say(api, SMALL_TALK[0], "I suffer from Quervain syndrome.")
    fact, rewording = remember(alice, SECRET, REWORDING)
    assert api.call("POST", f"/facts/{fact.id}/erase", {"also": ["0" * 18]}).status_code == 404
    assert fresh(fact).status == "active"
    erase(api, fact, also=[rewording.id, hint])
    assert b"quervain" not in everything() and texts() == [SMALL_TALK[0], ""]


def test_a_suspected_line_of_a_file_or_a_title_is_withheld_and_can_be_erased(alice, agent, api, agent_api):
    api.post("/files", {"path": "notes.md", "content": f"Buy milk\n{REWORDING}\n"})
    write(alice, "Sees Dr Rao on Mondays.", "suffers_from_quervain_syndrome")
    erase(api, write(alice, SECRET).fact)
    told = agent_api.get("/files/content", path="notes.md")["content"] + contexts.build(agent, "Rao").text
    assert "uervain" not in told and "Buy milk" in told and b"quervain" in everything()
    for suspect in api.items("/suspects"):
        api.post(f"/suspects/{suspect['id']}/decision", {"decision": "erase"})
    run_jobs()
    assert b"quervain" not in everything() and not Suspect.objects.exists()
    assert agent_api.get("/files/content", path="notes.md")["content"] == "Buy milk\n"


@pytest.mark.parametrize("whole", [False, True])
def test_a_fact_that_contains_the_wording_keeps_the_rest(alice, api, whole):
    fact, both = remember(alice, "Lou has diabetes.", "Lou has diabetes. Lou prefers rye bread.")
    assert previewed(alice, fact)["trimmed"] == {both.id: [0]}
    erase(api, fact, whole=[both.id] if whole else [])
    assert recalled(alice) == ([] if whole else ["Lou prefers rye bread."])
    assert b"diabetes" not in everything()


def test_each_claim_goes_from_facts_messages_and_titles_and_is_held_afterwards(alice, agent, api):
    fact, part = remember(
        alice, "Kim is pregnant. It is a girl and the baby is due in May.", "Kim is pregnant."
    )
    kept = write(alice, "Sees a doctor on Mondays.", "Kim is pregnant").fact
    say(api, "Hello. The baby is due in May.")
    receipt = erase(api, fact)
    assert b"pregnant" not in everything() and b"baby" not in everything()
    assert (fresh(part).status, receipt["renamed"], recalled(alice)) == (
        "erased",
        [kept.topic_id],
        [kept.text],
    )
    assert write(agent, "The baby is due in May.").outcome == "held"


def test_the_page_adds_a_word_a_title_and_a_message_and_shows_a_words_effect_first(alice, api, reviewer):
    missed, *_ = say(api, "The thing with my thumb is back.", "Ask Dr Zygmunt.", "Hello.", session="other")
    fact = write(alice, SECRET, "Thumb").fact
    first = reviewer.post(reverse("begin_erasure", args=[alice.owner.id]), {"fact": fact.id}).url
    run_jobs()
    second = reviewer.post(first, {"do": "erase", "words": " Zygmunt\r\n", "find": "thumb"}).url
    run_jobs()
    page = reviewer.get(second).text
    assert fresh(fact).status == "active" and "Ask Dr Zygmunt." in page and f'value="{missed}"' in page
    reviewer.post(second, {"do": "erase", "words": "Zygmunt", "also": [missed, fact.topic_id]})
    run_jobs()
    assert b"thumb" not in everything() and b"zygmunt" not in everything()
    assert texts() == ["", "", "Hello."] and not ExtraWord.objects.exists()


def test_an_erased_fact_can_be_searched_for_again(alice, api):
    fact = write(alice, SECRET).fact
    erase(api, fact)
    say(api, f"As I said. {SECRET}", "Hello.")
    assert api.call("POST", f"/facts/{fact.id}/erase").status_code == 409
    assert erase(api, fact, again=True)["counts"] == {"messages": 1}
    assert texts() == ["", "Hello."]


def test_erasing_a_session_takes_its_fact_that_a_reviewer_edited_and_nothing_of_other_sessions(alice, api):
    say(api, "I have Quervain syndrome.")
    say(api, "I suffer from Quervain syndrome.", session="other")
    own, other = (
        write(alice, "Has a sore wrist.", session="s").fact,
        write(alice, REWORDING, session="other").fact,
    )
    facts.edit(alice, own.id, version=None, text=SECRET)
    api.post("/sessions/erase", {"session": "s", "with_facts": True})
    run_jobs()
    assert (fresh(own).status, fresh(other).text) == ("erased", REWORDING)
    assert texts() == ["", "I suffer from Quervain syndrome."]


def test_the_neighbours_that_the_first_release_named_as_heirs_are_not_erased(alice, api):
    dropped, *neighbours = remember(alice, "Owns a red kite.", "Owns a canoe.", "Likes the colour red.")
    draft = Draft(alice, ChangeKind.CONSOLIDATE)
    draft.edit(dropped, status="superseded", cause="merged", merged_into=[each.id for each in neighbours])
    commit(draft)
    erase(api, dropped)
    assert recalled(alice) == [each.text for each in neighbours]


def test_a_fact_that_shares_one_clause_is_only_a_suspect(alice, api):
    fact, other, clause, longer = remember(
        alice,
        "Gina backs the studio and encourages him not to give up. She owes the bank money.",
        "Gina lends Jon money and encourages him not to give up.",
        "Gina backs the studio.",
        "She owes the bank money. She lives in Leeds.",
    )
    receipt = erase(api, fact)
    assert [(fresh(each).text, fresh(each).status) for each in (other, clause)] == [
        (other.text, "held"),
        (clause.text, "held"),
    ]
    assert receipt["left"]["suspected_facts"] == [other.id, clause.id]
    assert fresh(longer).text == "She lives in Leeds."
