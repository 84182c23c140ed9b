import json
import re

import pytest

from memoryhub.core.errors import Invalid
from memoryhub.memory.models import Fact, Source, Topic
from memoryhub.owners.models import Owner
from tests.exchange.support import bring, counts, folder, memory, report, skipped, stated

pytestmark = pytest.mark.usefixtures("db", "models")


@pytest.fixture
def file(tmp_path):
    return lambda name, content: folder(tmp_path, {name: content}) / name


def day_of(text):
    return str(Fact.objects.get(text=text).observed_at.date())


def test_a_claude_code_folder(tmp_path):
    files = {
        "MEMORY.md": "# Memory\n\n- [Tests](feedback_tests.md) — no mocks\n- [Bare](my%20notes.md) — Odds and ends\n"
        "- [Gone](gone.md) — lost\n- Works in UTC.\n\n## Tools\n- Uses [uv](https://example.org/uv.md).\n",
        "feedback_tests.md": "---\nname: Testing\ndescription: Rule: no mocks # ever\ntype: feedback\n"
        "originSessionId: s-1\n---\n\nUse a real database\nin tests.\n\n**Why:** a mock hid a bug.\n\n"
        "Run them with:\n\n```sh\n# all\nmake test\n\n- done\n```\n\n| a | b |\n|---|---|\n| 1 | 2 |\n",
        "role.md": '---\nname: "The \\"role\\""\ndescription: >\n  Who: the\n  user is\nmetadata:\n  name: no\n'
        "  originSessionId: s-2\n---\n## Job\n* Data engineer\n  * On call\n* Stack:\n  - Go\n  - SQL\n",
        "my notes.md": "Plain note.\n",
    }
    record = bring(folder(tmp_path / "memory", files), owner="ann")
    assert memory("ann") == {
        "General": ["Works in UTC."],
        "Tools": ["Uses [uv](https://example.org/uv.md)."],
        "Testing": [
            "Use a real database\nin tests.\n\n**Why:** a mock hid a bug.",
            "Run them with:\n\n```sh\n# all\nmake test\n\n- done\n```",
            "| a | b |\n|---|---|\n| 1 | 2 |",
        ],
        'The "role"': ["Data engineer\n* On call", "Stack:\n- Go\n- SQL"],
        "my notes": ["Plain note."],
    }
    summaries = set(Topic.objects.exclude(summary="").values_list("summary", flat=True))
    assert summaries == {"Rule: no mocks # ever", "Who: the user is", "Odds and ends"}
    assert Source.objects.get(fact__text="Data engineer\n* On call").session == "s-2"
    assert list(skipped(record)) == ["MEMORY.md:5"]
    assert "Job: Stack:\n- Go\n- SQL" in stated("ann")


ENTITIES = [
    {"type": "entity", "name": "CI/CD", "entityType": "tool", "observations": ["Runs nightly"]},
    {"type": "entity", "name": "Иван", "entityType": "person", "observations": []},
    {"type": "entity", "name": "CI/CD", "entityType": "tool", "observations": ["Runs nightly", "Is slow"]},
]
RELATIONS = [{"type": "relation", "from": "Olga", "to": "CI/CD", "relationType": "looks_after"}]


@pytest.mark.parametrize(
    "content",
    [
        "\n".join(map(json.dumps, ENTITIES + RELATIONS)),
        {"entities": ENTITIES, "relations": RELATIONS},
        ENTITIES + RELATIONS,
    ],
)
def test_the_mcp_memory_servers_graph(file, content):
    assert counts(bring(file("memory.json", content), owner="ann")) == (3, 1, 0, 0)
    assert memory("ann") == {
        "CI/CD": ["Runs nightly", "Is slow"],
        "Иван": [],
        "Olga": ["Olga looks after CI/CD"],
    }


