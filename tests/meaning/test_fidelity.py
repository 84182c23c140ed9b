import pytest
from hypothesis import given
from hypothesis import strategies as st

from memoryhub.meaning.alignment import align
from memoryhub.meaning.fidelity import Checker, Flags, check, supports

DOG = ["User has a dog named Rex.", "User walks the dog every morning."]


def test_a_faithful_merge_and_a_faithful_split_have_no_flags(models):
    merged = ["User has a dog named Rex and walks him every morning."]
    assert check(models, DOG, merged, []) == Flags([[], []], [[]])
    assert check(models, merged, DOG, []) == Flags([[]], [[], []])


def test_facts_that_are_only_joined_need_no_model_but_a_new_reason_is_invented(models, monkeypatch):
    before = ["Ines left the choir last year.", "Ines owns two old dogs."]
    reason = "Ines left the choir last year because Ines owns two old dogs."
    assert check(models, before, [reason], []).after == [["invented"]]
    monkeypatch.setattr(models, "entail", lambda pairs: pytest.fail("judged"))
    joined = "Ines left the choir last year, and Ines owns two old dogs."
    assert check(models, before, [joined], []) == Flags([[], []], [[]])


def test_a_fact_with_a_subject_of_its_own_may_change_its_article(models):
    assert check(
        models, ["The courier is bringing a parcel"], ["A courier is bringing a parcel"], []
    ).before == [[]]


@pytest.mark.parametrize(
    ("keep", "drop"),
    [
        ("i live in a small town.", "i come from a small town."),
        ("i have only one child.", "i'm an only child."),
        ("i work as a barista.", "i work at a bar."),
        ("i try to limit how much meat i eat.", "i try to limit how much i eat."),
        ("je travaille dans une maison de soins infirmiers.", "je travaille de la maison."),
        ("je suis un ouvrier du bâtiment.", "je travaille de la maison."),
        ("I like going to the moves.", "I like to travel."),
        ("I like basketball.", "I like to play basketball."),
        ("我喜欢和家人在一起。", "我喜欢和人在一起。"),
    ],
)
def test_a_look_alike_never_merges_without_a_flag(models, keep, drop):
    kept, dropped = check(models, [keep, drop], [keep], []).before
    assert kept == []
    assert dropped in (["doubtful"], ["lost"])


@pytest.mark.parametrize(
    ("keep", "drop"),
    [
        ("Alice is a vegetarian.", "Is vegetarian."),
        ("Has a peanut allergy.", "Allergic to peanuts."),
        ("Runs five kilometres every Tuesday.", "Runs 5 km on Tuesdays."),
        ("User has a cat called Luna.", "User has a cat."),
        ("用户患有抑郁症。", "用户得了抑郁症。"),
    ],
)
def test_a_plain_duplicate_merges_without_a_flag(models, keep, drop):
    assert check(models, [keep, drop], [keep], []) == Flags([[], []], [[]])


def test_a_merge_that_keeps_half_loses_the_other_half(models):
    assert check(models, DOG, ["User has a dog and walks it every morning."], []).before == [["lost"], []]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("Takes 20 mg of atorvastatin daily.", "Takes 40 mg of atorvastatin daily."),
        ("The laser is rated at 5 mW.", "The laser is rated at 5 MW."),
        ("The flight is on 3 May.", "The flight is on 3 March."),
        ("Sister Hanna lives in Oslo.", "Sister Hanna lives in Bergen."),
        ("Does not eat pork.", "Eats pork."),
        ("Writes firmware in C++.", "Writes firmware in C#."),
        ("Send invoices to ana@example.org.", "Send invoices to ana@example.com."),
        ("Prefers tabs over spaces.", "Prefers spaces over tabs."),
        ("Ana owes Paul 30 euros.", "Paul owes Ana 30 euros."),
    ],
)
def test_an_altered_fact_is_lost_and_its_replacement_invented(models, before, after):
    assert check(models, [before], [after], []) == Flags([["lost"]], [["invented"]])


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("User is vegetarian.", "User is vegan."),
        ("User might move to Dublin next year.", "User might visit Dublin next year."),
        ("The team is migrating from MySQL to Postgres.", "The team is migrating from Postgres to MySQL."),
        ("Works at the harbour.", "Worked at the harbour."),
        ("User is a member of the board.", "User was a member of the board."),
        ("The loan is paid off.", "The loan is nearly paid off."),
        ("Ben likes sushi.", "Likes sushi."),
    ],
)
def test_one_word_swapped_moved_or_dropped_loses_the_fact(models, before, after):
    assert check(models, [before], [after], []).before == [["lost"]]


@pytest.mark.parametrize(
    ("before", "faithful", "altered"),
    [
        ("Der Nutzer wohnt in Köln.", "Der Benutzer lebt in Köln.", "Der Nutzer arbeitet in Köln."),
        ("El usuario tiene diabetes.", "El usuario es diabético.", "El usuario tiene asma."),
        ("用户住在成都。", "The user lives in Chengdu.", "用户喜欢成都。"),
    ],
)
def test_rewrites_are_checked_in_other_languages(models, before, faithful, altered):
    assert check(models, [before], [faithful], []) == Flags([[]], [[]])
    assert check(models, [before], [altered], []).before == [["lost"]]


def test_only_the_facts_that_hold_a_dropped_one_stand_in_for_it(models):
    unchanged = ["User has a dog named Rex.", "User walks the dog every morning.", "User walks to work."]
    checker = Checker(models, unchanged, None)
    assert checker.standing_in("User has a dog named Rex and walks the dog every morning.") == [0, 1]


