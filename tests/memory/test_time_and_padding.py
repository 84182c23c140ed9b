from datetime import date, timedelta

import pytest
from django.utils import timezone

from memoryhub.meaning.relative_dates import days_meant
from memoryhub.memory import contexts, recall
from memoryhub.tools import gate
from tests.benchmarks import labelled
from tests.support import remember, write

WEDNESDAY = date(2024, 6, 12)


@pytest.mark.parametrize(
    ("question", "first", "last"),
    [
        ("What did I do yesterday?", "06-11", "06-11"),
        ("And the day before yesterday?", "06-10", "06-10"),
        ("May I ask what we did two weeks ago?", "05-27", "06-02"),
        ("What did I say last Wednesday?", "06-05", "06-05"),
        ("What changed in the past 3 days?", "06-09", "06-12"),
        ("What is new this month?", "06-01", "06-12"),
        ("Was habe ich letzten Monat gekauft?", "05-01", "05-31"),
        ("Was war vor 10 Tagen?", "06-02", "06-02"),
        ("¿Qué hice la semana pasada?", "06-03", "06-09"),
        ("Qu’ai-je fait hier ?", "06-11", "06-11"),
        ("Что я делал в прошлом месяце?", "05-01", "05-31"),
        ("昨日何をしましたか", "06-11", "06-11"),
        ("我三天前做了什么", "06-09", "06-09"),
        ("어제는 뭐 했지?", "06-11", "06-11"),
    ],
)
def test_relative_dates(question, first, last):
    days = days_meant(question, WEDNESDAY)
    assert (str(days.first), str(days.last)) == (f"2024-{first}", f"2024-{last}")


@pytest.mark.parametrize(
    "question", ["May we go?", "Was ist hier los?", "Who is Ayers?", "99999 years ago", "# days ago", ""]
)
def test_other_words_are_no_dates(question):
    assert days_meant(question, WEDNESDAY) is None


def test_a_question_about_a_time_gets_the_facts_from_then(alice):
    now = timezone.now()
    last_month = now.replace(day=1) - timedelta(days=20)
    write(alice, "Went to the dentist yesterday.", observed_at=now - timedelta(days=200))
    write(alice, "Bought a lamp.", observed_at=now - timedelta(days=100))
    write(alice, "Bought a kayak.", observed_at=last_month)
    write(alice, "Repainted the shed.", observed_at=now - timedelta(days=1))
    write(alice, "Called the bank.")
    assert recall.search(alice, "What did I do yesterday?")[0].fact.text == "Repainted the shed."
    assert recall.search(alice, "Was habe ich letzten Monat gekauft?")[0].fact.text == "Bought a kayak."
    assert f"Today is {now:%a %Y-%m-%d}." in contexts.build(alice, "").text


def test_only_a_question_about_the_past_finds_what_has_ended(alice):
    now = timezone.now()
    write(alice, "Is in Rome.", observed_at=now - timedelta(days=4), valid_to=now - timedelta(seconds=1))
    assert recall.search(alice, "Where is the user?") == []
    assert "true until" in contexts.build(alice, "Where was the user yesterday?").text


def test_an_unrelated_question_gets_no_padding_and_a_broad_one_loses_nothing(alice, agent):
    remember(alice, *dict.fromkeys(case[0] for case in labelled.updates("tune")[1][:50]))
    pinned = write(alice, "Is called Ann.", pinned=True).fact
    allergies = remember(
        alice, *(f"Is allergic to {food}." for food in ("soy", "kiwi", "milk", "wasps", "dust"))
    )
    for question in (
        "What is the capital of Mongolia?",
        "Wie tief ist der Baikalsee?",
        "Who won the Nobel prize today?",
    ):
        context = contexts.build(agent, question)
        assert context.fact_ids[0] == pinned.id
        assert len(context.fact_ids) <= 4
        assert "Topics" in context.text
        assert gate.call(agent, "search_memory", {"query": question}).count("\n- [") <= 3
    assert {fact.id for fact in allergies} <= set(
        contexts.build(agent, "What is the user allergic to?").fact_ids
    )
