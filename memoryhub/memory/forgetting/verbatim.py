"""Whether any of many wordings stands in a text, in one pass over it."""

from collections.abc import Iterable

import regex
from ahocorasick_rs import AhoCorasick

from memoryhub.meaning.words import USER
from memoryhub.normalize import fold_wording

_IN_A_WORD = regex.compile(r"[\p{Latin}\p{Cyrillic}\p{Greek}\d+#]{2}")
# The pattern is searched backwards from where a wording starts.
_AFTER_A_WORD = regex.compile(r"(?r)(?<!\bthat )(?<=\p{L} )\Z")
# A fact of fewer words often has no subject, and then is true of whoever stands before it.
WORDS_WITH_A_SUBJECT = 5


class Wordings:
    def __init__(self, facts: Iterable[str], *, anywhere: Iterable[str] = ()) -> None:
        """`facts` are the texts of facts. `anywhere` are codes and quotes, which count whatever stands before them."""
        self.facts = {text for text in facts if fold_wording(text)}
        self.anywhere = {text for text in anywhere if fold_wording(text)}
        # For each short fact, its first word as it is written.
        self._first_words = {
            fold_wording(text): text.split()[0] for text in self.facts if _may_lack_a_subject(text)
        }
        for text in self.anywhere:
            self._first_words.pop(fold_wording(text), None)
        self._folded = list({fold_wording(text) for text in self.facts | self.anywhere})
        self._finder = AhoCorasick(self._folded)

    def __bool__(self) -> bool:
        return bool(self._folded)

    def stand_in(self, text: str) -> bool:
        """Whether a wording stands in the text, as whole words where the script has them."""
        folded = f" {fold_wording(text)} "
        for index, start, end in self._finder.find_matches_as_indexes(folded, overlapping=True):
            if _IN_A_WORD.match(folded, start - 1) or _IN_A_WORD.match(folded, end - 1):
                continue
            if not self._is_said_of_another(self._folded[index], text, folded[max(start - 40, 0) : start]):
                return True
        return False

    def _is_said_of_another(self, wording: str, text: str, before: str) -> bool:
        """Whether another subject stands before the wording, as in "Tom is vegetarian" for "Is vegetarian"."""
        first_word = self._first_words.get(wording)
        if first_word is None or not _AFTER_A_WORD.search(before) or USER.search(before.split()[-1]):
            return False
        # A name keeps its capital within a sentence, and a verb does not.
        return first_word not in text.split()


def _may_lack_a_subject(text: str) -> bool:
    return len(text.split()) < WORDS_WITH_A_SUBJECT and not USER.search(text)
