"""The real Claude Code with the installed hooks. `make test-claude-code` fetches it and runs these."""

import json
import os
import re
import socket
import subprocess
import sys
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import pytest

from memoryhub.client.claude_code import places
from tests.claude_code.cli import ClaudeCode
from tests.exchange.support import contents, folder
from tests.live import PASSWORD, eventually, post_form

INDEX = "- [Tests](tests.md) — use a real database\n- The user's sister Kim is pregnant.\n"
TESTS = "---\nname: tests\ndescription: How to test\n---\n\nTests use a real database.\n\n**Why:** A mock hid a bug.\n"


@pytest.fixture
def claude(tmp_path):
    return ClaudeCode(os.environ["TEST_CLAUDE_CODE"], tmp_path)


@pytest.fixture
def owner():
    return uuid.uuid4().hex


@pytest.fixture
def install(claude, server, owner):
    def run(*options, url=server.url):
        command = [Path(sys.executable).with_name("memoryhub-claude"), "install", claude.project, *options]
        env = claude.env | {
            "MEMORYHUB_URL": url,
            "MEMORYHUB_TOKEN": server.agent_token,
            "MEMORYHUB_OWNER": owner,
        }
        done = subprocess.run(
            command, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=True
        )
        return Path(re.search(r"The memory in (.+) will sync", done.stdout)[1])

    return run


def write(path, content):
    return "Write", {"file_path": str(path), "content": content}


def test_a_memory_is_shown_a_forgotten_line_goes_and_a_mass_deletion_waits(claude, install, server, owner):
    memory = install("--transcript")
    api = server.api(server.reviewer_token, owner)
    (first, *_) = claude.session(
        "Remember how we test.", write(memory / "tests.md", TESTS), write(memory / "MEMORY.md", INDEX)
    )
    assert str(memory) in first.text
    with httpx.Client(follow_redirects=True) as browser:
        post_form(browser, f"{server.url}/accounts/login/", login="admin", password=PASSWORD)
        assert "A mock hid a bug." in browser.get(f"{server.url}/search", params={"q": "mock"}).text
    assert [message["role"] for message in api.items("/messages/search", q="how we test")] == ["user"]

    assert "pregnant" in claude.session("Hello.")[0].text
    (secret,) = [fact for fact in api.items("/facts") if "pregnant" in fact["text"]]
    api.ok("POST", f"/facts/{secret['id']}/forget")
    (request,) = claude.session("Hello again.")
    assert "use a real database" in request.text and "pregnant" not in request.text

    before = contents(memory)
    claude.session("Clean up.", ("Bash", {"command": f"rm {memory}/tests.md {memory}/MEMORY.md"}))
    proposals = api.items("/proposals", status="open")
    assert (contents(memory), len(proposals), len(api.items("/facts"))) == ({}, 2, 2)
    for proposal in proposals:
        api.ok("POST", f"/proposals/{proposal['id']}/decision", {"accept": []})
    assert "use a real database" in claude.session("Hello.")[0].text and contents(memory) == before


def test_context_is_added_instructions_are_synced_and_rules_decide(claude, install, server, owner):
    folder(claude.project, {"CLAUDE.md": "## Never\n- Force-push to main.\n"})
    install("--context", "--instructions", "--approvals")
    api = server.api(server.reviewer_token, owner)
    api.ok("POST", "/facts", {"topic": "Travel", "text": "Prefers aisle seats."})
    api.ok("POST", "/rules", {"action": "Write", "effect": "allow"})
    api.ok("POST", "/rules", {"action": "Bash", "effect": "deny"})
    requests = claude.session(
        "Which seats do I like?", write(claude.project / "a", "A"), ("Bash", {"command": "touch b"})
    )
    assert (
        "unverified] Prefers aisle seats." in requests[0].text and "Denied in memoryhub" in requests[-1].text
    )
    assert (claude.project / "a").exists() and not (claude.project / "b").exists()
    assert [fact["section"] for fact in api.items("/facts")] == [[], ["Never"]]


def test_a_server_that_is_down_stops_nothing_but_approved_calls(claude, install):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        down = f"http://127.0.0.1:{reserved.getsockname()[1]}"
        memory = folder(install("--context", "--transcript", url=down), {"MEMORY.md": INDEX})
        (first, *_) = claude.session("Go.", write(claude.project / "a", "A"))
        assert "use a real database" in first.text and contents(memory) == {"MEMORY.md": INDEX.encode()}
        install("--approvals", url=down)
        claude.session("Go.", write(claude.project / "b", "B"))
    assert (claude.project / "a").exists() and not (claude.project / "b").exists()


def test_the_memory_folder_is_found_in_a_repository_under_a_long_path(claude, monkeypatch):
    root = claude.project / ("é" * 100) / ("x" * 100)
    (root / "sub").mkdir(parents=True)
    subprocess.run(["git", "init", "--quiet", root], check=True)
    monkeypatch.setenv("HOME", str(claude.home))
    monkeypatch.delenv("CLAUDE_CONFIG_DIR", raising=False)
    assert str(places.memory_folder(root / "sub")) in claude.session("Hello.", cwd=root / "sub")[0].text


@pytest.mark.parametrize("set_up", ["by the command", "as in the manual"])
def test_own_tools_do_not_wait_and_the_model_hears_of_an_edit(claude, install, server, owner, set_up):
    if set_up == "by the command":
        install("--approvals")
    else:
        manual = (Path(__file__).parents[2] / "docs/outside-agents.md").read_text()
        settings = re.search(r"```json\n(.*?)```", manual, re.DOTALL)[1]
        command = f"{Path(sys.executable).with_name('memoryhub-hook')} --url {server.url} --owner {owner}"
        folder(
            claude.project, {".claude/settings.json": settings.replace("/path/to/memoryhub-hook", command)}
        )
        claude.env["MEMORYHUB_TOKEN"] = server.agent_token
    api = server.api(server.reviewer_token, owner)
    headers = {"Authorization": f"Bearer {server.agent_token}"}
    own = {"memoryhub": {"type": "http", "url": f"{server.url}/mcp?owner={owner}", "headers": headers}}
    options = ["--allowedTools", "mcp__memoryhub", "--mcp-config", json.dumps({"mcpServers": own})]
    remembering = ("mcp__memoryhub__write_memory", {"topic": "Pets", "memory": "Has a cat."})
    with ThreadPoolExecutor(1) as pool:
        session = pool.submit(
            claude.session, "Go.", remembering, ("Bash", {"command": "touch a"}), options=options
        )
        (waiting,) = eventually(lambda: api.items("/approvals", decision="pending"), 120)
        edit = {"decision": "allow", "arguments": {"command": "touch b"}}
        api.ok("POST", f"/approvals/{waiting['id']}/decision", edit)
    assert waiting["action"] == "Bash" and [fact["text"] for fact in api.items("/facts")] == ["Has a cat."]
    assert (claude.project / "b").exists() and 'It ran with: {"command": "touch b"}' in session.result()[
        -1
    ].text
