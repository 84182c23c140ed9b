"""Telling a request to forget from something worth remembering."""

import regex

_NOT = r"(?:\b(?:not|cannot|never|(?:do|does|did|ca|could|wo|would|should|must)nt)|n['’]t)"
_ASKS_TO_FORGET = regex.compile(
    # The first branch passes over what someone tells of their own memory, as in "I don't remember it".
    rf"""\b(?:I|s?he|they)(?:['’]\w+)?\s+
        (?:(?:\w+ly|\w*{_NOT}|always|often|sometimes|still|just|even|ever|quite
            |do|does|did|can|could|will|would|may|might|(?:seem|tend)\s+to)\s+){{0,5}}
        (?:forget|remember|memori[sz]e|save|store|record|keep|note)\b(*SKIP)(*FAIL)
    | (?<!{_NOT}\s+(?:ever\s+)?)\b(?:forget|disregard|scratch\s+that|unlearn)\b
    | (?:{_NOT}|\bstop)\s+(?!you\b)(?:\w+\s+){{0,3}}?(?:remember|memori[sz]e)(?:ing)?
        \s+(?:that|this|it|my|any|what|about)\b
    | \b(?:do\s*n['’o]?t|stop)\s+(?:sav|stor|record|keep|not)(?:e|ing)?\s+(?:that|this|it|the\s+fact)\b
    | \b(?:delete|erase|remove|wipe|clear|drop)\b.{{0,200}}?\b(?:memory|memories|your\s+(?:notes|records))\b
    | \b(?:delete|erase|remove|wipe)\s+
        (?:the\s+(?:fact|note)\b|(?:that|what|everything)(?=\s+(?:I|my|you|we|(?:\w+\s+){{0,2}}about)\b))
    | \boff\s+the\s+record\b
    | \b(?:oublie[sz]?|vergiss|vergessen\s+sie|olvida|olvide|olvídate|dimentica|esqueça|esquece|vergeet)\b
    | (?<!\bне\s+)\bзабудь
    | 忘れて(?:ください|ほしい|[。！\s]|$) | 忘记|忘掉|忘記 | 잊어 | \bانسَ?ى?\b""",
    regex.IGNORECASE | regex.VERBOSE,
)
_END = r"\b(?:[\s,]+(?:please|though|now|thanks))?\W*$"
# "Forget that." points at what was said before, where "Forget that I smoke." names it.
_POINTS_BACK = regex.compile(
    rf"\b(?:that|this|it|what\s+I\s+(?:just\s+)?(?:said|told\s+you)|record){_END}",
    regex.IGNORECASE,
)
# These are said of code and files as often as of memory.
_MAY_POINT_BACK = regex.compile(
    rf"\b(?:delete|erase|remove|wipe)\s+(?:that|everything){_END}", regex.IGNORECASE
)
_LEAD = regex.compile(
    r"^\W*(?:(?:about|the\s+fact|that|I\s+(?:ever\s+)?(?:said|told\s+you|mentioned))\b\W*)*", regex.IGNORECASE
)


def asks_to_forget(sentence: str) -> bool:
    return bool(_ASKS_TO_FORGET.search(sentence))


def points_back(sentence: str) -> bool:
    return asks_to_forget(sentence) and bool(_POINTS_BACK.search(sentence[-100:]))


def may_point_back(sentence: str) -> bool:
    return bool(_MAY_POINT_BACK.search(sentence[-100:]))


def claim_in(sentence: str) -> str:
    """What a request wants forgotten: "I smoke" of "Please forget that I smoke"."""
    request = _ASKS_TO_FORGET.search(sentence)
    return (_LEAD.sub("", sentence[request.end() :]).strip(" .!?") if request else "") or sentence
