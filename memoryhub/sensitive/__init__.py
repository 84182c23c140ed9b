"""Finding values in text that should not reach a model, such as passwords and card numbers. This needs no Django."""

from collections.abc import Callable, Collection, Iterator
from enum import StrEnum

from memoryhub.sensitive import contacts, credentials, numbers

Span = tuple[int, int]


class Kind(StrEnum):
    CREDENTIAL = "credential"
    CARD_NUMBER = "card_number"
    NATIONAL_ID = "national_id"
    IBAN = "iban"
    EMAIL = "email"
    PHONE = "phone"

    @property
    def label(self) -> str:
        return _LABELS[self]


_LABELS = {
    Kind.CREDENTIAL: "credential",
    Kind.CARD_NUMBER: "card number",
    Kind.NATIONAL_ID: "national id",
    Kind.IBAN: "IBAN",
    Kind.EMAIL: "e-mail address",
    Kind.PHONE: "phone number",
}
_FINDERS: dict[Kind, Callable[[str], Iterator[Span]]] = {
    Kind.CREDENTIAL: credentials.find,
    Kind.CARD_NUMBER: numbers.cards,
    Kind.NATIONAL_ID: numbers.national_ids,
    Kind.IBAN: numbers.ibans,
    Kind.EMAIL: contacts.emails,
    Kind.PHONE: contacts.phones,
}
# These kinds are held and masked by default. The others count only where a rule names them.
SECRET = (Kind.CARD_NUMBER, Kind.NATIONAL_ID, Kind.CREDENTIAL)


def _searchable(text: str) -> str:
    """The text with full-width forms and odd spaces and dashes made plain. Every character keeps its position."""
    return text if text.isascii() else text.translate(_PLAIN)


_PLAIN = {
    **{code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)},
    **dict.fromkeys(map(ord, "\u00a0\u2007\u2009\u202f\u3000"), ord(" ")),
    **dict.fromkeys(map(ord, "\u2010\u2011\u2012\u2013\u2212"), ord("-")),
}


def kinds_in(text: str, among: Collection[Kind] = SECRET) -> list[Kind]:
    text = _searchable(text)
    return [kind for kind in among if next(_FINDERS[kind](text), None)]


def has_secret(text: str) -> bool:
    return bool(kinds_in(text))


def masked(text: str) -> str:
    """The text with each secret value replaced by the name of its kind."""
    searchable = _searchable(text)
    found = sorted((span, kind) for kind in SECRET for span in _FINDERS[kind](searchable))
    parts, position = [], 0
    for (start, end), kind in found:
        if start >= position:
            parts += [text[position:start], f"[masked {kind.label}]"]
        position = max(position, end)
    return "".join([*parts, text[position:]])


def masked_value(value: object, name: str = "") -> object:
    """A JSON value with its secrets masked. A key such as "password" counts as its value's label."""
    if isinstance(value, dict):
        return {key: masked_value(item, key) for key, item in value.items()}
    if isinstance(value, list):
        return [masked_value(item, name) for item in value]
    if not isinstance(value, str):
        return value
    label = f"{name}: "
    return masked(label + value).removeprefix(label)
