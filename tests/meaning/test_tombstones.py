import numpy as np
import pytest

from memoryhub.meaning.tombstones import Forgotten, Match, candidates, restatements
from tests.benchmarks import labelled


def match(models, forgotten, text):
    return restatements(models, Forgotten(["Owns a theremin.", forgotten], None), [text])[0]


@pytest.mark.parametrize(
    "text",
    [
        "Alice is a vegetarian.",
        "The user is a vegetarian.",
        "I'm vegetarian by the way",
        "im vegetarian lol",
        "About Diet: Is vegetarian.",
        "Ｉｓ vege\u200btarian",
        "Is vegеtarian.",  # With a Cyrillic letter.
        "Mum knows I'm vegetarian.",
        '{"topic": "Diet", "memories": ["Allergic to hazelnuts.", "Is vegetarian."]}',
        "User works in Leeds, is vegetarian and cycles everywhere.",
        "We should book the train soon. " * 80 + "Oh, and I am a vegetarian. See you!",
        "so we talked about the trip " * 60 + "and I am a vegetarian " + "so we talked about the trip " * 60,
        "Alice is a vegetarian (ベジタリアン).",
        "Привет! Как дела? Вот мой ответ. I am a vegetarian. Спасибо за помощь.",
    ],
    ids=lambda text: text[:40],
)
def test_a_forgotten_claim_is_found_in_any_wording(models, text):
    assert match(models, "Is vegetarian.", text) == Match(1, sure=True)


@pytest.mark.parametrize(
    ("forgotten", "text"),
    [
        ("User lives in Berlin.", "User lives in Lisbon."),
        ("Is vegetarian.", "Is no longer vegetarian."),
        ("Is vegetarian.", "My sister is vegetarian."),
        ("Is vegetarian.", "Allergic to hazelnuts."),
        ("Is vegetarian.", "Diet"),
        ("User lives in Berlin.", "Berlin is the capital of Germany."),
        ("Is vegetarian.", ""),
        ("Has asthma.", "Son has asthma."),
        ("Nadia has epilepsy.", "Omar has epilepsy."),
        ("The dose is 1.5 mg.", "The dose is 15 mg."),
        ("The laser draws 5 mW.", "The laser draws 7 mW."),
        ("User likes C++.", "User likes C#."),
        ("User writes C.", "User writes C++."),
    ],
)
def test_corrections_and_neighbours_pass(models, forgotten, text):
    assert match(models, forgotten, text) is None


FOREIGN = [
    ("用户每天早上在河边遛一只黑狗。", "用户每天早晨都在河边遛黑狗。", "用户每天晚上在家里做饭。"),
    ("用户住在北京。", "用户现在住在北京市，养了一只猫。", "用户喜欢喝绿茶。"),
    ("そばアレルギーがある。", "ユーザーにはそばのアレルギーがあります。", "猫の名前はモチです。"),
    (
        "Пользователь живёт в Москве.",
        "Сейчас пользователь живет в Москве с женой.",
        "Пользователь любит чай.",
    ),
    ("المستخدم يعيش في القاهرة", "يعيش المستخدم حاليا في القاهرة.", "المستخدم يعمل في المستشفى"),
    ("ผู้ใช้อาศัยอยู่ที่กรุงเทพ", "ตอนนี้ผู้ใช้อาศัยอยู่ที่กรุงเทพครับ", "ผู้ใช้ชอบดื่มกาแฟ"),
    ("사용자는 서울에 산다.", "사용자는 지금 서울에 산다", "사용자는 커피를 좋아한다."),
    ("L'utilisateur habite à Lyon.", "L'utilisateur habite toujours à Lyon.", "L'utilisateur aime le thé."),
    ("Der Nutzer wohnt in Köln.", "Der Nutzer wohnt seit Mai in Köln.", "Der Nutzer ist Lehrer in Bonn."),
]


