"""Whether a text looks as if it holds a secret, as opposed to speaking about one."""

import re2

_FORMATS = re2.compile(
    r"""-----BEGIN [A-Z ]*PRIVATE KEY
\b(AKIA|ASIA)[0-9A-Z]{16}\b
\b(sk|rk)[-_][\w-]*\d[\w-]{12,}|\b(sk|rk)[-_][\w-]{12,}\d|\bsk[-_][\w-]*[A-Za-z]{20}
\b(gh[pousr]|github_pat|npm|hf|mh|whsec|shpat|dop_v1)_[\w-]{20,}
\b(glpat|xox[abprs]|xapp|pypi)-[\w-]{16,}
\bAIza[\w-]{30,}|\bya29\.[\w-]{20,}|\bSG\.[\w-]{16,}\.[\w-]{16,}
\beyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]{8,}
hooks\.slack\.com/services/\w+/\w+/\w+
://[^\s/:@]*:[^\s/@<>${}]{3,}@
(?i:\bbearer)\s+[\w.~+/-]{20,}|(?i:authorization:\s*basic)\s+\S{8,}""".replace("\n", "|")
)
_LABEL = (
    r"(?i)(?:\b|_)(password|passwd|pwd|passphrase|passcode|pin|secret|token|(?:api|access|secret)[ _-]?key|пароль)"
    r"[\"']?"
)
_LINK = r"\s*[:=]\s*|\s+(?:is|was)(?:\s+now|\s+set\s+to)?:?\s+"
# "password: x" or "password x"; then "password for the wifi is x".
_LABELLED = (
    re2.compile(rf"{_LABEL}({_LINK}|\s+)(\S+)"),
    re2.compile(rf"{_LABEL}\s+(?:for|to|of|on|code|number)\b[^:=\n]{{0,40}}?({_LINK})(\S+)"),
)
_NOT_A_VALUE = re2.compile(
    r"(?i)^(https?://.*|[$<{%].*|\d+(st|nd|rd|th|-\w+)|1password|2fa|o(auth|idc)\d?|sha-?\d+)$"
)


def looks_like_credential(text: str) -> bool:
    if _FORMATS.search(text):
        return True
    return any(_is_secret_value(*found) for pattern in _LABELLED for found in pattern.findall(text))


def _is_secret_value(label: str, link: str, written: str) -> bool:
    """Whether the word after a label such as "password" is a value. The link is what stands between the two."""
    value = written.strip(".,;()\"'`“”‘’")
    if _NOT_A_VALUE.match(value):
        return False
    if label.lower() in ("pin", "passcode") and value.isdecimal() and len(value) >= 4:
        return True
    if len(value) < 6:
        return False
    if any(c.isdigit() for c in value) and any(c.isalpha() for c in value):
        return True
    is_no_word = any(not (c.isalpha() or c in "-'’") for c in value) or value.count("-") >= 3
    is_quoted_or_assigned = written[0] in "\"'`“‘" or link == "="
    return bool(link.strip()) and (is_no_word or is_quoted_or_assigned)
