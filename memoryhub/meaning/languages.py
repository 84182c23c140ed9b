"""Whether the models know the language of a text. If they do not, their answer means nothing."""

from functools import cache

import regex
from py3langid.langid import MODEL_FILE, LanguageIdentifier

from memoryhub.meaning.scripts import in_known_script
from memoryhub.meaning.words import seems_english

# Languages in a script that the similarity model reads, but that it was not trained on.
UNKNOWN = frozenset(
    """ba br cy eu fo ga gd ha ht ig is jv kab kk ky lg ln mg mt nso om ps qu rw sn so st sw tg tk tl tt ug uz xh
    yo zu""".split()
)
# A few words could be of many languages, so the identifier has to be this sure.
SURE = 0.7
FEWEST_WORDS = 3

# Identifiers, paths and figures belong to no language.
_PLAIN_WORD = regex.compile(r"(?<!\S)\p{L}[\p{Ll}\p{Lo}\p{M}'’ʻ-]*(?=[,.;!?]?(?!\S))")


def readable(text: str) -> bool:
    if not in_known_script(text):
        return False
    words = _PLAIN_WORD.findall(text[:1000])
    if sum(len(word) > 2 for word in words) < FEWEST_WORDS or seems_english(text):
        return True
    chances = _identifier().rank(" ".join(words))
    return sum(chance for language, chance in chances if language in UNKNOWN) < SURE


@cache
def _identifier() -> LanguageIdentifier:
    """It takes a second and 75 MB, so it is loaded only when a text needs it."""
    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