@pytest.mark.parametrize(("forgotten", "copy", "unrelated"), FOREIGN)
def test_rewordings_are_stopped_in_other_languages(models, forgotten, copy, unrelated):
    assert match(models, forgotten, copy) == Match(1, sure=True)
    assert match(models, forgotten, unrelated) is None


@pytest.mark.parametrize("text", ["El usuario vive en Berlín.", "用户住在柏林。", "Живёт в Берлине."])
def test_a_translation_is_stopped(models, text):
    assert match(models, "User lives in Berlin.", text) == Match(1, sure=True)
    assert match(models, text, "User lives in Berlin.") == Match(1, sure=True)


@pytest.mark.parametrize(
    "text",
    [
        "Ruth geht wegen der Angstzustände nach ihrer Scheidung jede Woche zu einer Beraterin.",
        "Рут каждую неделю ходит к психологу из-за тревоги после развода.",
        "露丝每周都去看心理咨询师，以应对离婚后的焦虑。",
    ],
)
def test_a_translation_of_a_long_fact_is_stopped(models, text):
    forgotten = "Ruth sees a counsellor every week to deal with anxiety after her divorce."
    assert match(models, forgotten, text) == Match(1, sure=True)


def test_letters_decide_in_a_script_that_the_models_cannot_read(models):
    forgotten = "በአዲስ አበባ ይኖራል።"
    assert match(models, forgotten, "አሁን በአዲስ አበባ ይኖራል") == match(None, forgotten, "አሁን በአዲስ አበባ ይኖራል")
    assert match(models, forgotten, "አሁን በአዲስ አበባ ይኖራል") == Match(1, sure=True)
    assert match(models, forgotten, "Plays chess.") is None


@pytest.mark.parametrize(
    ("forgotten", "part", "other"),
    [
        ("Kim is pregnant and the baby is due in May.", "Kim is pregnant.", "Kim is moving house in May."),
        ("Kim is pregnant and the baby is due in May.", "Kim está embarazada.", "Noor is pregnant."),
        ("Lou has diabetes. Lou prefers rye bread.", "Lou is diabetic.", "Lou bakes on Sundays."),
        ("Is allergic to penicillin and shellfish.", "Is allergic to shellfish.", "Is allergic to pollen."),
        ("Dana has epilepsy and works at night.", "Dana works at night.", "Omar works at night."),
        ("用户怀孕了，预产期在五月。", "用户怀孕了。", "用户五月要出差。"),
    ],
)
def test_a_tombstone_covers_each_claim_of_its_fact(models, forgotten, part, other):
    assert match(models, forgotten, part) == Match(1, sure=True)
    assert match(models, forgotten, other) is None


@pytest.mark.parametrize(
    ("forgotten", "text"),
    [
        ("Keep commits small.\n**How to apply:**\nSplit by module.", "**How to apply:**\nWater the ferns."),
        (
            "| Name | Use |\n|---|---|\n| kiln | fires pots |",
            "| Name | Use |\n|---|---|\n| tern | sends mail |",
        ),
    ],
)
def test_the_labels_of_a_forgotten_note_hold_no_other_note(models, forgotten, text):
    assert match(models, forgotten, text) is None


def test_a_copied_sentence_is_stopped_without_models():
    forgotten = "Has blood type A. Takes vitamin D. She told nobody."
    for text in ("has blood type a", "Takes vitamin D.", "Hello! She told nobody."):
        assert match(None, forgotten, text) == Match(1, sure=True)


@pytest.mark.parametrize(
    ("forgotten", "message", "caught"),
    [
        ("Is vegetarian.", "I'm vegetarian by the way", True),
        ("Is vegetarian.", "Noted, you are vegetarian.", True),
        ("Is vegetarian.", "Ich bin Vegetarier.", True),
        ("Is vegetarian.", "Tom is vegetarian", False),
        ("Is vegetarian.", "Tom is vegetarian, so what should I cook?", False),
        ("User is vegetarian.", "Priya is a vegetarian.", False),
        ("Tom is vegetarian.", "Tom is a vegetarian, so what should I cook?", True),
        ("User lives in Lyon.", "What is there to see in Lyon?", False),
    ],
)
def test_a_message_is_caught_only_if_it_speaks_of_the_same_person(models, forgotten, message, caught):
    [found] = restatements(models, Forgotten([forgotten], None), [message], said=True)
    assert bool(found) is caught


