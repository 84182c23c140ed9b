import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from memoryhub.meaning.models import CONTRADICTS, ENTAILS, NEUTRAL


def test_a_rewording_is_nearer_than_another_fact(models):
    home, same, other = models.embed(["Lives in Berlin.", "Is based in Berlin.", "Plays the cello."])
    assert home.dtype == np.float32
    assert abs(home @ home - 1) < 1e-5
    assert home @ same > 0.7 > 0.3 > home @ other


# Recorded from the published checkpoints, in 32 bits under transformers 5.27.
REFERENCE = json.loads(Path(__file__).with_name("reference.json").read_bytes())


@pytest.mark.parametrize("case", REFERENCE, ids=lambda case: case["hypothesis"])
def test_the_converted_models_agree_with_the_published_ones(models, case):
    pair = case["premise"], case["hypothesis"]
    assert len(models._entailment.tokenizer.encode(pair).ids) == case["tokens"]
    # Beside a longer pair, this one is padded.
    padded = models.entail([pair, (pair[0], pair[1] + " That is all.")])[0]
    assert np.allclose([models.entail([pair])[0], padded], case["probabilities"], atol=0.07)
    if "cosine" in case:
        first, second = models._similarity.run(pair)
        assert first @ second == pytest.approx(case["cosine"], abs=0.01)


def test_the_word_user_does_not_move_a_vector(models):
    plain, *others = models.embed(["is vegan.", "The user is vegan.", "User is vegan."])
    assert (np.array(others) @ plain).min() > 0.999


def test_a_vector_does_not_depend_on_its_batch_or_its_thread(models):
    texts = [f"Fact {number} " + "is long " * number for number in range(30)]
    with ThreadPoolExecutor(4) as threads:
        alone = np.array(list(threads.map(models.embed_query, texts)))
    assert (alone * models.embed(texts)).sum(axis=1).min() > 0.999


def test_entailment_tells_its_three_labels_apart(models):
    claims = ["She has a pet.", "She has no pets.", "Her dog is old."]
    odds = models.entail([("She has a dog.", claim) for claim in claims])
    assert odds.argmax(axis=1).tolist() == [ENTAILS, CONTRADICTS, NEUTRAL]


def test_empty_huge_and_broken_texts_are_read(models):
    assert models.embed([]).shape == (0, models.dimensions)
    assert models.entail([]).shape == (0, 3)
    odd = ["", "word " * 100_000, "\ud800", "[SEP] </s>"]
    assert np.isfinite(models.embed(odd)).all()
    assert np.isfinite(models.entail([(text, text) for text in odd])).all()


def test_a_packed_vector_comes_back_and_a_foreign_one_does_not(models):
    vector = models.embed_query("Lives in Berlin.")
    blob = models.pack(vector)
    matrix, present = models.unpack([blob, None, b"else" + blob[4:], blob[:-1], memoryview(blob)])
    assert present.tolist() == [True, False, False, False, True]
    assert matrix.dtype == np.float32
    assert matrix[0] @ vector > 0.9995
    assert not matrix[1:4].any()
