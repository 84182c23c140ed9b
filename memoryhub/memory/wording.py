"""When two texts count as the same, and the keyed digests that stand in for them."""

import hashlib
import re

import regex

from memoryhub.core import limits
from memoryhub.core.errors import Invalid
from memoryhub.normalize import collapse_spaces, fold_case, fold_wording

_SPACE = regex.compile(r"(?<!\d) | (?!\d)")
_CODE = regex.compile(r"(?<![\w.+-])(?:[\w.+-]+@[\w-]+(?:\.[\w-]+)+|\d+(?:[ -]\d+){2,}|[a-z\d]{6,})")
# Dates and round sums, which unrelated facts share.
_NO_CODE = re.compile(
    r"(?:19|20)\d\d(?:-\d\d-\d\d\b|[01]\d[0-3]\d$)|\d\d?-\d\d?-(?:19|20)\d\d\b|\d{4,6}00$|[\d ]+000 ?000$"
)
_MAY_HOLD_CODE = re.compile(r"[\d@]")
_GROUPING = re.compile(r"(?<=\d)[ -](?=\d)")


def codes(text: str) -> list[str]:
    """Addresses, account and phone numbers and the like, in a plain text. One alone gives its fact away."""
    found = [(code, sum(map(str.isdigit, code))) for code in _CODE.findall(text) if not _NO_CODE.match(code)]
    return [code for code, digits in found if "@" in code or digits >= (6 if code.isalnum() else 9)]


def code_keys(text: str) -> list[str]:
    """A text's codes, in the form in which 415-555-0134 is 415 555 0134."""
    return (
        [_GROUPING.sub("", code) for code in codes(fold_wording(text))] if _MAY_HOLD_CODE.search(text) else []
    )


def keyed(secret: str, text: str) -> str:
    return hashlib.blake2b(text.encode(), key=bytes.fromhex(secret), digest_size=16).hexdigest()


def digest(secret: str, text: str) -> str:
    return keyed(secret, collapse_spaces(text))


def fingerprint(secret: str, text: str) -> str:
    """Equal for the same wording however it is spaced. A space between digits stays: 1 5 is not 15."""
    return keyed(secret, _SPACE.sub("", fold_wording(text)))


def title_key(secret: str, title: str) -> str:
    return keyed(secret, fold_case(title))


def _visible(text: str, name: str, limit: int) -> str:
    if not fold_wording(limits.checked(text, name, limit)):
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
