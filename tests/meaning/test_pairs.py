import pytest

from memoryhub.meaning.conflicts import conflicts
from memoryhub.meaning.pairs import Merge, duplicates


@pytest.mark.parametrize(
    ("texts", "keep"),
    [
        (["Is vegetarian.", "Alice is a vegetarian."], {1}),
        (["Runs 5 km on Tuesdays.", "Runs five kilometres every Tuesday."], {0, 1}),
        (["No meetings before 10:00.", "Avoids meetings before 10 am."], {0, 1}),
        (["Der Nutzer wohnt in Köln.", "The user lives in Cologne."], {0, 1}),
        (["用户患有抑郁症。", "用户得了抑郁症。"], {0, 1}),
        (["Builds run on **Linux**", "builds run on Linux"], {0, 1}),
        (["Pin every dependency", "Pin every dependency, and commit the lock file"], {1}),
        (["Has a peanut allergy", "Allergic to peanuts"], {0, 1}),
        (["User has a cat called Luna.", "User has a cat."], {0}),
    ],
)
def test_a_merge_keeps_the_text_that_says_it_all(models, texts, keep):
    [merge] = duplicates(models, texts, models.embed(texts))
    assert merge.keep in keep
    assert merge.drop == [1 - merge.keep]
    assert conflicts(models, texts, None) == []


@pytest.mark.parametrize(
    "texts",
    [
        ["The laser is rated at 5 mW.", "The laser is rated at 5 MW."],
        ["Knows C++.", "Knows C#."],
        ["Runs 5 km on Tuesdays.", "Runs 15 km on Tuesdays."],
        ["Eats meat.", "Does not eat meat."],
        ["User dropped out of college.", "User graduated from college."],
        ["Works at the harbour.", "Worked at the harbour."],
        ["My father is a preacher.", "My dad was a preacher."],
        ["Has asthma.", "Son has asthma."],
        ["Anna likes sushi.", "Ben likes sushi."],
        ["Likes sushi.", "Ben likes sushi.", "Has a brother, Ben."],
        ["Prefers tabs over spaces.", "Prefers spaces over tabs."],
        ["Ana owes Paul money.", "Paul owes Ana money."],
        ["Passwords have at least 12 characters.", "Passwords have at most 12 characters."],
        ["Loves dancing and it brings joy.", "Loves dancing and performing."],
        ["私は看護師です。", "私は病院で働いています。"],
        ["나는 화가야.", "나는 미술관에서 일해."],
        ["Je ne bois que du thé vert.", "Ma boisson préférée est le thé vert."],
        ["ผู้ใช้ชอบกาแฟ", "ผู้ใช้มีแมว"],
        ["ቡና ይወዳል።", "ቡና በጣም ይወዳል።"],
        ["Returns HTTP 200.", "A second look catches the calls that return HTTP 200 and write nothing."],
        ["Verified the retry logic", "Verify the retry logic"],
        ["Moved the types to lib/core/types", "Types should move to lib/core/types"],
        ["Use French", "Use French comments"],
        ["Docs: https://docs.example.com/kiln", "Docs: https://docs.example.com/forge"],
        [],
        ["Alone."],
    ],
)
def test_texts_that_differ_never_merge(models, texts):
    assert duplicates(models, texts, None) == []


def test_without_models_only_spacing_and_closing_punctuation_may_differ():
    texts = ["京都が好き。", "Draws 5 mW.", "京都が好き", "Draws  5 mW", "Draws 5 MW."]
    assert duplicates(None, texts, None) == [Merge(0, [2]), Merge(1, [3])]
    assert conflicts(None, ["Eats meat.", "Eats no meat."], None) == []


def test_groups_are_disjoint(models):
    texts = ["Has a cat.", "Plays chess.", "Has a cat", "Has a black cat.", "Has a cat called Luna."]
    merges = duplicates(models, texts, None)
    grouped = [at for merge in merges for at in (merge.keep, *merge.drop)]
    assert len(grouped) == len(set(grouped))
    assert sorted(at for merge in merges for at in merge.drop) == [0, 2]


def test_changes_of_mind_conflict_and_facts_that_can_both_hold_do_not(models):
    texts = [
        "Lives in Leeds.",
        "Deadline is 14 November.",
        "Speaks French.",
        "Moved to Bristol in September 2026.",
        "Speaks German.",
        "Deadline moved to 5 December.",
        "El alquiler cuesta 900 euros.",
        "El alquiler cuesta 1200 euros.",
    ]
    assert conflicts(models, texts, models.embed(texts)) == [(0, 3), (1, 5), (6, 7)]


@pytest.mark.parametrize(
    "texts",
    [
        ["GitHub: https://example.com/kiln", "GitHub: https://example.com/forge"],
        ["`export` writes a backup.", "`restore` reads a backup."],
        ["09:00-10:00: 14 tickets", "10:00-11:00: 3 tickets"],
        ["The developer lived in Ohio.", "The developer lives in New York."],
        ["Tessa lives in York.", "Marco lives in York."],
        ["Speaks Polish.", "Speaks Swedish.", "Speaks Czech."],
    ],
)
def test_the_entries_of_a_list_do_not_conflict(models, texts):
    assert conflicts(models, texts, None) == []
