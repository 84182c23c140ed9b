"""When two texts count as the same, and the keyed digests that stand in for them."""

import hashlib
import re
import unicodedata

import regex

from memoryhub.core import limits
from memoryhub.core.errors import Invalid

_INVISIBLE = regex.compile(r"[\p{Default_Ignorable_Code_Point}\p{Cf}\u2800]|[^\P{Cc}\s]")
# Anchored and searched backwards, so that a long run of dots costs no more than its length.
_CLOSING = regex.compile(r"(?r)[\p{Terminal_Punctuation}\s]*\Z")
_SPACE = regex.compile(r"(?<!\d) | (?!\d)")
_CODE = regex.compile(r"(?<![\w.+-])(?:[\w.+-]+@[\w-]+(?:\.[\w-]+)+|\d+(?:[ -]\d+){2,}|[a-z\d]{6,})")
# Dates and round sums, which unrelated facts share.
_NO_CODE = re.compile(
    r"(?:19|20)\d\d(?:-\d\d-\d\d\b|[01]\d[0-3]\d$)|\d\d?-\d\d?-(?:19|20)\d\d\b|\d{4,6}00$|[\d ]+000 ?000$"
)
_MAY_HOLD_CODE = re.compile(r"[\d@]")
_GROUPING = re.compile(r"(?<=\d)[ -](?=\d)")


def collapsed(text: str) -> str:
    """The form in which duplicates are equal."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def folded(text: str) -> str:
    """The form in which titles are equal."""
    return collapsed(collapsed(text).casefold())


def plain(text: str) -> str:
    """Without case, invisible characters, extra spaces or closing punctuation."""
    visible = unicodedata.normalize("NFKC", _INVISIBLE.sub("", text))
    words = " ".join(unicodedata.normalize("NFKC", visible.casefold()).split())
    return _CLOSING.sub("", words, count=1) or words


def codes(text: str) -> list[str]:
    """Addresses, account and phone numbers and the like, in a plain text. One alone gives its fact away."""
    found = [(code, sum(map(str.isdigit, code))) for code in _CODE.findall(text) if not _NO_CODE.match(code)]
    return [code for code, digits in found if "@" in code or digits >= (6 if code.isalnum() else 9)]


def code_keys(text: str) -> list[str]:
    """A text's codes, in the form in which 415-555-0134 is 415 555 0134."""
    return [_GROUPING.sub("", code) for code in codes(plain(text))] if _MAY_HOLD_CODE.search(text) else []


def keyed(secret: str, text: str) -> str:
    return hashlib.blake2b(text.encode(), key=bytes.fromhex(secret), digest_size=16).hexdigest()


def digest(secret: str, text: str) -> str:
    return keyed(secret, collapsed(text))


def fingerprint(secret: str, text: str) -> str:
    """Equal for the same wording however it is spaced. A space between digits stays: 1 5 is not 15."""
    return keyed(secret, _SPACE.sub("", plain(text)))


def title_key(secret: str, title: str) -> str:
    return keyed(secret, folded(title))


def _visible(text: str, name: str, limit: int) -> str:
    if not plain(limits.checked(text, name, limit)):
        raise Invalid(f"The {name} has no visible characters.")
    return text


def valid_text(text: str) -> str:
    # Browsers send line breaks as CRLF.
    return _visible(text, "fact", limits.FACT).replace("\r\n", "\n").strip()


def valid_title(title: str) -> str:
    return " ".join(_visible(title, "topic title", limits.TITLE).split())


def valid_summary(summary: str) -> str:
    return " ".join(limits.checked(summary, "summary", limits.SUMMARY, required=False).split())


def valid_session(key: str, *, required: bool = False) -> str:
    return limits.checked(key, "session id", limits.KEY, required=required)


def shortened(text: str, length: int) -> str:
    """One line that shows where it was cut."""
    line = " ".join(text.split())
    return line if len(line) <= length else line[: length - 1].rstrip() + "…"
