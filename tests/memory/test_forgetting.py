import pytest

from memoryhub.core.errors import Conflict, NotFound
from memoryhub.memory import contexts, facts, queries, recall, topics, transcripts, undoing
from memoryhub.memory.forgetting.sieve import WITHHELD, Sieve
from memoryhub.memory.models import Change, Fact
from memoryhub.memory.transcripts import NewMessage
from memoryhub.memory.write import NewFact, NewSource, cascades
from memoryhub.owners.models import Event
from tests.memory.test_writing import the_chain_still_verifies  # noqa: F401
from tests.support import fresh, recalled, remember, run_jobs, write

BERLIN, REWORDING = "User lives in Berlin.", "The user is based in Berlin."


def forget(scope, text, topic="Notes"):
    return facts.forget(scope, write(scope, text, topic).fact.id)


@pytest.mark.parametrize(
    "text",
    [
        "USER LIVES IN BERLIN",
        "user  lives\nin berlin!!",
        "User li\u200bves in\u00a0Ber\u00adlin…",
        "Userlives in Berlin .",
        "Ｕser lives in Berlin。",
    ],
)
def test_the_same_text_is_refused_in_any_topic_and_any_typing(alice, agent, text):
    forget(alice, BERLIN)
    result = write(agent, text, "Elsewhere")
    assert (result.outcome, result.fact) == ("refused", None)
    assert "erlin" not in str(Event.objects.get(kind="write.refused").detail)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("Likes C++", "Likes C#"),
        ("Likes C++", "Likes C"),
        ("Dose is 1.5", "Dose is 15"),
        ("Code 1 5", "Code 15"),
    ],
)
def test_a_text_that_differs_in_a_symbol_is_not_the_same(alice, old, new):
    forget(alice, old)
    assert write(alice, new).outcome != "refused"


def test_a_rewording_is_held_once_and_a_correction_passes(alice, agent, bob):
    stone = forget(alice, BERLIN)
    first, again = write(agent, REWORDING), write(agent, REWORDING.upper(), "Other")
    assert (first.outcome, first.fact.held_by, again.outcome, again.fact.id) == (
        "held",
        stone.id,
        "held",
        first.fact.id,
    )
    assert write(agent, "User has two cats. User lives in Berlin. User is 40.").outcome == "held"
    assert write(agent, "User lives in Lisbon.").outcome == "stored"
    assert write(bob, BERLIN).outcome == "stored"
    with pytest.raises(NotFound):
        facts.get(agent, first.fact.id)


def test_a_held_fact_can_be_let_in_or_kept_out(alice):
    stone = forget(alice, BERLIN)
    wanted, unwanted = remember(alice, REWORDING, "User resides in Berlin.")
    assert facts.edit(alice, wanted.id, version=1, status="active").outcome == "stored"
    facts.forget(alice, unwanted.id)
    assert write(alice, REWORDING).outcome == "duplicate"
    assert write(alice, unwanted.text).outcome == "refused"
    facts.restore(alice, stone.id)
    assert recalled(alice) == [BERLIN, REWORDING]
    assert not queries.tombstones(alice).exists()


def test_an_edit_cannot_bring_it_back(alice, agent):
    forget(alice, BERLIN)
    fact = write(agent, "User has a cat.").fact
    assert facts.edit(agent, fact.id, version=1, text=BERLIN).outcome == "refused"
    assert facts.edit(agent, fact.id, version=1, text=REWORDING).outcome == "held"
    assert recalled(alice) == ["User has a cat."]


def test_an_undo_cannot_bring_it_back(alice):
    fact = write(alice, BERLIN, "Home").fact
    facts.edit(alice, fact.id, version=1, text="User has a cat.")
    edit = Change.objects.latest("number")
    forget(alice, BERLIN)
    with pytest.raises(Conflict, match="forgotten"):
        undoing.undo(alice, edit.id)


def test_a_summary_cannot_bring_it_back(alice):
    stone = forget(alice, BERLIN)
    with pytest.raises(Conflict, match="forgotten"):
        topics.edit(alice, stone.topic_id, summary=REWORDING)


