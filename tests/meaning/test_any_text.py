from datetime import UTC, datetime

from hypothesis import example, given, settings
from hypothesis import strategies as st

from memoryhub.meaning import alignment, conflicts, fidelity, pairs
from memoryhub.meaning.ranking import Ranking
from memoryhub.meaning.tombstones import Forgotten, restatements

PIECES = [
    "User ",
    "I ",
    "Ana ",
    "is ",
    "No ",
    "cat ",
    ", and ",
    ". ",
    "\n",
    ": ",
    "'s ",
    "(",
    '"',
    "31 ",
    "May ",
]
PIECES += ["9999 ", "0000 ", "٣ ", "pm ", "猫", "я ", "\u200b", "\ue000", "\u0301", "🐈"]
TEXT = st.text(max_size=12) | st.lists(st.sampled_from(PIECES), max_size=10).map("".join)


@settings(max_examples=40)
@given(TEXT, TEXT)
@example("at ſix pm, fıve pm or FİVE pm", "on frıday or FRİDAY in aprıl")
@example("", " ")
def test_any_text_gets_an_answer_and_matches_itself(models, first, second):
    texts = [first, second]
    vectors = models.embed(texts)
    found = restatements(models, Forgotten([first], None), texts, vectors)
    assert found[0] or not any(letter.isascii() and letter.isalnum() for letter in first)
    assert fidelity.check(models, texts, texts[:1], []).before[0] == []
    assert len(alignment.align(models, [first], [second])) <= 2
    assert fidelity.supports(models, first, second, first + second) in (True, False, None)
    assert len(pairs.duplicates(models, texts, vectors)) <= 1
    assert conflicts.conflicts(models, texts, vectors) in ([], [(0, 1)])
    ranking = Ranking(models.dimensions)
    ranking.extend(texts, vectors, texts, [datetime(1, 1, 1, tzinfo=UTC), None])
    assert len(ranking.search(second, vectors[1], 1)) <= 1
