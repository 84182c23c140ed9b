"""Card numbers, national ids and IBANs. A pattern finds the shape, and python-stdnum checks the digits."""

from collections.abc import Iterator
from importlib import import_module

import regex
from stdnum import iban, luhn

Span = tuple[int, int]

_DIGITS = regex.compile(r"\d\d")
# A number does not count within a longer one, a hash, a path or a decimal fraction.
_START = r"(?<![A-Za-z\d_/]|[A-Za-z\d][.-])"
_END = r"(?![A-Za-z\d_]|[.-]\d|-[A-Za-z])"

# A longer grouping comes first, since an expiry date or a security code may follow the number.
_CARD_SHAPES = [
    regex.compile(_START + shape + _END)
    for shape in (
        r"\d{4}([ .-])\d{4}\1\d{4}\1\d{4}\1\d{3}",
        r"\d{4}([ .-])\d{4}\1\d{4}\1\d{3,4}",
        r"\d{4}([ .-])\d{6}\1\d{4,5}",
        r"\d{13,19}",
    )
]
# The prefixes and lengths of Visa, Mastercard and Mir, American Express, Diners, JCB, and Discover and UnionPay.
_ISSUED = regex.compile(
    r"4(\d{12}|\d{15}|\d{18})|(5[0-8]|2[2-7])\d{14}|3[47]\d{13}|3[0689]\d{12}|35\d{14}|6\d{15}(\d{3})?"
)
_IBAN = regex.compile(r"\b[A-Z]{2}\d\d(?: ?[A-Z\d]{4}){2,7}(?: ?[A-Z\d]{1,3})?\b")

# These shapes are distinctive enough to count with no label, if the python-stdnum module of that name agrees.
_ID_SHAPES = {
    "us.ssn": r"\d{3}-\d\d-\d{4}",
    "br.cpf": r"\d{3}\.\d{3}\.\d{3}-\d\d",
    "ch.ssn": r"756\.\d{4}\.\d{4}\.\d\d",
    "cn.ric": r"\d{17}[\dX]",
    "es.dni": r"\d{8}-?[A-Z]",
    "es.nie": r"[XYZ]-?\d{7}-?[A-Z]",
    "fi.hetu": r"\d{6}[-A]\d{3}[\dA-Y]",
    "fr.nir": r"[12] ?\d\d ?\d\d ?\d[\dAB] ?\d{3} ?\d{3} ?\d\d",
    "in_.aadhaar": r"(?<!\d )\d{4} \d{4} \d{4}(?! \d)",
    "it.codicefiscale": r"[A-Z]{6}\d\d[A-Z]\d\d[A-Z]\d{3}[A-Z]",
    "kr.rrn": r"\d{6}-\d{7}",
    "mx.curp": r"[A-Z]{4}\d{6}[HM][A-Z]{5}[A-Z\d]\d",
    "se.personnummer": r"(?:\d\d)?\d{6}-\d{4}",
}
_ID_PATTERNS = {name: regex.compile(shape) for name, shape in _ID_SHAPES.items()}
_ANY_ID = regex.compile(f"{_START}(?:{'|'.join(_ID_SHAPES.values())}){_END}")
# After such a label any long number counts, since a mistyped id is no less private.
_LABELLED_ID = regex.compile(
    r"""(?x)
    (?:\b(?:SSN|SIN|NINO|NIR|DNI|NIE|NIF|CPF|CURP|BSN|PESEL|ITIN|AHV|NI(?=\ n))\b
    |(?i:\b(?:ssn|social\ (?:security|insurance)|national\ (?:insurance|id|identity|identification)|aadhaa?r
    |passport|tax\ (?:id|file|identification)|id(?:entity)?\ card|driv(?:er'?s|ing)\ licen[cs]e|personnummer
    |steuer-?id|steuerliche\ id|sozialversicherungs|personalausweis|reisepass|sécurité\ sociale|passeport|pasaporte
    |seguridad\ social|passaporte?o?|codice\ fiscale|burgerservicenummer|снилс|инн\b|паспорт))
    |身份证|身分證|护照|マイナンバー|個人番号|パスポート|주민등록번호|여권)
    [^\d\n.!?。]{0,30}?(?:\b(?i:no|nr)\.\s*)?
    (?<![A-Za-z\d])(?P<value>(?:[A-Z]{1,3}\ ?)?\d(?:[ .-]?\d|[A-Z]{1,3}\d){5,19}(?:[ -]?[A-Z]\b)?)(?![A-Za-z\d])"""
)
_DATE = regex.compile(r"\d{4}-\d\d-\d\d|\d\d?\.\d\d?\.\d{4}|\d\d-\d\d-\d{4}|(19|20)\d\d-(19|20)\d\d")


def cards(text: str) -> Iterator[Span]:
    if not _DIGITS.search(text):
        return
    for shape in _CARD_SHAPES:
        for match in shape.finditer(text):
            digits = regex.sub(r"\D", "", match[0])
            if digits.isascii() and _ISSUED.fullmatch(digits) and luhn.is_valid(digits):
                yield match.span()


def national_ids(text: str) -> Iterator[Span]:
    if not _DIGITS.search(text):
        return
    for match in _ANY_ID.finditer(text):
        fitting = [name for name, pattern in _ID_PATTERNS.items() if pattern.fullmatch(match[0])]
        if any(import_module(f"stdnum.{name}").is_valid(match[0]) for name in fitting):
            yield match.span()
    for match in _LABELLED_ID.finditer(text):
        if not _DATE.match(match["value"]):
            yield match.span("value")


def ibans(text: str) -> Iterator[Span]:
    yield from (match.span() for match in _IBAN.finditer(text) if iban.is_valid(match[0]))