@pytest.mark.parametrize("reverse", ["restore", "undo"])
def test_forgetting_reaches_copies_and_summaries_and_is_reversed_whole(alice, reverse):
    fact, copy, other = remember(alice, BERLIN, REWORDING, "User has a cat.")
    same = write(alice, BERLIN, "Travel").fact
    facts.edit(alice, copy.id, version=1, status="disputed")
    topics.edit(alice, fact.topic_id, summary="The user has a cat. The user lives in Berlin.")
    facts.forget(alice, fact.id)
    forgetting = Change.objects.latest("number")
    later = write(alice, "User resides in Berlin.").fact
    assert recalled(alice) == [other.text]
    assert "Berlin" not in contexts.build(alice, "Where does the user live?").text

    facts.restore(alice, fact.id) if reverse == "restore" else undoing.undo(alice, forgetting.id)
    assert [fresh(each).status for each in (fact, copy, same, later)] == [
        "active",
        "disputed",
        "active",
        "active",
    ]
    assert "Berlin" in fresh(fact.topic).summary


def test_lifting_lets_the_text_be_learned_again(alice):
    stone = forget(alice, BERLIN)
    facts.lift(alice, stone.id)
    assert (fresh(stone).status, write(alice, BERLIN).outcome) == ("forgotten", "stored")


def test_an_agents_forgetting_hides_nothing_that_a_person_verified_until_a_person_confirms_it(alice, agent):
    fact, verified = remember(alice, BERLIN, REWORDING)
    facts.edit(alice, verified.id, version=1, verified=True)
    topics.edit(alice, fact.topic_id, summary="Lives in Berlin.")
    transcripts.append(agent, "s", [NewMessage(role="user", text="I live in Berlin.")])

    def reached():
        return recalled(alice), fresh(fact.topic).summary, len(transcripts.search(agent, "Berlin").items)

    facts.forget(agent, fact.id)
    assert reached() == ([REWORDING], "Lives in Berlin.", 1)
    facts.forget(alice, fact.id)
    assert (write(agent, BERLIN).outcome, reached()) == ("refused", ([], "", 0))
    undoing.undo(alice, Change.objects.latest("number").id)
    assert reached() == ([REWORDING], "Lives in Berlin.", 1)


def test_an_agents_tombstone_holds_the_same_text_until_a_person_confirms_it(alice, agent):
    stone = forget(agent, BERLIN)
    assert write(agent, BERLIN).outcome == "held"
    facts.forget(alice, stone.id)
    assert write(agent, BERLIN).outcome == "refused"


def test_deleting_a_topic_forgets_its_facts_and_hides_nothing_else(alice, agent):
    plus, sharp = write(alice, "Uses ranges.", "C++").fact, write(alice, "Uses LINQ.", "C#").fact
    topics.delete(alice, plus.topic_id)
    assert (recalled(alice), write(agent, plus.text, "C++").outcome) == ([sharp.text], "refused")
    facts.restore(alice, plus.id)
    assert [topic.title for topic in queries.topic_page(alice).items] == ["C++", "C#"]


def test_a_title_does_not_give_a_forgotten_fact_away_to_an_agent(alice, agent):
    forget(alice, "User has type 2 diabetes.", "Diabetes")
    write(alice, "Sees Dr Rao on Mondays.", "User has type 2 diabetes")
    assert "iabetes" not in str(queries.topic_page(agent).items) + contexts.build(agent, "health").text


def test_messages_that_state_it_are_not_found_whenever_they_were_written(alice, agent):
    before = [
        NewMessage(role="user", text="Hello. I live in Berlin, by the way."),
        NewMessage(role="tool", text='{"m": ["User lives in B\\u0065rlin."], "x": "Berlin"}'),
    ]
    transcripts.append(agent, "s", before)
    stone = forget(alice, BERLIN)
    transcripts.append(
        agent,
        "s",
        [
            NewMessage(role="assistant", text=REWORDING),
            NewMessage(role="user", text="Is Berlin Zoo open today?"),
        ],
    )
    assert [message.text for message in transcripts.search(agent, "berlin").items] == [
        "Is Berlin Zoo open today?"
    ]
    facts.restore(alice, stone.id)
    assert len(transcripts.search(agent, "berlin").items) == 4


