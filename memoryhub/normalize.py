"""Every form in which texts are compared.

Stored digests are made from the output of `collapse_spaces`, `fold_case` and `fold_wording`. If that output
changed by one byte, stored duplicates, titles and tombstones would stop matching. The other forms are never stored.
"""

import unicodedata

import regex

_INVISIBLE_OR_CONTROL = regex.compile(r"[\p{Default_Ignorable_Code_Point}\p{Cf}\u2800]|[^\P{Cc}\s]")
# The pattern is anchored and searched backwards, so that a long run of dots costs no more than its length.
_CLOSING_PUNCTUATION = regex.compile(r"(?r)[\p{Terminal_Punctuation}\s]*\Z")
# Invisible characters, accents and the optional vowel marks of Arabic and Hebrew.
_ACCENTS = regex.compile(
    r"[\p{Default_Ignorable_Code_Point}\u0300-\u0305\u0307-\u036f\u0591-\u05c7\u064b-\u065f\u0640]"
)
_INVISIBLE = regex.compile(r"[\p{Default_Ignorable_Code_Point}\p{Private_Use}\p{Surrogate}]")


def collapse_spaces(text: str) -> str:
    """The text with single spaces. Duplicate facts are equal in this form."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def fold_case(text: str) -> str:
    """The text with single spaces and without case. Titles are equal in this form."""
    return collapse_spaces(collapse_spaces(text).casefold())


def fold_wording(text: str) -> str:
    """The text without case, invisible characters, extra spaces or closing punctuation. Tombstones use this."""
    visible = unicodedata.normalize("NFKC", _INVISIBLE_OR_CONTROL.sub("", text))
    words = " ".join(unicodedata.normalize("NFKC", visible.casefold()).split())
    return _CLOSING_PUNCTUATION.sub("", words, count=1) or words


def fold_accents(text: str) -> str:
    """The text without differences of case, width, accents and invisible characters. Search uses this."""
    if text.isascii():
        return text.lower()
    return unicodedata.normalize("NFC", _ACCENTS.sub("", unicodedata.normalize("NFKD", text))).casefold()


def strip_invisible(text: str) -> str:
    """The text without invisible characters and stylised letters, which would hide words from the models."""
    if text.isascii():
        return text
    return unicodedata.normalize("NFKC", _INVISIBLE.sub("", text))


def strip_full_stop(text: str) -> str:
    """The text without differences of spacing and closing punctuation. Case stays, since mW is not MW."""
    return collapse_spaces(text).rstrip(".!。！ ")


def fold_spelling(text: str) -> str:
    """The text's letters and symbols, without case, accents, spaces, bullets or closing punctuation."""
    return "".join(fold_accents(strip_invisible(text)).split()).strip(".!。-*•")
