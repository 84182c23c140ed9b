"""Word-level marks. Scripts without spaces are compared by character."""

from collections.abc import Sequence
from difflib import SequenceMatcher
from itertools import groupby

import regex
from django.utils.safestring import SafeString, mark_safe

from memoryhub.meaning.details import details
from memoryhub.web.verbatim import exact

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_TOKEN = regex.compile(rf"[\w--[{_UNSPACED}]]+(?:['’.,:\-][\w--[{_UNSPACED}]]+)*[+#]*|\s+|\X", regex.V1)
# Past this many comparisons, difflib may skip very common tokens.
_EXACT = 250_000
_UNCHANGED, _CHANGED, _CHANGED_DETAIL = range(3)


def marked(text: str, others: Sequence[str], tag: str) -> SafeString:
    """`text` as HTML, with `tag` around the words that `others` lack.

    A number, date, name or negation that they lack in any spelling is also put in `<mark>`.
    """
    if not others:
        return exact(text)
    tokens = list(_TOKEN.finditer(text))
    words = [at for at, token in enumerate(tokens) if not token[0].isspace()]
    same: set[int] = set()
    for other in others[:20]:
        theirs = [token for token in _TOKEN.findall(other) if not token.isspace()]
        matcher = SequenceMatcher(
            None, [tokens[at][0] for at in words], theirs, len(words) * len(theirs) > _EXACT
        )
        same.update(words[a + step] for a, _, size in matcher.get_matching_blocks() for step in range(size))
    elsewhere = {detail.value for other in others for detail in details(other)}
    folded = " ".join(others).casefold()
    lacking = {
        place
        for detail in details(text)
        if detail.value not in elsewhere and not (detail.kind == "name" and detail.value in folded)
        for place in range(detail.start, detail.end)
    }
    levels = [_UNCHANGED] * len(tokens)
    for at, token in enumerate(tokens):
        if token.start() in lacking:
            levels[at] = _CHANGED_DETAIL
        elif at not in same:
            levels[at] = _CHANGED
    # A space takes the lesser level of its neighbours, so that a changed phrase is marked as one.
    for at, token in enumerate(tokens):
        if token[0].isspace():
            is_inner = 0 < at < len(tokens) - 1
            levels[at] = min(levels[at - 1], levels[at + 1]) if is_inner else _UNCHANGED
    forms = ("{}", f"<{tag}>{{}}</{tag}>", f"<{tag}><mark>{{}}</mark></{tag}>")
    runs = groupby(zip(levels, tokens, strict=True), key=lambda pair: pair[0])
    return mark_safe(
        "".join(forms[level].format(exact("".join(t[0] for _, t in run))) for level, run in runs)
    )
