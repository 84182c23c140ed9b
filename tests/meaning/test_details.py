import pytest
from hypothesis import given
from hypothesis import strategies as st

from memoryhub.meaning.details import details, missing


def values(text):
    return [detail.value for detail in details(text)]


def test_each_detail_has_its_span():
    text = "Ana never flies to Oslo before 9 am on 3 May."
    assert [(text[each.start : each.end], each.kind) for each in details(text)] == [
        ("never", "negation"),
        ("Oslo", "name"),
        ("9 am", "number"),
        ("3", "number"),
        ("May", "date"),
    ]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("five", "5"),
        ("zwölf", "12"),
        ("84k", "84,000"),
        ("62.000", "62000"),
        ("2,5", "2.5"),
        ("2万", "20000"),
        ("٩٠٠٠", "9000"),
        ("10 am", "10:00"),
        ("2.30 p.m.", "14:30"),
        ("on Tuesdays", "am Dienstag"),
        ("in October", "en octubre"),
        ("in October", "10月に"),
        ("1988-03-04", "1988 March 4"),
        ("doesn't", "nicht"),
    ],
)
def test_spellings_of_one_value_are_equal(first, second):
    assert values(first) == values(second) != []


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("1.5", "15"),
        ("3.1", "3.10"),
        ("-5 degrees", "5 degrees"),
        ("5 mW", "5 MW"),
        ("uses C++", "uses C#"),
        ("9 am", "9 pm"),
        ("x < 5", "x > 5"),
        ("mail ana@example.org", "mail ana@example.com"),
        ("in /etc/app/a.conf", "in /etc/app/b.conf"),
        ("may go", "in May"),
    ],
)
def test_different_values_differ(first, second):
    assert values(first) != values(second)


def test_a_detail_is_missing_only_if_no_spelling_of_it_is_there():
    assert missing("Runs 5 km by 6 pm.", "Runs by 18:00.", "number") == {"5"}
    assert missing("Edits `src/app/main.py`.", "Edits src/app/main.py daily.", "code") == set()
    assert missing("Edits src/app/main.py.", "Edits src/app/main.pyc.", "code") == {"src/app/main.py"}


@given(
    st.text()
    | st.lists(st.sampled_from("9 ٣ ² pm : . , k - May ſix İ twenty hundred / @ ".split(" "))).map("".join)
)
def test_spans_of_any_text_are_in_order_and_apart(text):
    edges = [edge for detail in details(text) for edge in (detail.start, detail.end)]
    assert edges == sorted(edges)
