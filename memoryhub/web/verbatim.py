"""Stored text as HTML, character for character."""

import regex
from django.utils.html import escape
from django.utils.safestring import SafeString, mark_safe

# Joiners and variation selectors belong to emoji and to several scripts, so only a run of them is pointed out.
_JOINER = r"[\u200c\u200d\ufe0e\ufe0f]"
_INVISIBLE = regex.compile(
    rf"{_JOINER}{{3,}}|(?![\t\n\r]|{_JOINER})[\p{{Cc}}\p{{Zl}}\p{{Zp}}\p{{Default_Ignorable_Code_Point}}]"
)


def _marked(found: regex.Match[str]) -> str:
    return "".join(
        f'<span class="invisible-character" data-code="U+{ord(character):04X}">{character}</span>'
        for character in found[0]
    )


def exact(text: object) -> SafeString:
    """Escape a text, and show the code of each character that a model reads but a person would not see."""
    return mark_safe(_INVISIBLE.sub(_marked, escape(text)))
