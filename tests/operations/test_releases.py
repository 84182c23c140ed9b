"""What any release wrote, this one opens. tests/operations/releases.py writes the fixtures."""

import gzip
import json
import sqlite3
from contextlib import closing

import httpx
import pytest

from tests.live import PASSWORD, Installation, eventually, post_form
from tests.operations.releases import ERASED, FOLDER, FORGOTTEN, OWNER, answers

pytestmark = pytest.mark.slow

each_release = pytest.mark.parametrize("release", sorted(FOLDER.iterdir()), ids=lambda folder: folder.name)


def unpacked(source, target):
    target.parent.mkdir(exist_ok=True)
    target.write_bytes(gzip.decompress(source.read_bytes()))
    return target


def assert_whole(hub, token, expected):
    api = hub.serve("--no-worker", ready=False).api(token)
    assert answers(api.get, expected["lists"]) == expected["answers"]
    for text, outcome in ((FORGOTTEN, "refused"), (ERASED, "refused"), ("Plays the oboe.", "stored")):
        assert api.ok("POST", "/facts", {"topic": "Later", "text": text})["outcome"] == outcome
    assert "vegetarian" in api.ok("GET", "/search", q="vegetarian")["items"][0]["text"]
    hub.run("verify")


@each_release
def test_its_database_opens_with_its_tokens_and_people(release, tmp_path, models):
    expected = json.loads((release / "expected.json").read_text())
    unpacked(release / "memoryhub.sqlite3.gz", tmp_path / "data/memoryhub.sqlite3")
    with (
        Installation(tmp_path, sqlite=True) as hub,
        httpx.Client(follow_redirects=True, timeout=60) as browser,
    ):
        assert_whole(hub, expected["token"], expected)
        inbox = post_form(browser, f"{hub.url}/accounts/login/", login="dana", password=PASSWORD)
        assert inbox.url.path == "/" and OWNER in inbox.text


@each_release
def test_its_export_restores(release, installation):
    installation.run("import", unpacked(release / "export.json.gz", installation.folder / "export.json"))
    expected = json.loads((release / "expected.json").read_text())
    assert_whole(installation, installation.token(owner=OWNER), expected)


def test_an_import_of_the_first_release_can_be_undone(tmp_path, models):
    release = FOLDER / "0.1.0"
    token = json.loads((release / "expected.json").read_text())["token"]
    database = unpacked(release / "memoryhub.sqlite3.gz", tmp_path / "data/memoryhub.sqlite3")
    with (
        Installation(tmp_path, sqlite=True) as hub,
        httpx.Client(follow_redirects=True, timeout=60) as browser,
    ):
        api = hub.serve().api(token)
        hub.admin()
        with closing(sqlite3.connect(database)) as connection:
            (import_id,) = connection.execute(
                "SELECT id FROM exchange_import WHERE name = 'maf-store'"
            ).fetchone()

        def source_kinds():
            return {source["kind"] for fact in api.ok("GET", "/facts")["items"] for source in fact["sources"]}

        assert source_kinds() == {"add", "import"}
        post_form(browser, f"{hub.url}/accounts/login/", login="admin", password=PASSWORD)
        token = browser.cookies["memoryhub_csrf"]
        browser.post(
            f"{hub.url}/import/{import_id}/undo", data={"csrfmiddlewaretoken": token}
        ).raise_for_status()
        eventually(lambda: source_kinds() == {"add"})


@pytest.mark.parametrize("stored_as", ["database", "export"])
def test_the_first_releases_setting_to_hold_agents_facts_becomes_a_rule(stored_as, tmp_path, models):
    release = FOLDER / "0.1.0"
    with Installation(tmp_path, sqlite=True) as hub:
        if stored_as == "database":
            database = unpacked(release / "memoryhub.sqlite3.gz", tmp_path / "data/memoryhub.sqlite3")
            with closing(sqlite3.connect(database)) as connection, connection:
                connection.execute("UPDATE owners_owner SET hold_agent_facts = 1")
        else:
            export = json.loads(gzip.decompress((release / "export.json.gz").read_bytes()))
            for owner in export["owners"]:
                owner["hold_agent_facts"] = True
            (tmp_path / "export.json").write_text(json.dumps(export))
            hub.run("import", tmp_path / "export.json")
        hub.serve("--no-worker", ready=False)
        agent, reviewer = (hub.api(hub.token(role, OWNER)) for role in ("agent", "reviewer"))
        held = agent.ok("POST", "/facts", {"topic": "Later", "text": "Plays the oboe."})["fact"]
        assert held["status"] == "held"
        assert "fact.write" in [rule["action"] for rule in reviewer.items("/rules")]