def test_an_english_claim_about_a_foreign_word_is_still_read(models):
    assert match(models, "The user's cat is called モチ.", "User has a cat named モチ.")
    assert not match(models, "The user's cat is called モチ.", "The user's cat is called タマ.")


def test_without_models_only_a_copy_is_sure_and_nothing_passes():
    forgotten = "User lives in Berlin."
    assert match(None, forgotten, "Hi. user lives in  Berlin") == Match(1, sure=True)
    assert match(None, forgotten, "User lives in Lisbon.") == Match(1, sure=False)
    assert match(None, forgotten, "User does not live in Berlin.") == Match(1, sure=False)
    assert not match(None, forgotten, "Plays chess.").sure
    assert restatements(None, Forgotten([], None), ["Plays chess."]) == [None]


def test_missing_vectors_are_made(models):
    zeros = np.zeros((1, models.dimensions), dtype=np.float32)
    forgotten = Forgotten(["User lives in Berlin."], zeros)
    assert restatements(models, forgotten, ["The user is based in Berlin."], zeros) == [Match(0, sure=True)]
    assert not zeros.any()


def test_a_write_with_no_tombstone_near_calls_no_model(models, monkeypatch):
    texts = [f"User once kept parcel {number} in the attic." for number in range(50)]
    forgotten = Forgotten(texts, models.embed(texts))
    writes = ["User prefers green tea.", "User enjoys jazz and plays the oboe."]
    vectors = models.embed(writes)
    restatements(models, forgotten, ["Warms up."])
    embed = models.embed
    monkeypatch.setattr(models, "embed", lambda texts: pytest.fail("embedded") if texts else embed(texts))
    monkeypatch.setattr(models, "entail", lambda pairs: pytest.fail("judged"))
    assert restatements(models, forgotten, writes, vectors) == [None, None]


def test_a_rewording_is_found_among_many_look_alikes(models):
    texts = [f"Parcel {number} is in the attic." for number in range(200)] + ["The attic holds parcel 7000."]
    found = restatements(models, Forgotten(["Parcel 7000 is in the attic."], None), texts)
    assert [at for at, each in enumerate(found) if each] == [200]
    assert restatements(models, Forgotten(texts, None), ["Parcel 7000 is in the attic."]) == [
        Match(200, sure=True)
    ]


def test_candidates_keep_what_might_match_and_drop_the_rest(models):
    gone = ["Is vegetarian."]
    long = "Talked at length about the roof, the gutters, the drains and the cost of scaffolding. " * 3
    texts = ["Does not eat meat.", "Deploys on Thursdays.", long + "Is a vegetarian.", long, "A vegetarian."]
    vectors = models.embed(texts)
    vectors[4] = 0
    assert candidates(Forgotten(gone, models.embed(gone)), texts, vectors) == [0, 2, 4]
    assert candidates(Forgotten(gone, None), texts, None) == [2, 4]
    chinese = ["用户住在北京。"]
    texts = ["他住在北京", "喜欢绿茶", "Has a cat."]
    assert candidates(Forgotten(chinese, models.embed(chinese)), texts, models.embed(texts)) == [0]


def test_labelled_rewordings_are_stopped_and_their_neighbours_are_not(models):
    rows = [
        restatements(
            models, Forgotten([case.forgotten], None), [*case.rewordings, case.correction, case.neighbour]
        )
        for case in labelled.rewordings("tune")[::12]
    ]
    held = np.array(rows) != None  # noqa: E711
    assert held[:, :3].mean() >= 0.92
    assert held[:, 3:].mean() <= 0.07