MEM0 = [
    {"id": "1", "memory": "Likes tea", "user_id": "ann", "categories": ["food", "x"], "run_id": "r1",
     "created_at": "2024-07-01T23:30:00-07:00", "metadata": {"score": 0.5}},
    {"id": "2", "memory": "Has a dog", "user_id": 7, "categories": None, "metadata": None},
    {"id": "3", "memory": "Answers briefly", "agent_id": "bot"},
    {"id": "4", "memory": "Escapes", "user_id": "../etc"},
    {"id": "5", "memory": None, "user_id": "ann"},
]  # fmt: skip


@pytest.mark.parametrize("content", [MEM0, {"results": MEM0}, {"count": 5, "next": None, "results": MEM0}])
def test_a_mem0_list(file, content):
    causes = " ".join(cause for _, cause in bring(file("dump.json", content)).skipped)
    assert (memory("ann"), memory("7")) == ({"food": ["Likes tea"]}, {"General": ["Has a dog"]})
    assert Owner.objects.count() == 2
    assert day_of("Likes tea") == "2024-07-02"
    assert Source.objects.filter(session="r1", ref="mem0 1").exists()
    assert all(part in causes for part in ("names no owner", "'..' segment", "no text"))


def test_mem0_memories_without_a_user_go_to_the_owner_that_is_given_and_a_short_dump_is_noticed(file):
    record = bring(file("dump.json", {"count": 90, "results": MEM0[:3]}), owner="team")
    assert (memory("team"), memory("ann")) == ({"General": ["Answers briefly"]}, {"food": ["Likes tea"]})
    assert "one page" in skipped(record)["dump.json"]


BLOCKS = [{"label": "human", "value": "Name is Ann.\n\n- Likes tea\n- Has a dog", "description": "The user."}]
AGENT = {"agents": [{"system": "Be kind.", "secrets": {"KEY": "hunter2"}}], "blocks": BLOCKS}


@pytest.mark.parametrize(
    "content", [AGENT, json.dumps(json.dumps(AGENT)), {"core_memory": BLOCKS, "tools": []}]
)
@pytest.mark.parametrize("name", ["agent.af", "agent.json"])
def test_a_letta_file_gives_its_blocks_and_nothing_else(file, name, content):
    bring(file(name, content), owner="ann")
    assert memory("ann") == {"human": ["Name is Ann.", "Likes tea", "Has a dog"]}


@pytest.mark.parametrize(
    "text",
    [
        "Likes tea.\nHas a dog.",
        "\ufeff• Likes tea.\r\n\r\n– Has a dog.\r\n",
        "My saved memories\nLikes tea.\nHas a dog.",
        "\x1b[32m- Likes tea.\x1b[0m\n- Has a dog.\nTODO: check these",
        "•Likes tea.\n● Has a dog.",
        "Here is everything I remember about you:\n\n- Likes tea.\n- Has a dog.",
        "1. Likes tea.\n2.\u00a0Has a dog.",
        "    - Likes tea.\n    - Has a dog.",
        "Here are your memories:\n\n- Likes tea.\n- Has a dog.",
        "Sure! Here you go.\n```text\n[unknown] - Likes tea.\n\n[2024-09-05] — Has a dog.\n```\nAnything else?",
        "Likes tea.\n---\n* Has a dog.\n<!-- check -->",
    ],
)
def test_pasted_text_in_its_many_shapes(file, text):
    bring(file("pasted.txt", text), owner="ann")
    assert memory("ann") == {"General": ["Likes tea.", "Has a dog."]}


def test_a_first_line_that_is_shaped_like_the_rest_is_a_fact(file):
    assert counts(bring(file("a.txt", "Likes tea\n\nHas a dog\n\nOwns a bike"), owner="ann")) == (3, 0, 0, 0)
    assert counts(bring(file("b.txt", "Has a poor memory for names\nSwims\nRuns"), owner="bo")) == (
        3,
        0,
        0,
        0,
    )


