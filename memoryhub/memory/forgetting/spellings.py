"""A claim can be written as a name: user_has_epilepsy, has-epilepsy.md or HasEpilepsy."""

import regex

_NAME = regex.compile(r"\p{L}[\p{L}\p{N}]*(?:[-_./\\]+[\p{L}\p{N}]+)*")
_EXTENSION = regex.compile(r"\.[a-z]\w{0,7}$")
_GAP = regex.compile(r"[-_.]+|(?<=\p{Ll})(?=\p{Lu})")
# Prose has many words such as "well-known", so a name within a longer text needs more words.
FEWEST_WORDS_ALONE = 2
FEWEST_WORDS_WITHIN = 3
MAX_NAMES = 20


def spelled_out(text: str) -> list[str]:
    """The names in a text that have words enough to make a claim, each as those words."""
    is_one_name = len(text.split(maxsplit=1)) == 1
    fewest = FEWEST_WORDS_ALONE if is_one_name else FEWEST_WORDS_WITHIN
    found = []
    for name in _NAME.findall(text):
        if name.islower() and name.isalpha():
            continue
        for segment in regex.split(r"[/\\]", _EXTENSION.sub("", name)):
            words = [word for word in _GAP.split(segment) if word]
            if len(words) >= fewest and sum(map(str.isalpha, words)) >= FEWEST_WORDS_ALONE:
                found.append(" ".join(words))
    return list(dict.fromkeys(found))[:MAX_NAMES]