def test_the_sieve_keeps_the_shape_of_values_and_the_other_lines(alice):
    forget(alice, BERLIN)
    sieve = Sieve.of(alice)
    assert sieve.value({"notes": [REWORDING, "Buy milk"], "n": 1}) == {
        "notes": [WITHHELD, "Buy milk"],
        "n": 1,
    }
    assert sieve.lines("# Notes\n- User lives in Berlin.\n- Buy milk\n", None) == "# Notes\n- Buy milk\n"
    assert "Berlin" not in sieve.lines("Buy milk\nUser lives\nin Berlin.", None)


def test_without_the_models_new_facts_wait_and_are_checked_when_they_arrive(
    alice, agent, bob, without_models
):
    fact, copy, other = remember(alice, BERLIN, REWORDING, "Has a cat.")
    facts.forget(alice, fact.id)
    outcomes = [
        write(agent, text).outcome for text in (BERLIN, "User resides in Berlin.", "Plays the cello.")
    ]
    assert (outcomes, recalled(alice)) == (["refused", "held", "held"], [other.text])
    assert write(bob, "Plays the cello.").outcome == "stored"

    without_models()
    run_jobs()
    assert recalled(alice) == [other.text, "Plays the cello."]
    assert (fresh(copy).status, fresh(copy).unsure) == ("held", False)
    assert not Fact.objects.filter(vector=None).exists()


def interleave(monkeypatch, action):
    """Run `action` once, between a write's checks and its transaction."""
    original, waiting = cascades.add_to, [action]

    def planned(plan):
        original(plan)
        if waiting:
            waiting.pop()()

    monkeypatch.setattr(cascades, "add_to", planned)


def test_a_tombstone_made_while_a_write_is_checked_still_wins(alice, agent, monkeypatch):
    fact = write(alice, BERLIN).fact
    interleave(monkeypatch, lambda: facts.forget(alice, fact.id))
    assert write(agent, REWORDING).outcome == "held"


def test_a_rewording_written_while_a_forgetting_is_checked_is_held(
    alice, agent, monkeypatch, django_capture_on_commit_callbacks
):
    fact = write(alice, BERLIN).fact
    interleave(monkeypatch, lambda: write(agent, REWORDING))
    with django_capture_on_commit_callbacks(execute=True):
        facts.forget(alice, fact.id)
    assert recall.search(agent, "Berlin") == []
    assert recalled(alice) == []


@pytest.mark.parametrize(
    ("forgotten", "message"),
    [
        ('{"locker": 4, "gym": "Quux"}', '{"locker": 4, "gym": "Quux"}'),
        ("The door code is 77441199.", '{"door": 77441199}'),
        ("住所は京都です。", 'Result: {"m": "\\u4f4f\\u6240\\u306f\\u4eac\\u90fd\\u3067\\u3059\\u3002"}'),
        ("Passport number is K7Z991100.", "Checked in with K7Z991100 at the gate."),
        ("Writes from ann.k@example.org.", "Sent to Ann.K@example.org!"),
        ("Her phone is 0113 496 0123.", "Calling 0113 496 0123 now."),
    ],
)
def test_the_sieve_sees_through_json_and_knows_a_facts_codes(alice, forgotten, message):
    forget(alice, forgotten)
    assert Sieve.of(alice).catches([message, '{"at": "2026-09-07", "count": 120000}']) == [True, False]


