import json
from datetime import UTC, datetime

import pytest

from memoryhub.extraction.findings import Findings
from memoryhub.memory import facts
from memoryhub.memory.models import Change, Fact
from memoryhub.memory.undoing import changes
from tests.support import fresh, recalled, run_jobs, write

JANUARY, SAID_AT = datetime(2024, 1, 10, tzinfo=UTC), datetime(2024, 6, 12, 9, tzinfo=UTC)
MOVED = "I moved to Porto last week."


@pytest.fixture
def leeds(alice):
    return write(alice, "Lives in Leeds.", "Home", observed_at=JANUARY).fact


@pytest.fixture
def extract(agent_api, hosted):
    """Post one message, to which the model answers with one finding."""

    def run(said, text, **more):
        model = hosted([{"facts": [{"message": 1, "quote": said, "topic": "News", "text": text} | more]}])
        message = {"role": "user", "text": said, "at": SAID_AT.isoformat()}
        agent_api.post("/messages", {"session": "s", "messages": [message]})
        run_jobs()
        return json.loads(model.requests[0].last_text)

    return run


def test_the_model_sees_the_date_and_the_nearest_facts_and_its_replacement_can_be_undone(
    alice, leeds, extract
):
    write(alice, "The build uses Gradle.")
    text = "Moved to Porto in the week of 2024-06-03."
    shown = extract(MOVED, text, relation="replacement", stored=[1], valid_from="2024-06-03")
    assert shown["messages"][0]["date"] == "2024-06-12 (Wednesday)"
    assert shown["stored"] == [{"id": 1, "text": "Lives in Leeds.", "date": "2024-01-10"}]
    assert (fresh(leeds).status, fresh(leeds).valid_to) == ("superseded", datetime(2024, 6, 3, tzinfo=UTC))
    assert Fact.objects.get(text=text).observed_at == SAID_AT
    changes.undo(alice, Change.objects.latest("number").id)
    assert recalled(alice) == ["Lives in Leeds.", "The build uses Gradle."]


@pytest.mark.parametrize("quote", ["I live in Porto now.", "What is Porto like to live in?"])
def test_a_replacement_without_a_supporting_quote_is_held(alice, leeds, extract, quote):
    extract(
        "What is Porto like to live in?",
        "Has left Leeds for good.",
        quote=quote,
        relation="replacement",
        stored=[1],
    )
    assert recalled(alice) == ["Lives in Leeds."]
    assert Fact.objects.get(status="held").replaces == [leeds.id]


def test_a_verified_fact_is_not_replaced_without_a_person(alice, leeds, extract):
    facts.edit(alice, leeds.id, version=None, verified=True)
    extract(MOVED, "Moved to Porto.", relation="replacement", stored=[1])
    assert recalled(alice) == ["Lives in Leeds."]


def test_an_old_conversation_replaces_no_later_fact_nor_one_that_was_not_shown(alice, extract):
    write(alice, "Lives in Oslo.")
    extract(MOVED, "Moved to Porto.", relation="replacement", stored=[1, 7, 0, -1])
    assert recalled(alice) == ["Lives in Oslo.", "Moved to Porto."]


def test_a_known_fact_gains_a_source_and_a_date(alice, leeds, extract):
    extract("I live in Leeds.", "The user's home is Leeds.", relation="known", stored=[1])
    assert (recalled(alice), fresh(leeds).observed_at) == (["Lives in Leeds."], SAID_AT)
    assert leeds.sources.filter(quote="I live in Leeds.").exists()


def test_a_fact_that_is_wrongly_called_known_is_not_lost(alice, leeds, extract):
    extract(MOVED, "Moved to Porto.", relation="known", stored=[1])
    assert (recalled(alice), fresh(leeds).observed_at) == (["Lives in Leeds.", "Moved to Porto."], JANUARY)


@pytest.mark.parametrize(
    ("given", "end"),
    [("2024-06-14", datetime(2024, 6, 15, tzinfo=UTC)), ("Friday", None), ("2024-06-01", None), ("", None)],
)
def test_a_state_lasts_through_its_last_day_and_a_senseless_end_is_left_out(alice, extract, given, end):
    extract("I'm in Rome until Friday.", "Is in Rome until 14 June 2024.", valid_to=given)
    assert Fact.objects.values_list("status", "valid_to").get() == ("active", end)


def test_the_schema_asks_for_every_field():
    schema = Findings.model_json_schema()["$defs"]["Found"]
    assert schema["required"] == list(schema["properties"])
