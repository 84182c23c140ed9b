import pytest

from memoryhub.meaning.fidelity import supports
from memoryhub.meaning.voice import leading_name


@pytest.mark.parametrize("name", ["Tim", "Jack", "Dave", "Calvin", "Bill", "Ed", "Maria", "Kwame", "Yuki"])
def test_a_speaker_is_known_by_their_name(models, name):
    assert supports(models, "Last night I joined a chess club.", f"{name} recently joined a chess club.")


@pytest.mark.parametrize(
    "word", ["Rent", "Staging", "Deadline", "Coffee", "London", "Insurance", "Loves", "No"]
)
def test_a_thing_or_a_verb_is_no_name(models, word):
    assert leading_name(models, f"{word} comes first.") is None
