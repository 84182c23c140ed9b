"""Whether one text is an edit of another."""

import regex

# The share of their words that two texts must have in common.
ALIKE = 0.4

# Scripts without spaces have no words to find, so each character counts as one.
_WORD = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]|[\p{L}\p{M}\p{N}]+")


def words_of(text: str) -> list[str]:
    return _WORD.findall(text.casefold())


def likeness(one: str, other: str) -> float:
    """From 0 for no word in common to 1 for the same words."""
    first, second = set(words_of(one)), set(words_of(other))
    if not first or not second:
        return 0
    return 2 * len(first & second) / (len(first) + len(second))


def is_alike(one: str, other: str) -> bool:
    return likeness(one, other) >= ALIKE