def test_a_held_correction_replaces_its_fact_when_it_is_released(alice, agent, without_models):
    forget(alice, "Owns a canoe.")
    home, job = (
        facts.edit(alice, write(alice, text).fact.id, version=1, status="active").fact
        for text in ("Lives in Berlin.", "Is a nurse.")
    )
    facts.edit(agent, home.id, version=None, text="Lives in Lisbon.")
    waiting = facts.edit(agent, job.id, version=None, text="Is a pilot.").fact
    facts.edit(alice, job.id, version=None, verified=True)
    without_models()
    run_jobs()
    assert (recalled(alice), fresh(waiting).status) == (["Is a nurse.", "Lives in Lisbon."], "held")


def test_one_of_two_forgotten_facts_with_the_same_wording_can_be_restored(alice):
    fact, _ = remember(alice, "Likes green tea.", "likes green tea")
    topics.delete(alice, fact.topic_id)
    facts.restore(alice, fact.id)
    assert recalled(alice) == ["Likes green tea."]


@pytest.mark.parametrize(
    ("secret", "elsewhere"),
    [
        ("User's phone is 415 555 0134.", "Couriers should text 415-555-0134 at the gate."),
        ("Passport number is K7Z991100.", "Booked the Lisbon flight with k7z991100."),
        ("Private address: ana@example.org", "The choir's minutes go to ana@example.org on Fridays."),
    ],
)
def test_a_forgotten_code_holds_any_fact_that_has_it_written_before_or_after(alice, agent, secret, elsewhere):
    before, other = remember(alice, elsewhere, "The bakery's number is 415 555 0199.")
    stone = forget(alice, secret)
    assert write(agent, f"{elsewhere} Ask first.").outcome == "held"
    assert recalled(alice) == [other.text]
    facts.restore(alice, stone.id)
    assert fresh(before).status == "active"


@pytest.mark.parametrize("link", ["x" * 100, "a1b2c3/" * 80])
def test_a_long_link_does_not_hide_a_claim(alice, agent, link):
    forget(alice, BERLIN)
    assert write(agent, f"User lives in Berlin according to https://example.com/{link}").outcome == "held"


def test_an_agents_tombstone_is_not_left_idle_for_want_of_the_models(alice, agent, without_models):
    fact, verified = remember(alice, BERLIN, "Sister sells bicycles in Berlin.")
    facts.edit(alice, verified.id, version=1, verified=True)
    facts.forget(agent, fact.id)
    assert recalled(alice) == [verified.text]
    without_models()
    run_jobs()
    assert (fresh(fact).cause, write(agent, REWORDING).outcome) == ("", "held")
    assert recalled(alice) == [verified.text]


def test_a_title_that_passed_one_tombstone_still_meets_the_next(alice, agent):
    write(alice, "Owns a kayak.", "User lives in Berlin")
    forget(alice, "Plays chess.")
    assert all("Berlin" in contexts.build(agent, "kayak").text for _ in range(2))
    forget(alice, BERLIN)
    assert not any("Berlin" in contexts.build(agent, "kayak").text for _ in range(2))


def test_an_agents_keyed_write_of_a_quoted_fact_runs_no_model_under_the_lock(alice, agent_api):
    said = NewSource(session="s", quote="I took up the cello after I moved to Berlin")
    [result] = facts.add(alice, [NewFact(topic="Notes", text="Plays the cello.", sources=[said])])
    forget(alice, BERLIN)
    again = {"topic": "Notes", "text": result.fact.text}
    for path, body in (("/facts", again), (f"/facts/{result.fact.id}/forget", None)):
        answer = agent_api.call("POST", path, body, headers={"Idempotency-Key": path})
        assert (answer.status_code, b"Berlin" in answer.content) == (200, False)


def test_a_tombstone_that_proves_contested_once_the_models_arrive_holds_nothing(alice, agent, without_models):
    fact, verified, other = remember(alice, BERLIN, REWORDING, "The user's home is in Berlin.")
    facts.edit(alice, verified.id, version=1, verified=True)
    facts.forget(agent, fact.id)
    assert recalled(alice) == [verified.text]
    without_models()
    run_jobs()
    assert (fresh(fact).cause, recalled(alice)) == ("contested", [verified.text, other.text])
