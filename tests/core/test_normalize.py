"""Stored digests depend on these forms, so the values here are those that release 0.1.0 gave."""

import pytest

from memoryhub.memory import digests

SECRET = "ab" * 32
RELEASED = [
    (
        "  Likes\tTEA!! ",
        "281a77d91103258f7ba22448aac2b75c",
        "940672d9f96b17fce45d9cd493d97b8a",
        "c07b8f442591be7c8671f5becad4567b",
    ),
    (
        "Stra\xdfe  Cafe\u0301\u2026",
        "5b4b3accbf72d402794e096906ff7af0",
        "be7c2fe8d7ed6a3d267e7f84a7db5e6f",
        "299651f6eef83b318c7c916c06d35f5e",
    ),
    (
        "\uff32\uff4f\uff4f\uff4d 1 5\u200b\u3002",
        "e19b3810eb871212b1f9d3c617dab2cd",
        "86eeda190ee6fba409555279ffe2e1e1",
        "635bb65ef4e422697759458dc61d1fc6",
    ),
    (
        "\u0130stanbul'da\xa0\u03a3\u039f\u03a6\u039f\u03a3\x07",
        "e6def01c65d3d45dfbf79b419331c582",
        "77165e9f0f5f655e9a511434fd88ddb6",
        "ceba96b21130e9df56edf36cc113e45b",
    ),
    (
        "...",
        "a398921ca65fcddcb804943fdd97e8ea",
        "a398921ca65fcddcb804943fdd97e8ea",
        "a398921ca65fcddcb804943fdd97e8ea",
    ),
]


@pytest.mark.parametrize(("text", "digest", "fingerprint", "title_key"), RELEASED)
def test_digests_are_as_released(text, digest, fingerprint, title_key):
    assert digests.digest(SECRET, text) == digest
    assert digests.fingerprint(SECRET, text) == fingerprint
    assert digests.title_key(SECRET, text) == title_key
