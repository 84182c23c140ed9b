"""Rules that the form of 0.1.0 stored with several lines in one value, or with stray spaces."""

import gzip
import json
import sqlite3
from contextlib import closing

import pytest

from memoryhub.approvals.models import Rule
from memoryhub.exchange import importing
from memoryhub.owners.models import Owner
from memoryhub.owners.scope import Actor
from tests.live import Installation
from tests.operations.releases import FOLDER, OWNER
from tests.support import Api

RELEASE = FOLDER / "0.1.0"
# Each rule's action is its name here.
STORED = {
    "folders": ("deny", "path_under", "/etc\n/root ", ""),
    "spaced": ("deny", "glob", "*.env ", "reviewer "),
    "names": ("ask", "equals", "ann\nbo", ""),
    "regex": ("deny", "regex", "(a|\nb)\nc", ""),
    "allowed": ("allow", "glob", "*.md\n*.txt", ""),
    "commands": ("allow", "command_prefix", "ls\npwd", ""),
}


def old_rows(template):
    for number, (action, (effect, op, value, agent)) in enumerate(STORED.items()):
        yield template | {
            "id": f"{template['id'][:-3]}00{number}",
            "action": action,
            "effect": effect,
            "conditions": [{"argument": "x", "op": op, "value": value}],
            "agent": agent,
            "session": "",
            "status": "active",
            "expires_at": None,
            "max_uses": None,
        }


def effect_of(api, action, value):
    verdict = api.ok(
        "POST", "/rules/test", {"action": action, "arguments": {"x": value}, "agent": "reviewer"}
    )
    return verdict["effect"] if verdict["rule_id"] else None


def assert_upgraded(api):
    for action, value, effect in [
        ("folders", "/etc/hosts", "deny"),
        ("folders", "/root/a", "deny"),
        ("folders", "/tmp/a", None),
        ("spaced", "a.env", "deny"),
        ("spaced", "a.env ", "deny"),
        ("names", "bo", "ask"),
        ("names", "ann\nbo", "ask"),
        ("names", "cy", None),
        ("regex", "c", "deny"),
        ("regex", "a\nc", "deny"),
        ("allowed", "a.md", None),
        ("allowed", "a.md\nb.txt", "allow"),
        ("commands", "pwd", "allow"),
    ]:
        assert effect_of(api, action, value) == effect, (action, value)
    assert [rule["action"] for rule in api.items("/rules") if rule["needs_review"]] == ["allowed"]


def test_a_migrated_deny_matches_each_line_and_an_allow_is_only_flagged(tmp_path, models):
    database = tmp_path / "data/memoryhub.sqlite3"
    database.parent.mkdir()
    database.write_bytes(gzip.decompress((RELEASE / "memoryhub.sqlite3.gz").read_bytes()))
    with closing(sqlite3.connect(database)) as connection, connection:
        connection.row_factory = sqlite3.Row
        query = "SELECT r.* FROM approvals_rule r JOIN owners_owner o ON o.id = r.owner_id WHERE o.key = ?"
        for row in old_rows(dict(connection.execute(query, [OWNER]).fetchone())):
            row["conditions"] = json.dumps(row["conditions"])
            places = ", ".join(f":{column}" for column in row)
            connection.execute(f"INSERT INTO approvals_rule ({', '.join(row)}) VALUES ({places})", row)
    token = json.loads((RELEASE / "expected.json").read_text())["token"]
    with Installation(tmp_path, sqlite=True) as hub:
        assert_upgraded(hub.serve("--no-worker", ready=False).api(token))


@pytest.fixture
def restored(db, models, tmp_path):
    export = json.loads(gzip.decompress((RELEASE / "export.json.gz").read_bytes()))
    rule = next(row for row in export["rows"] if (row["table"], row["owner"]) == ("approvals.rule", OWNER))
    export["rows"] += [rule | {"values": values} for values in old_rows(rule["values"])]
    (tmp_path / "export.json").write_text(json.dumps(export))
    importing.import_path(tmp_path / "export.json", actor=Actor("command", "tests"))
    return Api(OWNER, "reviewer")


def test_the_rules_of_an_old_export_are_upgraded_too(restored):
    assert_upgraded(restored)


@pytest.mark.parametrize(("choice", "effect"), [("by_line", "allow"), ("exact", None)])
def test_a_person_settles_a_flagged_allow(restored, admin, choice, effect):
    home = f"/owners/{Owner.objects.get(key=OWNER).id}/rules/"
    rule = Rule.objects.get(action="allowed")
    assert "Check these rules" in admin.get(home).text
    assert "Keep it exact" in admin.get(f"{home}{rule.id}/").text
    admin.post(f"{home}{rule.id}/switch", {"to": choice, "version": rule.version})
    assert effect_of(restored, "allowed", "a.txt") == effect
    assert "Check these rules" not in admin.get(home).text
