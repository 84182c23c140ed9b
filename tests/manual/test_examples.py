"""The manual's examples do what it says. Those that need an agent framework are in tests/adapters."""

import json
import re
import subprocess
import sys

import pytest

from tests.manual import pages

RULES = (pages.DOCS / "rules.md").read_text()
VERDICTS = {"allows": "allow", "denies": "deny", "asks": "ask"}


def rules_in(page):
    examples = map(json.loads, pages.code_in(page, "json"))
    return [example for example in examples if "effect" in example]


@pytest.mark.parametrize(
    "page",
    [
        "facts.md",
        "forgetting.md",
        "moving.md",
        "policy.md",
        "projects.md",
        "reviewing.md",
        "staying-current.md",
        "teams.md",
        "traces.md",
    ],
)
def test_a_pages_python_prints_what_its_comments_say(server, tmp_path, page):
    code = pages.filled("".join(pages.code_in(page, "python")), server, f"manual-{page}")
    environment = pages.environment_with_client(tmp_path)
    done = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert done.stdout.splitlines() == pages.promised_output(code) != []


def test_the_import_page_shows_what_its_commands_print(installation):
    sections = pages.sections_of("import-export.md")
    terminal = pages.Terminal(installation, installation.folder)
    terminal.follow(pages.blocks_of(sections["Import a file"] + sections["Import again"]))
    terminal.run(pages.blocks_of(sections["Export"])[0].code)
    assert "Prefers aisle seats." in (installation.folder / "ann.md").read_text()


def test_the_rules_on_reading_give_the_verdicts_in_their_table(server):
    rows = re.findall(r"^\| `(\S+)` \| `(allow|ask|deny)` \|", RULES, re.M)
    with server.api(server.reviewer_token, "manual-rules") as api:
        for rule in rules_in("rules.md"):
            api.ok("POST", "/rules", rule)
        calls = [{"action": "Read", "arguments": {"file_path": path}} for path, _ in rows]
        effects = [api.ok("POST", "/rules/test", call)["effect"] for call in calls]
    assert effects == [effect for _, effect in rows] != []


@pytest.mark.parametrize(
    ("column", "effect", "prefix"), [(1, "allow", "git status"), (2, "deny", "git push")]
)
def test_the_table_of_shell_commands_is_true(server, column, effect, prefix):
    rows = re.findall(r"^\| `(.+)` \| (allows|no match) \| (denies|asks|no match) \|$", RULES, re.M)
    assert rows
    condition = {"argument": "command", "op": "command_prefix", "value": prefix}
    with server.api(server.reviewer_token, f"manual-{effect}") as api:
        api.ok("POST", "/rules", {"action": "Bash", "effect": effect, "conditions": [condition]})
        for row in rows:
            call = {"action": "Bash", "arguments": {"command": row[0].replace("\\|", "|")}}
            verdict = api.ok("POST", "/rules/test", call)
            decided = verdict["effect"] if verdict["rule_id"] else None
            assert decided == VERDICTS.get(row[column]), row


def test_the_rules_on_memory_refuse_hold_and_protect(server):
    with (
        server.api(server.reviewer_token, "manual-policy") as reviewer,
        server.api(server.agent_token, "manual-policy") as agent,
    ):
        for rule in rules_in("policy.md"):
            reviewer.ok("POST", "/rules", rule)
        card = {"topic": "Billing", "text": "Pays with the card 4111 1111 1111 1111."}
        assert agent.ok("POST", "/facts", card)["outcome"] == "refused"
        assert agent.ok("POST", "/facts", {"topic": "Drinks", "text": "Likes tea."})["outcome"] == "held"
        fact = reviewer.ok("POST", "/facts", {"topic": "Allergies", "text": "Is allergic to cashews."})[
            "fact"
        ]
        assert reviewer.post(f"/facts/{fact['id']}/forget", json={}).status_code == 403
