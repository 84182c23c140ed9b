"""Texts as comparable terms: word stems where a script has spaces, n-grams where it has none."""

import re
import threading

import regex
import Stemmer

from memoryhub.meaning.scripts import UNSPACED
from memoryhub.normalize import fold_accents

STOP_WORDS = frozenset(
    """a about after again all also am an and any are as at be because been before being both but by can could
    did do does doing during each for from had has have having he her here hers herself him himself his how i
    if in into is it its itself just me my myself of on or our ours over own s she should so some such than
    that the their theirs them themselves then there these they this those through to too until us very was
    we were what when where which while who whom whose why will with would you your yours m re ve ll
    d t""".split()
)
# "The user", with which many facts start. Sharing it makes no two of them alike.
USER = regex.compile(
    r"\b(?:(?:the|this|der|die|den|dem|des|el|la|il|o) |l['’])?"
    r"(?:user|(?:be)?nutzer(?:in|s)?|utilisat(?:eur|rice)|usu[aá]ri[oa]|utente|gebruiker|användarens?|pengguna"
    r"|użytkowni\w+|uživatel\w*|kullanıcı\w*|người dùng|пользовател\w*|користувач\w*|χρήστης?"
    r"|(?:ال|لل)?مستخدم\w?|ה?משתמשת?|उपयोगकर्ता)\b(?![-_/]|\.\w)"
    r"|用户|用戶|使用者|ユーザー?|사용자|ผู้ใช้(?:งาน)?",
    regex.IGNORECASE,
)

# Korean has spaces, but writes particles and endings as part of the word.
_UNSPACED = UNSPACED + r"\p{Hangul}"
_TOKEN = regex.compile(
    rf"([{_UNSPACED}]+)|([[\p{{L}}\p{{M}}\p{{N}}]--[{_UNSPACED}]]+(?:(?<=\d)[.:]\d+)*(?:\+\+|#(?!\w))?)",
    regex.V1,
)
_ASCII_TOKEN = re.compile(r"[a-z0-9]+(?:(?<=\d)[.:]\d+)*(?:\+\+|#(?!\w))?")
_THOUSANDS = re.compile(r",(?<=\d,)(?=\d{3}\b)")
_HAN = regex.compile(r"\p{Han}")
_HIRAGANA = regex.compile(r"\p{Hiragana}")


class _Stemmers(threading.local):
    """A Snowball stemmer keeps state, so each thread has its own. They cache no words."""

    def __init__(self) -> None:
        self.english, self.russian, self.arabic = (
            Stemmer.Stemmer(language, 0) for language in ("english", "russian", "arabic")
        )


_stemmers = _Stemmers()


def stem(word: str) -> str:
    if "а" <= word[0] <= "я":
        return _stemmers.russian.stemWord(word)
    if "\u0600" <= word[0] <= "\u06ff":
        return _stemmers.arabic.stemWord(word)
    return _stemmers.english.stemWord(word)


def words(text: str) -> list[str]:
    """The folded words that carry content. A run of a script without spaces is one word."""
    text = _THOUSANDS.sub("", fold_accents(text))
    found = _ASCII_TOKEN.findall(text) if text.isascii() else [a or b for a, b in _TOKEN.findall(text)]
    return [word for word in found if word not in STOP_WORDS]


def seems_english(text: str) -> bool:
    """Words of one or two letters are left out, since many languages share them."""
    return any(len(word) > 2 and word in STOP_WORDS for word in text.lower().split())


def terms(text: str) -> list[str]:
    """What a search matches: stems, and the bigrams and Han characters of scripts without spaces."""
    if text.isascii():
        return _stemmers.english.stemWords(words(text))
    found = []
    for word in words(text):
        found += _run_grams(word) if _unspaced(word) else [stem(word)]
    return found


def key_terms(text: str) -> set[str]:
    """The terms that tell one fact from another."""
    return set(terms(USER.sub(" ", text))) - {"user"}


def grams(text: str) -> dict[str, float]:
    """Character n-grams with weights that add up to one. Long and short words count about the same."""
    weights: dict[str, float] = {}
    for word in words(USER.sub(" ", text)):
        if _unspaced(word):
            # Hiragana mostly spells endings and particles.
            run = _run_grams(word)
            weights |= {gram: 0.1 if _HIRAGANA.search(gram) else max(0.4, 1 / len(run)) for gram in run}
            continue
        padded = f" {stem(word)} "
        parts = [padded] if word[0].isdigit() else [padded[at : at + 3] for at in range(len(padded) - 2)]
        for part in parts:
            weights[part] = weights.get(part, 0) + (1 if len(word) > 2 or word[0].isdigit() else 0.3) / len(
                parts
            )
    total = sum(weights.values())
    return {gram: weight / total for gram, weight in weights.items()}


def _unspaced(word: str) -> bool:
    return not word.isascii() and (match := _TOKEN.match(word)) is not None and match[1] is not None


def _run_grams(run: str) -> list[str]:
    return [run[at : at + 2] for at in range(len(run) - 1)] + _HAN.findall(run) or [run]
