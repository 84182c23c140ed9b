"""Making text fit: for a request to a model, and for the database."""

import json

from memoryhub.core import limits


def tokens(text: str) -> int:
    """Estimate the tokens on the high side, since no tokenizer fits every model."""
    return len(text.encode()) * 2 // 7 + 4


def cut(text: str, length: int) -> str:
    """Cut at a line or sentence end where there is one, since the sieve could miss half a sentence."""
    if len(text) <= length:
        return text
    line_end = text.rfind("\n", length // 2, length)
    sentence_end = text.rfind(". ", length // 2, length)
    if line_end > 0:
        end = line_end
    elif sentence_end >= 0:
        end = sentence_end + 1
    else:
        end = length
    return f"{text[:end]}\n[cut: {len(text) - end:,} more characters]"


def as_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)


def encodable(text: str) -> str:
    return text.replace("\0", "\ufffd").encode(errors="replace").decode()


def storable(text: str) -> str:
    """What a model or a tool says cannot be refused, so it is made to fit."""
    return cut(encodable(text), limits.MESSAGE - 100)
