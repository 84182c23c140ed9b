import pytest
from hypothesis import given
from hypothesis import strategies as st

from memoryhub.meaning.languages import readable
from memoryhub.meaning.scripts import claims, passages, phrases, sentences


def test_a_text_is_readable_unless_it_has_words_in_a_script_that_the_models_lack():
    assert all(map(readable, ["Zoë 🐈", "5 μm", "京都が好き。", "Живёт в Москве.", "ผู้ใช้ชอบกาแฟ", "मैं ठीक हूँ।"]))
    assert not any(map(readable, ["ቡና ይወዳል።", "The cat is called பூனை."]))


def test_a_language_that_the_models_lack_is_unreadable_in_a_known_script_too():
    unknown = ["Mtumiaji anaishi Nairobi na familia yake.", "Mae hi'n byw yng Nghaerdydd gyda'i chwaer."]
    assert not any(map(readable, unknown))
    assert all(
        map(readable, ["Salary is 70k", "Uses Redis.", "`kubectl` ns: prod-eu", "Asuu Turussa yksin."])
    )


@pytest.mark.parametrize(
    ("text", "clauses"),
    [
        ("Kim is pregnant and the baby is due in May.", ["Kim is pregnant", "the baby is due in May."]),
        (
            "Ana tiene ansiedad y toma sertralina cada día.",
            ["Ana tiene ansiedad", "toma sertralina cada día."],
        ),
        ("用户已经怀孕了，预产期在五月。", ["用户已经怀孕了", "预产期在五月。"]),
        ("Is allergic to penicillin and shellfish.", []),
    ],
)
def test_claims_are_sentences_and_their_independent_clauses(text, clauses):
    assert claims(f"{text}\nLou bakes.") == [text, *clauses, "Lou bakes."]


def test_a_sentence_need_not_start_with_a_capital():
    assert sentences("i am vegan. book a table, e.g. at six") == ["i am vegan.", "book a table, e.g. at six"]


def test_sentences_end_inside_a_quotation_too():
    assert sentences('"I am sick. I told nobody." Then he left.') == [
        '"I am sick.',
        'I told nobody."',
        "Then he left.",
    ]


@given(
    st.lists(st.sampled_from([*'.!?"(*) \n\u2028\ud800。', "Dr", "She ran", " and ", "猫", "1"])).map("".join)
)
def test_pieces_are_substrings_and_no_letter_is_lost(text):
    assert all(claim and claim in text for claim in claims(text))
    assert "".join("".join(sentences(text)).split()) == "".join(text.split())


def test_sentences_end_at_stops_and_lines_but_not_in_numbers_or_titles():
    text = 'Dr. Ames paid 1.5 euros. She said "no!" Why?\n- a bullet\n京都が好き。猫がいる。'
    assert sentences(text) == [
        "Dr. Ames paid 1.5 euros.",
        'She said "no!"',
        "Why?",
        "- a bullet",
        "京都が好き。",
        "猫がいる。",
    ]


def test_clauses_part_at_commas_conjunctions_and_json():
    assert phrases("Earns 1,200 euros, and rents at 9:30 but saves") == [
        "Earns 1,200 euros",
        "rents at 9:30",
        "saves",
    ]
    assert "Is vegetarian." in phrases('{"memories": ["Is vegetarian.", "Has a cat."]}')


@pytest.mark.parametrize("length", [1, 60, 61, 105, 106, 400])
def test_passages_cover_every_word(length):
    words = [f"w{number}" for number in range(length)]
    found = [passage.split() for passage in passages(" ".join(words))]
    assert {word for passage in found for word in passage} == set(words)
    assert max(map(len, found)) <= 60
