"""`memoryhub-sync` and `memoryhub-claude` as programs, against a running server."""

import json
import os
import socket
import subprocess
import sys
import uuid
from pathlib import Path

import pytest

from memoryhub.client.claude_code import places
from tests.exchange.support import contents, folder
from tests.live import eventually

BIN = Path(sys.executable).parent
THEIRS = {"model": "opus", "hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "date"}]}]}}


@pytest.fixture
def env(server, tmp_path):
    return {
        "HOME": str(tmp_path / "home"),
        "PATH": os.defpath,
        "MEMORYHUB_URL": server.url,
        "MEMORYHUB_TOKEN": server.agent_token,
        "MEMORYHUB_OWNER": uuid.uuid4().hex,
    }


def run(env, program, *arguments):
    command = [BIN / program, *arguments]
    return subprocess.run(
        command, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=90
    )


@pytest.fixture
def closed_port():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{reserved.getsockname()[1]}"


def test_sync_says_what_it_did_and_fails_clearly_without_a_server(env, tmp_path, closed_port):
    notes = folder(tmp_path / "notes", {"a.md": "- Likes tea.\n"})
    done = run(env, "memoryhub-sync", notes)
    assert (done.returncode, done.stdout) == (0, "a.md: 1 added.\nProject 'default': 1 of 1 files changed.\n")
    done = run(env, "memoryhub-sync", notes, "--url", closed_port)
    assert done.returncode == 1 and "did not answer" in done.stderr and "Traceback" not in done.stderr
    assert contents(notes) == {"a.md": b"- Likes tea.\n"}


def test_watch_takes_edits_both_ways(env, server, tmp_path):
    api = server.api(server.reviewer_token, env["MEMORYHUB_OWNER"])
    notes = tmp_path / "notes"
    with subprocess.Popen(
        [BIN / "memoryhub-sync", notes, "--watch"], env=env, stdout=subprocess.PIPE
    ) as watching:
        try:
            watching.stdout.readline()
            folder(notes, {"a.md": "- Likes tea.\n"})
            (fact,) = eventually(lambda: api.items("/facts"))
            api.ok("PATCH", f"/facts/{fact['id']}", {"version": 1, "text": "Likes green tea."})
            eventually(lambda: (notes / "a.md").read_text() == "- Likes green tea.\n")
        finally:
            watching.kill()


def test_install_shows_and_merges_and_remove_leaves_the_settings_as_they_were(env, tmp_path):
    path = folder(tmp_path, {".claude/settings.local.json": THEIRS}) / ".claude/settings.local.json"
    shown = run(env, "memoryhub-claude", "install", tmp_path, "--dry-run").stdout
    assert '+    "SessionEnd"' in shown and json.loads(path.read_text()) == THEIRS
    for options in (["--context", "--approvals"], ["--context"]):
        assert run(env, "memoryhub-claude", "install", tmp_path, *options).returncode == 0
    hooks = json.loads(path.read_text())["hooks"]
    assert {event: len(groups) for event, groups in hooks.items()} == {
        "SessionStart": 2,
        "SessionEnd": 1,
        "UserPromptSubmit": 1,
    }
    (saved,) = (tmp_path / "home").rglob("tokens/*")
    assert env["MEMORYHUB_TOKEN"] not in path.read_text() and saved.stat().st_mode & 0o777 == 0o600
    run(env, "memoryhub-claude", "remove", tmp_path)
    assert json.loads(path.read_text()) == THEIRS and not saved.exists()


@pytest.mark.parametrize(
    ("settings", "token", "cause"), [("{", "", "not valid JSON"), ("[]", "", "shape"), ("{}", "x", "token")]
)
def test_install_writes_nothing_over_settings_that_it_cannot_read_or_with_a_bad_token(
    env, tmp_path, settings, token, cause
):
    folder(tmp_path, {".claude/settings.local.json": settings})
    done = run(
        env | {"MEMORYHUB_TOKEN": env["MEMORYHUB_TOKEN"] + token}, "memoryhub-claude", "install", tmp_path
    )
    assert done.returncode == 1 and cause in done.stderr
    assert contents(tmp_path / ".claude") == {"settings.local.json": settings.encode()}


def test_without_a_server_only_the_approval_hook_blocks(env, tmp_path, closed_port):
    run(env, "memoryhub-claude", "install", tmp_path, "--context", "--approvals", "--url", closed_port)
    event = {"session_id": "s", "prompt": "Hi", "tool_name": "Bash", "tool_input": {}}
    for name, (group,) in json.loads(places.settings_file(tmp_path).read_text())["hooks"].items():
        sent = json.dumps(event | {"hook_event_name": name})
        done = subprocess.run(
            group["hooks"][0]["command"], shell=True, env=env, input=sent, capture_output=True, text=True
        )
        if name == "PreToolUse":
            assert done.returncode == 2 and "no verdict" in done.stderr
        else:
            assert done.returncode == 0 and "did not answer" in json.loads(done.stdout)["systemMessage"]


def test_a_mistyped_project_or_token_is_told_and_can_be_put_right(env, tmp_path):
    run(env, "memoryhub-sync", folder(tmp_path / "laptop", {"a.md": "- Swims.\n"}), "--project", "home")
    assert "Are both names right?" in run(env, "memoryhub-sync", tmp_path / "new", "--project", "hoem").stdout
    assert run(env, "memoryhub-sync", tmp_path / "new", "--project", "home", "--wait", "0").returncode == 0
    assert (tmp_path / "new/a.md").read_text() == "- Swims.\n"
    refused = run(env | {"MEMORYHUB_TOKEN": "mh_wrong"}, "memoryhub-sync", tmp_path / "new")
    assert "MEMORYHUB_TOKEN is unknown or revoked" in refused.stderr
