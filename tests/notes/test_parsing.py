"""Which facts a note has, and under which headings."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from memoryhub.core import limits
from memoryhub.memory.sections import stated
from memoryhub.memory.validation import valid_section, valid_text
from memoryhub.notes.markdown import spans
from memoryhub.notes.markdown.blocks import Kind, parse

FRAGMENTS = [
    *(
        "# A",
        "## B ##",
        "#",
        "Title",
        "===",
        "---",
        "name: x",
        "  type: y",
        "**Bold**",
        "**Label:**",
        "Do this:",
    ),
    *(
        "- item",
        "-",
        "  - nested",
        "• dot",
        "1. one",
        "2019. year",
        "\t- tab",
        "    code",
        "```",
        "~~~ sh",
        "> quote",
    ),
    *(
        "| a |",
        "|---|",
        "<!--",
        "-->",
        "<rules>",
        "</rules>",
        "**Why:** so.",
        "Text.",
        "more",
        "[a]: b",
        "",
        "",
        "",
    ),
    *("\u00a0", "\u200b", "\x0c", "a\u2028b", "\ufeff"),
]
lines = st.tuples(st.sampled_from(FRAGMENTS), st.sampled_from(["\n", "\n", "\n", "\r\n", "\r", "  \n", ""]))
any_note = st.lists(lines, max_size=14).map(lambda pairs: "".join(text + end for text, end in pairs))


def facts(content):
    return [stated(block.section, block.text) for block in parse(content) if block.kind == Kind.FACT]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("# A\n## Never\n- x\n### Git\n- y\n## B\n- z", ["A > Never: x", "A > Never > Git: y", "A > B: z"]),
        ("Never\n=====\nPush.\n---\nPull.", ["Never: Push.", "Never: Pull."]),
        ("You must never\nuse floats.\n\nUse cents.", ["You must never\nuse floats.", "Use cents."]),
        (
            "Skip it for:\n- Typos\n- Docs\n\nRun tests.",
            ["Skip it for: Typos", "Skip it for: Docs", "Run tests."],
        ),
        ("- a\nNever:\n- b\n**Always:**\n3. c\n4. d", ["a", "Never: b", "Always: c", "Always: d"]),
        (
            "**Staging only**\n\nDrop it.\n\nNo backups.",
            ["Staging only: Drop it.", "Staging only: No backups."],
        ),
        ("Never do this:\n\n**Git:**\n- Push", ["Never do this > Git: Push"]),
        ("Avoid all of these.\n- Floats", ["Avoid all of these.: Floats"]),
        ("Tests are slow.\n- Run few", ["Tests are slow.", "Run few"]),
        ("**Allergic to nuts**", ["**Allergic to nuts**"]),
        ("- Never:\n  - push\n    - hard\n- b", ["Never:\n- push\n  - hard", "b"]),
        (
            "Run:\n\n```sh\n# no heading\n\n- x\n```\nDone.",
            ["Run:\n\n```sh\n# no heading\n\n- x\n```", "Done."],
        ),
        ("a\n\n    # code\n      more", ["a", "# code\n  more"]),
        (
            "X.\n\n**Why:** y.\n\n**How to apply:**\n- a\n- b\n\nZ.",
            ["X.\n\n**Why:** y.\n\n**How to apply:**\n- a\n- b", "Z."],
        ),
        ("##\u00a0A\nX.\n\n**How\u00a0to\u00a0apply:** y", ["A: X.\n\n**How\u00a0to\u00a0apply:** y"]),
        ("- X.\n- Why: y.\n- Z.", ["X.\n- Why: y.", "Z."]),
        ("<rules>\n## Never\n- Push\n\n</rules>", ["Never: Push"]),
        ("<!--\n\n- Old rule\n-->\n- New", ["<!--\n\n- Old rule\n-->", "New"]),
        ("---\nname: a\n# b\n---\nText.", ["Text."]),
        ("---\nNo field here.\n\n---\nText.", ["No field here.", "Text."]),
    ],
)
def test_a_fact_keeps_what_it_depends_on(content, expected):
    assert facts(content) == facts(content.replace("\n", "\r\n")) == expected


@given(any_note)
@settings(max_examples=600)
def test_the_blocks_give_any_note_back_and_can_be_stored(content):
    blocks = parse(content)
    assert "".join(block.spacing.around(block.text) for block in blocks) == content
    for block in blocks:
        assert valid_section(block.section) == block.section
        assert block.kind != Kind.FACT or valid_text(block.text) == block.text


def test_a_block_that_is_too_long_for_one_fact_is_cut_between_lines():
    table = "| a | b |\n|---|---|\n" + "".join(f"| row {number} | value |\n" for number in range(1000))
    pieces = facts(table)
    assert "\n".join(pieces) == table.strip() and max(map(len, pieces)) <= limits.FACT


def test_a_long_note_is_read_in_windows_with_the_same_result(monkeypatch):
    content = "## A\nDo:\n- a\n  - b\n\n```\n" + "# x\n" * 9 + "```\n"
    whole = facts(content * 5)
    monkeypatch.setattr(spans, "WINDOW", 4)
    assert facts(content * 5) == whole
