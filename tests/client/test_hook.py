import json
import re
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from memoryhub.client import Client
from tests.live import eventually

HOOK = Path(sys.executable).with_name("memoryhub-hook")


def start(server, owner, command, *options, token=None, event=None):
    token = server.agent_token if token is None else token
    env = {"MEMORYHUB_URL": server.url, "MEMORYHUB_TOKEN": token, "MEMORYHUB_OWNER": owner}
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    hook = subprocess.Popen([HOOK, *options], env=env, text=True, **pipes)
    call = {
        "session_id": "s",
        "tool_use_id": command,
        "tool_name": "Bash",
        "tool_input": {"command": command},
    }
    hook.stdin.write(event or json.dumps({"hook_event_name": "PreToolUse"} | call))
    hook.stdin.close()
    return hook


def output(hook):
    with hook:
        assert hook.wait() == 0, hook.stderr.read()
        return json.load(hook.stdout)["hookSpecificOutput"]


def blocked(hook):
    with hook:
        assert (hook.wait(), hook.stdout.read()) == (2, "")
        return hook.stderr.read()


def test_rules_answer_the_hook_at_once(server):
    reviewer = server.api(server.reviewer_token, "hook rules")
    for effect, command in (("allow", "git status"), ("deny", "git push")):
        condition = {"argument": "command", "op": "command_prefix", "value": command}
        rule = reviewer.ok("POST", "/rules", {"action": "Bash", "effect": effect, "conditions": [condition]})
        answer = output(start(server, "hook rules", command))
        assert rule["id"] in answer.pop("permissionDecisionReason")
        assert answer == {"hookEventName": "PreToolUse", "permissionDecision": effect}


def test_the_hook_waits_for_a_person_and_passes_on_their_edit(server):
    reviewer, hook = server.api(server.reviewer_token, "hook person"), start(server, "hook person", "rm -r x")
    [waiting] = eventually(lambda: reviewer.items("/approvals"))
    edit = {"command": "rm -ri x"}
    reviewer.ok("POST", f"/approvals/{waiting['id']}/decision", {"decision": "allow", "arguments": edit})
    answer = output(hook)
    assert (answer["permissionDecision"], answer["updatedInput"]) == ("allow", edit)
    assert "A person changed" in answer["additionalContext"] and "rm -ri x" in answer["additionalContext"]


def test_a_call_that_nobody_decides_is_not_allowed_and_leaves_the_inbox(server):
    assert output(start(server, "hook expiry", "ls", "--wait", "1"))["permissionDecision"] == "deny"
    assert server.api(server.reviewer_token, "hook expiry").items("/approvals", decision="pending") == []


@pytest.mark.parametrize("listening", [False, True], ids=["down", "silent"])
def test_the_hook_blocks_when_the_server_is_unreachable(server, listening):
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        if listening:
            ours.listen()
        url = f"http://127.0.0.1:{ours.getsockname()[1]}"
        assert "no verdict" in blocked(start(server, "x", "ls", "--url", url, "--wait", "0"))


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"token": ""}, "MEMORYHUB_TOKEN"),
        ({"token": "wrong"}, "HTTP 401"),
        ({"event": "{"}, "JSONDecodeError"),
    ],
)
def test_the_hook_blocks_on_bad_settings_or_input_and_says_why(server, given, cause):
    assert cause in blocked(start(server, "x", "ls", **given))


def test_the_hook_imports_only_the_standard_library():
    program = (
        "import sys; before = set(sys.modules); import memoryhub.client.hook;"
        "print({name.partition('.')[0] for name in set(sys.modules) - before} - sys.stdlib_module_names)"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "{'memoryhub'}\n"


@pytest.mark.parametrize("ending", ["/", "/api/v1", "/api/v1/ ", "/mcp"])
def test_the_hook_and_the_client_take_the_same_addresses(server, ending):
    url = server.url + ending
    with Client(url, server.reviewer_token, owner="hook addresses") as client:
        assert client.topics().items == []
    server.api(server.reviewer_token, "hook addresses").ok(
        "POST", "/rules", {"action": "Bash", "effect": "allow"}
    )
    assert (
        output(start(server, "hook addresses", f"ls {ending}", "--url", url))["permissionDecision"] == "allow"
    )


def test_an_address_without_a_scheme_is_named_as_the_cause(server):
    assert "must start with http://" in blocked(start(server, "hook addresses", "ls", "--url", "127.0.0.1:1"))


def test_the_manuals_matcher_has_every_shell_and_none_of_memoryhubs_own_tools():
    manual = (Path(__file__).parents[2] / "docs/outside-agents.md").read_text()
    (group,) = json.loads(re.search(r"```json\n(.*?)```", manual, re.DOTALL)[1])["hooks"]["PreToolUse"]
    tools = ["Bash", "PowerShell", "Edit", "mcp__github__push", "mcp__memoryhub__write_memory", "TodoWrite"]
    assert [tool for tool in tools if re.search(group["matcher"], tool)] == tools[:4]