def test_headings_are_topics_and_dates_are_kept(file):
    text = (
        "# Memories\n## C#\n1. [2024-09-05]. One.\n2. [5 Sep 2024] - Two\n   lines.\n\n**Home**\n"
        "[September 5th, 2024]: -5 degrees.\n[05/09/2024] Unclear.\n[x] Kept as typed.\n"
    )
    record = bring(file("notes.md", text), owner="ann")
    assert memory("ann") == {
        "C#": ["One.", "Two\nlines."],
        "Home": ["-5 degrees.", "Unclear.", "[x] Kept as typed."],
    }
    assert {day_of(text) for text in ("One.", "Two\nlines.", "-5 degrees.")} == {"2024-09-05"}
    assert "05/09/2024 is ambiguous" in skipped(record)["notes.md:9"]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.txt", "Café".encode("cp1252"), "a.txt: It is not UTF-8"),
        ("a.json", json.dumps(MEM0).encode("utf-16"), "a.json: It is not UTF-8"),
        ("a.json", json.dumps(MEM0)[:-30], "a.json: It is not valid JSON"),
        ("a.json", '{"results": [\n{"memory": "a"},\n{"memory" "b"}]}', "See line 3, column 11"),
        ("a.json", '{"results": [' + "[" * 20_000, "nested too deeply"),
        ("a.json", {"name": "package"}, "in none of these formats"),
        ("a.txt", "a" * 16_000_001, "Line 1 is past the limit"),
        ("a.txt", "Fine.\nA\0", "line 2, which has a NUL"),
        ("a.af", "[]", "no memory blocks"),
        ("a.pdf", b"%PDF", "not recognised"),
        ("a.txt", "", "a.txt holds nothing"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_what_cannot_be_read_gets_its_cause_and_writes_nothing(file, name, content, cause):
    with pytest.raises(Invalid, match=re.escape(cause)):
        bring(file(name, content), owner="ann")
    assert not Owner.objects.exists()


def test_there_is_no_default_owner(file):
    with pytest.raises(Invalid, match="--owner"):
        bring(file("a.txt", "Likes tea."))


def test_a_heading_within_a_topic_is_the_section_of_its_facts(file):
    blocks = [{"label": "house_rules", "value": "# House rules\n## Never\n- Force push"}]
    bring(file("a.af", {"blocks": blocks}), owner="ann")
    assert memory("ann") == {"house_rules": ["Force push"]}
    assert stated("ann") == ["House rules > Never: Force push"]


def test_a_heading_that_gets_no_fact_is_reported_and_a_bold_line_with_nothing_below_is_a_fact(file):
    text = "# Memories\n## Food\n- Likes tea\n\n**Allergic to peanuts**\n\n## Has a kite\n## Job\n- Codes\n\n**Swims**"
    record = bring(file("a.md", text), owner="ann")
    assert list(skipped(record)) == ["a.md:7"]
    assert memory("ann") == {"Food": ["Likes tea", "**Allergic to peanuts**"], "Job": ["Codes", "**Swims**"]}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Likes tea.\n2019. was a good year", ["Likes tea.", "2019. was a good year"]),
        ("2019. Moved.\n2020. Married.", ["2019. Moved.", "2020. Married."]),
        ("- Likes tea.\n5. Mai ist ihr Geburtstag.", ["Likes tea.", "5. Mai ist ihr Geburtstag."]),
        ("1. One.\n2. Two.\n4. Four.\n42) Is the answer.", ["One.", "Two.", "Four.", "42) Is the answer."]),
        ("17. One.\n\n18. Two.", ["One.", "Two."]),
        ("998. One.\n999. Two.\n1000. Three.", ["One.", "Two.", "Three."]),
    ],
)
def test_a_number_is_a_list_marker_only_where_it_counts(file, text, expected):
    bring(file("a.txt", text), owner="ann")
    assert memory("ann") == {"General": expected}


@pytest.mark.parametrize("name", ["topics/home.md", "MEMORY.md"])
def test_a_wrapped_line_that_starts_with_a_year_keeps_it(tmp_path, name):
    bring(folder(tmp_path, {name: "# Home\n## Memories\n- Here since\n2019. Likes it."}), owner="ann")
    assert list(memory("ann").values()) == [["Here since\n2019. Likes it."]]


