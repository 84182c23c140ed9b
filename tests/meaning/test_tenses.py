import pytest

from memoryhub.meaning.fidelity import check
from memoryhub.meaning.pairs import duplicates
from memoryhub.meaning.tenses import retimed


@pytest.mark.parametrize(
    "texts",
    [
        ("Is reading Dune.", "Has read Dune."),
        ("I'm reading Dune.", "I've read Dune."),
        ("Currently reading Dune.", "Has read Dune."),
        ("Was reading Dune.", "Has read Dune."),
        ("Is reading Dune.", "Was reading Dune."),
        ("Is writing a novel.", "Wrote a novel."),
        ("Takes warfarin.", "Took warfarin."),
        ("Is a nurse.", "Was a nurse."),
        ("Has a dog.", "Had a dog."),
        ("The service is being rewritten in Go.", "The service has been rewritten in Go."),
    ],
)
def test_a_verb_at_another_time_is_neither_merged_nor_passed_as_a_rewording(models, texts):
    assert duplicates(models, texts, None) == []
    for old, new in (texts, texts[::-1]):
        assert check(models, [old], [new], []).before == check(models, [old], [], [new]).before == [["lost"]]


@pytest.mark.parametrize(
    "texts",
    [
        ("Is living in Berlin.", "Lives in Berlin."),
        ("Has moved to Lisbon.", "Moved to Lisbon."),
        ("Used to work at Acme.", "Worked at Acme."),
        ("Is used to working late.", "Works late."),
        ("Has lived in Leeds for 5 years.", "Has been living in Leeds for 5 years."),
        ("Is going to move to Lisbon.", "Will move to Lisbon."),
        ("I read the news daily.", "Reads the news daily."),
        ("Wanting a change, Ana quit.", "Ana quit because she wanted a change."),
    ],
)
def test_one_time_may_be_put_in_several_ways(texts):
    assert not retimed(*texts) and not retimed(*texts[::-1])
