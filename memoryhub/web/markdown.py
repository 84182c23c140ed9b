"""Stored text as HTML: no raw HTML, and no image, so a page never fetches anything."""

from collections.abc import Sequence

from django.utils.html import escape, format_html
from django.utils.safestring import SafeString, mark_safe
from markdown_it import MarkdownIt
from markdown_it.token import Token

# Without these rules, nothing that a reviewer should see can be made to render as nothing.
_parser = MarkdownIt("js-default").disable(["reference", "entity", "heading", "lheading", "hr"])


def _image(renderer: object, tokens: Sequence[Token], at: int, *_: object) -> str:
    image = tokens[at]
    return format_html('<span class="image-link">![{}]({})</span>', image.content, image.attrs["src"])


def _link_open(renderer: object, tokens: Sequence[Token], at: int, *_: object) -> str:
    return format_html('<a href="{}" rel="noopener noreferrer nofollow">', tokens[at].attrs["href"])


def _link_close(renderer: object, tokens: Sequence[Token], at: int, *_: object) -> str:
    """Show a link's address after its text. The model reads the address, so the reviewer should too."""
    link = next(token for token in reversed(tokens[:at]) if token.type == "link_open")
    if link.markup == "autolink":
        return "</a>"
    address = " ".join(str(value) for value in link.attrs.values())
    return f'</a> <span class="muted">({escape(address)})</span>'


def _cell(renderer: object, tokens: Sequence[Token], at: int, *_: object) -> str:
    return f"<{tokens[at].tag}>"  # Alignment would need an inline style, which the CSP forbids.


for _name, _rule in (
    ("image", _image),
    ("link_open", _link_open),
    ("link_close", _link_close),
    ("td_open", _cell),
    ("th_open", _cell),
):
    _parser.add_render_rule(_name, _rule)


def rendered(text: str) -> SafeString:
    return mark_safe(_parser.render(text) if "\n" in text else _parser.renderInline(text))