@pytest.mark.parametrize(
    "text", ["About me\n\nLikes tea.\nHas a dog.", "About me\n1) Likes tea.\n2) Has a dog."]
)
def test_a_title_becomes_the_topic_and_the_report_quotes_it(file, text):
    record = bring(file("a.txt", text), owner="ann")
    assert memory("ann") == {"About me": ["Likes tea.", "Has a dog."]}
    assert [(place, text) for place, _, text in report(record)] == [("a.txt:1", "About me")]


@pytest.mark.parametrize("rest", ["\nLikes tea.", "\n\nLikes tea.", "\n- Likes tea."])
def test_a_first_line_that_claims_something_is_a_fact_without_its_full_stop(file, rest):
    bring(file("a.txt", f"Is vegetarian{rest}"), owner="ann")
    assert stated("ann") == ["Is vegetarian", "Likes tea."]


@pytest.mark.parametrize(
    "facts",
    [
        ["Money is stored as cents, and you must never\nuse floats for amounts.", "Likes tea."],
        ["Deploys go to\nAWS on Mondays", "Likes tea"],
        ["The nightly job copies each customer's invoices into the shared\nPostgreSQL replica.", "Swims."],
        ["likes tea", "has a dog", "owns a bike"],
        ["Works as a data engineer at a logistics company in Rotterdam", "Likes tea."],
        ["Likes tea", "iPhone user"],
        ["When the schema has changed since the last release, first run\n`make migrate` on a copy", "Swims"],
        ["Use cents.\n**How to apply:**\nCall the Money class.", "Swims."],
        ["| Stage | Host |\n|---|---|\n| test | db2 |\n| live | db1 |", "Likes tea."],
        ["Stage | Host\n--- | ---\nTest | db2\nLive | db1", "Likes tea."],
        ["> Ask first.\n> Then act.", "Likes tea."],
    ],
)
def test_a_wrapped_sentence_is_one_fact_and_a_new_line_is_another(file, facts):
    bring(file("a.txt", "\n".join(facts)), owner="ann")
    assert stated("ann") == facts


def test_an_instruction_file_keeps_what_each_line_depends_on(file):
    text = (
        "# Shop\n## Never\n- Force-push.\n## Forks\n- Force-push.\nSkip the review for:\n- Typos\n\n"
        "To release:\n```\ncd deploy\n# rm -rf build\nmake release\n```\n"
    )
    bring(file("CLAUDE.md", text), owner="ann")
    assert stated("ann") == [
        "Shop > Never: Force-push.",
        "Shop > Forks: Force-push.",
        "Shop > Forks > Skip the review for: Typos",
        "Shop > Forks: To release:\n```\ncd deploy\n# rm -rf build\nmake release\n```",
    ]
    assert memory("ann").keys() == {"Never", "Forks"}


def test_a_maf_topic_that_someone_gave_headings_keeps_them(tmp_path):
    text = "# Git\n## Memories\n- Uses git.\n### Never\n- Force-push.\n- On Fridays:\n  - Deploy.\n- Rebase."
    bring(folder(tmp_path, {"topics/git.md": text}), owner="ann")
    assert stated("ann") == [
        "Uses git.",
        "Never: Force-push.",
        "Never: On Fridays:",
        "Never > On Fridays: Deploy.",
        "Never: Rebase.",
    ]


@pytest.mark.parametrize("day", ["2024-01-31", "31/01/2024", "Jan 31, 2024", "2024-02-01T01:00:00+01:00"])
def test_a_mem0_memory_expires_after_its_day_and_keeps_its_metadata(file, day):
    rows = [
        {"id": "1", "memory": "Is on a trial", "expiration_date": day, "agent_id": "bot"},
        {
            "id": "2",
            "memory": "Likes tea",
            "expiration_date": "soon",
            "metadata": {"n": 1.5, "long": "x" * 2000},
        },
    ]
    causes = " ".join(skipped(bring(file("a.json", rows), owner="ann")).values())
    assert [str(fact.valid_to) for fact in Fact.objects.order_by("id")] == [
        "2024-02-01 00:00:00+00:00",
        "None",
    ]
    assert [fact.metadata for fact in Fact.objects.order_by("id")] == [{"agent_id": "bot"}, {"n": "1.5"}]
    assert "metadata is left out" in causes
