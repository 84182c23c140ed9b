from datetime import UTC, datetime

import numpy as np
import pytest

from memoryhub.meaning.models import unit
from memoryhub.meaning.ranking import EXACT, Ranking

FACTS = {
    "Which nuts are off limits?": "Allergic to hazelnuts.",
    "What about C++?": "Prefers C++ for games.",
    "What about C#?": "Prefers C# for tools.",
    "用户住在哪里？": "用户住在北京。",
    "他喜欢喝什么茶？": "用户喜欢喝绿茶。",
    "猫の名前は？": "猫の名前はモチ。",
    "Какие у него собаки?": "У пользователя есть собака.",
    "Что он думает о Москве?": "Любимый город — Москва.",
    "هل يحب قهوة؟": "يشرب المستخدم القهوة كل صباح",
    "ชอบกาแฟไหม": "ผู้ใช้ดื่มกาแฟทุกเช้า",
    "แมวชื่ออะไร": "ผู้ใช้มีแมวชื่อส้ม",
    "cafe zoe": "Meets Zoë at the café.",
}


def index(models, texts, titles=None, dates=None):
    ranking = Ranking(models.dimensions)
    ranking.extend(texts, models.embed(texts), titles or ["Notes"] * len(texts), dates or [None] * len(texts))
    return ranking


def rows(models, ranking, query, limit=10, allowed=None):
    return [row for row, _ in ranking.search(query, models.embed_query(query), limit, allowed)]


@pytest.mark.parametrize("question", FACTS)
def test_a_question_finds_its_fact_in_any_script(models, question):
    assert rows(models, index(models, list(FACTS.values())), question)[0] == list(FACTS).index(question)


def test_titles_and_dates_are_searched(models):
    dates = [datetime(2025, month, day, tzinfo=UTC) for month, day in ((3, 2), (3, 21), (8, 21))]
    ranking = index(models, ["Went swimming."] * 3, ["Lisbon", "Oslo", "Oslo"], dates)
    assert rows(models, ranking, "swimming in Lisbon")[0] == 0
    assert rows(models, ranking, "What happened on 20 March 2025?")[0] == 1
    assert rows(models, ranking, "What happened on March 1st?")[0] == 0
    for question in (
        "¿Qué pasó el 20 de marzo?",
        "Что было 20 марта?",
        "3月20日に何があった？",
        "On 2025-03-20?",
    ):
        assert rows(models, ranking, question)[0] == 1


def test_a_question_finds_a_fact_in_another_language(models):
    ranking = index(models, ["Plays the cello.", "Lives in Berlin.", "Has a dog."])
    for question, row in (("¿Dónde vive?", 1), ("他养宠物吗？", 2), ("На каком инструменте он играет?", 0)):
        assert rows(models, ranking, question)[0] == row


def test_a_hit_lifts_the_facts_recorded_with_it_but_stays_first():
    ranking = Ranking(4)
    days = [datetime(2025, 1, day, tzinfo=UTC) for day in (1, 1, 2)]
    ranking.extend(["The trip was long.", "A trip to Oslo.", "The trip was long."], None, [""] * 3, days)
    assert [row for row, _ in ranking.search("Oslo trip", None, 5)] == [1, 0, 2]


def test_removed_and_disallowed_rows_never_come_back(models):
    ranking = index(models, ["Likes tea.", "Likes green tea.", "Drinks tea daily."])
    ranking.remove(0)
    assert rows(models, ranking, "tea", allowed=np.array([True, False, True])) == [2]
    assert rows(models, ranking, "tea", allowed=np.array([True, False, False])) == []
    assert not ranking.vectors[0].any()


def test_without_vectors_only_shared_words_match(models):
    ranking = Ranking(models.dimensions)
    assert ranking.search("tea", None, 5) == []
    ranking.extend(["Likes tea.", "Has a cat."], None, ["", ""], [None, None])
    assert [row for row, _ in ranking.search("teas", None, 5)] == rows(models, ranking, "teas") == [0]
    assert rows(models, ranking, "") == rows(models, ranking, "tea", limit=0) == []


def test_adding_rows_one_by_one_gives_the_same_answers(models):
    texts = list(FACTS.values()) * 3
    vectors, grown = models.embed(texts), Ranking(models.dimensions)
    for at, text in enumerate(texts):
        grown.extend([text], vectors[at : at + 1], ["Notes"], [None])
    assert rows(models, grown, "games in C++", 3) == rows(models, index(models, texts), "games in C++", 3)
    assert grown.nbytes > grown.vectors.nbytes == vectors.nbytes


def test_a_large_index_finds_by_vector_alone_and_by_word_alone():
    size, rng = EXACT * 2, np.random.default_rng(0)
    vectors = unit(rng.normal(size=(size, 384)).astype(np.float32))
    ranking = Ranking(384)
    ranking.extend([f"item {number}" for number in range(size)], vectors, [""] * size, [None] * size)
    assert ranking.search("unheard", unit(vectors[77] + vectors[5000] * 0.8), 1)[0][0] == 77
    assert ranking.search("item 4242", unit(rng.normal(size=384).astype(np.float32)), 1)[0][0] == 4242
    allowed = np.arange(size) % 1000 == 1
    assert {row for row, _ in ranking.search("item", vectors[77], 50, allowed)} == set(
        np.flatnonzero(allowed)
    )
    assert len(ranking.search("item", vectors[77], 1000)) == 1000


def test_a_word_that_no_fact_has_is_matched_by_its_first_letters():
    ranking = Ranking(8)
    ranking.extend(["Mieszka w Krakowie.", "Lubi herbatę."], None, ["", ""], [None, None])
    assert [row for row, _ in ranking.search("Kraków", None, 5)] == [0]
