"""The keyed digests that stand in for text. They are stored, so their output must never change."""

import json
from collections.abc import Mapping, Sequence

import regex

from memoryhub.core.digests import keyed
from memoryhub.normalize import collapse_spaces, fold_case, fold_wording

_SPACE_OUTSIDE_NUMBERS = regex.compile(r"(?<!\d) | (?!\d)")


def digest(secret: str, text: str) -> str:
    """Duplicate facts have the same digest."""
    return keyed(secret, collapse_spaces(text))


def section_digest(secret: str, section: Sequence[str]) -> str:
    if not section:
        return ""
    return keyed(secret, "\n".join(section))


def metadata_digest(secret: str, metadata: Mapping[str, str]) -> str:
    if not metadata:
        return ""
    return keyed(secret, json.dumps(metadata, sort_keys=True))


def fingerprint(secret: str, text: str) -> str:
    """The same wording has the same fingerprint, however it is typed. A space between digits counts: 1 5 is not 15."""
    return keyed(secret, _SPACE_OUTSIDE_NUMBERS.sub("", fold_wording(text)))


def title_key(secret: str, title: str) -> str:
    """Titles that name the same topic have the same key."""
    return keyed(secret, fold_case(title))
