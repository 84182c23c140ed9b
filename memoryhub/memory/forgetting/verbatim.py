"""Whether any of many wordings stands in a text, in one pass over it."""

from collections.abc import Iterable

import regex
from ahocorasick_rs import AhoCorasick

from memoryhub.normalize import fold_wording

_IN_A_WORD = regex.compile(r"[\p{Latin}\p{Cyrillic}\p{Greek}\d+#]{2}")


class Wordings:
    def __init__(self, plain_texts: Iterable[str]) -> None:
        self.texts = set(plain_texts) - {""}
        self._finder = AhoCorasick(self.texts)

    def stand_in(self, text: str) -> bool:
        """As whole words, where the script has them."""
        plain = f" {fold_wording(text)} "
        return any(
            not _IN_A_WORD.match(plain, start - 1) and not _IN_A_WORD.match(plain, end - 1)
            for _, start, end in self._finder.find_matches_as_indexes(plain, overlapping=True)
        )