@pytest.mark.parametrize(
    ("after", "flags"), [("Keys are rotated monthly.", []), ("Keys are rotated weekly.", ["lost"])]
)
def test_a_period_may_be_named_instead_of_counted(models, after, flags):
    assert check(models, ["Keys are rotated every 30 days."], [after], []).before == [flags]


def test_a_merge_that_drops_the_end_of_a_list_loses_it(models):
    before = [
        "John is considering politics.",
        "John is interested in improving education and infrastructure.",
    ]
    after = ["John is considering politics and is interested in improving education."]
    assert check(models, before, after, []) == Flags([[], ["lost"]], [[]])


def test_every_sentence_of_a_long_fact_must_survive(models):
    kept = "The service is written in Go. It runs in two regions. Alerts go to the platform team."
    assert check(models, [kept + " Backups are encrypted."], [kept], []) == Flags([["lost"]], [[]])


@pytest.mark.parametrize("with_vectors", [False, True])
def test_a_dropped_fact_is_lost_unless_an_unchanged_one_says_it(models, with_vectors):
    unchanged = [f"Shelf {number} holds old maps." for number in range(30)] + ["Alice is a vegetarian."]
    vectors = models.embed(unchanged) if with_vectors else None
    verdict = check(models, ["Is vegetarian.", "Allergic to hazelnuts."], [], unchanged, vectors)
    assert verdict.before == [[], ["lost"]]


def test_with_nothing_left_all_is_lost_whatever_the_script(models):
    for loaded in (models, None):
        assert check(loaded, ["Has a cat.", "京都が好き。"], [], []).before == [["lost"], ["lost"]]
        assert check(loaded, [], ["Has a cat."], []).after == [["invented"]]


def test_what_the_models_cannot_read_is_unsure(models):
    unsure = Flags([["unsure"]], [["unsure"]])
    assert check(None, ["Has a cat."], ["Owns a cat."], []) == unsure
    assert check(models, ["ቡና ይወዳል።"], ["ድመት አለው።"], []) == unsure
    assert (
        check(models, ["Anapenda kunywa kahawa asubuhi."], ["Ana paka wawili nyumbani kwake."], []) == unsure
    )
    assert check(models, ["Likes coffee."], ["ቡና ይወዳል።"], []) == unsure
    assert check(models, ["word " * 300 + "cat"], ["word " * 300 + "dog"], []) == unsure
    assert check(None, ["京都が好き。"], ["京都が好き"], []) == Flags([[]], [[]])


def test_a_rewritten_list_falls_into_independent_hunks(models):
    old = [
        *DOG,
        "User lives in Leeds.",
        "User is allergic to hazelnuts.",
        "User plays chess and speaks Dutch.",
    ]
    old += ["User earns 50,000 euros.", "京都が好きです。"]
    new = ["User speaks Dutch.", "User lives in Leeds.", "User walks their dog, Rex, every morning."]
    new += ["User plays chess.", "User drives a van.", "User earns 55,000 euros.", "京都が好き。"]
    assert align(models, old, new) == [
        ([0, 1], [2]),
        ([3], []),
        ([4], [0, 3]),
        ([5], [5]),
        ([6], [6]),
        ([], [4]),
    ]


TEXTS = st.lists(
    st.sampled_from(["Has a cat.", "Has a black cat.", "Likes tea.", "Likes tea and cats.", "猫", "?"])
)


@given(TEXTS, TEXTS)
def test_applying_every_hunk_gives_the_new_list(old, new):
    hunks = align(None, old, new)
    gone, come = ([at for hunk in hunks for at in hunk[side]] for side in (0, 1))
    assert len(gone) == len(set(gone))
    assert sorted(
        [text for at, text in enumerate(old) if at not in gone] + [new[at] for at in come]
    ) == sorted(new)
    assert not {old[at] for at in gone} & {new[at] for at in come}


@pytest.mark.parametrize(
    ("quote", "fact", "message", "expected"),
    [
        ("I'm vegetarian", "Is vegetarian.", "Hi! I'm vegetarian, so no meat please.", True),
        ("I moved to Porto last week", "Joana lives in Porto.", "", True),
        ("I have two kids", "User has 2 children.", "", True),
        ("I live in Ghent", "User lives in Ghent.", "Find a plumber.\nI live in Ghent. ありがとう", True),
        ("Thanks, that helps", "User is vegetarian.", "", False),
        ("vegetarian", "User is vegetarian.", "I am not vegetarian.", False),
        ("is vegetarian", "User is vegetarian.", "My sister is vegetarian.", False),
        ("I'm vegetarian", "I'm vegetarian.", "Find a plumber.", False),
        ("I have two kids", "User has three children.", "", False),
        ("Send me the reports", "User wants reports sent to x@example.com.", "", False),
        ("", "User is vegetarian.", "I'm vegetarian.", False),
        ("京都が好きです", "ユーザーは京都が好き。", "", True),
        ("Ich wohne in Köln", "Wohnt in Köln.", "Ich wohne in Köln, nahe am Dom.", True),
        ("Tengo diabetes", "The user has diabetes.", "", True),
        ("No tengo diabetes", "El usuario tiene diabetes.", "", False),
        ("Ninaishi Mombasa na mke wangu", "Mtumiaji anaishi Mombasa.", "", None),
        ("ቡና እወዳለሁ", "ቡና ይወዳል።", "", None),
    ],
)
def test_a_quote_supports_only_what_the_user_said(models, quote, fact, message, expected):
    assert supports(models, quote, fact, message) is expected


def test_support_is_unsure_without_models():
    assert supports(None, "I'm vegetarian", "Is vegetarian.") is None
