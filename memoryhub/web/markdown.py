"""Prose, such as a plan or a reply, as HTML. Facts are never rendered. There is no raw HTML and no image."""

from collections.abc import Sequence

from django.utils.html import escape, format_html
from django.utils.safestring import SafeString, mark_safe
from markdown_it import MarkdownIt
from markdown_it.token import Token

# Without these rules, nothing that a reviewer should see can be made to render as nothing.
_parser = MarkdownIt("js-default").disable(["reference", "entity"])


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


def _heading(renderer: object, tokens: Sequence[Token], at: int, *_: object) -> str:
    """A text's headings stand below those of the page that shows it."""
    tag = "h3" if tokens[at].tag in ("h1", "h2") else "h4"
    return f"<{tag}>" if tokens[at].type == "heading_open" else f"</{tag}>"


def _cell(renderer: object, tokens: Sequence[Token], at: int, *_: object) -> str:
    return f"<{tokens[at].tag}>"  # Alignment would need an inline style, which the CSP forbids.


for _name, _rule in (
    ("image", _image),
    ("link_open", _link_open),
    ("link_close", _link_close),
    ("heading_open", _heading),
    ("heading_close", _heading),
    ("td_open", _cell),
    ("th_open", _cell),
):
    _parser.add_render_rule(_name, _rule)


def rendered(text: str) -> SafeString:
    if "\n" in text or text.startswith("#"):
        return mark_safe(_parser.render(text))
    return mark_safe(_parser.renderInline(text))
