"""What the template formatter does not check."""

import re
from pathlib import Path

FOLDER = Path(__file__).parents[2] / "templates"
TEMPLATES = {str(path.relative_to(FOLDER)): path.read_text() for path in FOLDER.rglob("*.html")}
# The elements that the style sheets give `white-space: pre-wrap`.
SHOWS_WHITE_SPACE = (
    r'<(?P<tag>\w+) class="[^"]*\bverbatim\b[^>]*>',
    r'<(?P<tag>p) class="words"[^>]*>',
    r"<(?P<tag>p|label) [^>]*>(?=\s*{{ side\.html }})",
    r"<(?P<tag>dd)>(?=\s*{{ (value\|shown|text) }})",
    r"<(?P<tag>code)>",
)


def test_the_layout_adds_no_white_space_to_text_that_is_shown_as_typed():
    for opening in SHOWS_WHITE_SPACE:
        element = re.compile(opening + r"(?P<content>.*?)</(?P=tag)>", re.S)
        found = [
            (name, match["content"]) for name, text in TEMPLATES.items() for match in element.finditer(text)
        ]
        assert found, opening
        for name, content in found:
            assert "\n" not in content and content == content.strip(), name


def test_no_template_spells_out_a_path():
    spelled_out = re.compile(r'\b(href|action|hx-get|hx-post)="({{ [\w.|]+ }})?[\w/]')
    assert [name for name, text in TEMPLATES.items() if spelled_out.search(text)] == []


def test_few_template_lines_are_long():
    lines = [line for text in TEMPLATES.values() for line in text.splitlines()]
    long_lines = [line for line in lines if len(line) > 120]
    assert len(long_lines) / len(lines) <= 0.02
