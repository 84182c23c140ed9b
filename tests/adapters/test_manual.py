"""The snippets of the Connect page and the other examples of the adapters run as they are shown."""

import json
import re
import shlex
import subprocess
import sys

import pytest
from pydantic_ai.providers._model_deprecations import OPENAI_MODEL_DEPRECATIONS

from memoryhub.web.presenters.snippets import MODEL, SNIPPETS
from tests.manual.pages import ADDRESS, DOCS, environment_with_client, filled, promised_output
from tests.mcp.test_server import in_a_session
from tests.scripted_model import Reply, ScriptedModel

PAGES = ("connecting.md", "adapters.md")
MANUAL = "".join((DOCS / page).read_text() for page in PAGES)
TEXTS = {each.name: each.text(url=ADDRESS, token="TOKEN", owner=None) for each in SNIPPETS}
EXAMPLES = [
    code for code in re.findall(r"^```python\n(.*?)\n```", MANUAL, re.M | re.S) if code not in TEXTS.values()
]
WRITING = {"topic": "Travel", "memory": "Prefers aisle seats."}


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    return environment_with_client(tmp_path_factory.mktemp("packages")) | {
        "OPENAI_AGENTS_DISABLE_TRACING": "1"
    }


def writes_once(request):
    if "write_memory" in request.tools and "Stored." not in request.text:
        return Reply(tool_calls=[("write_memory", WRITING)])
    return "Noted."


def run(command, environment):
    with ScriptedModel(writes_once) as model:
        done = subprocess.run(
            command, env=environment | model.environ("openai"), capture_output=True, text=True
        )
    assert done.returncode == 0, done.stderr
    return done.stdout


def address_and_headers(name, text):
    """What the client that this snippet configures would send. The official MCP client then stands in for it."""
    if name == "claude-code":
        *_, url, _, header = shlex.split(text.replace("\\\n", ""))
        return url, dict([header.split(": ")])
    config = json.loads(text)["mcpServers"]["memoryhub"]
    if name == "mcp":
        return config["url"], config["headers"]
    # Claude Desktop's file takes only commands.
    assert config["command"] == "npx" and "url" not in config
    _, _, url, _, header = config["args"]
    return url, dict([header.replace("${AUTH}", config["env"]["AUTH"]).split(":")])


@pytest.mark.parametrize("name", TEXTS)
def test_a_snippet_reaches_the_server(server, environment, name):
    owner = f"snippet-{name}"
    text = filled(TEXTS[name], server, owner)
    if name in ("claude-code", "claude-desktop", "mcp"):
        in_a_session(*address_and_headers(name, text), lambda mcp: mcp.call_tool("write_memory", WRITING))
    else:
        run(["sh", "-c", text] if name == "curl" else [sys.executable, "-c", text], environment)
    with server.api(server.agent_token, owner) as api:
        facts, said = api.items("/facts"), api.items("/messages/search", q="I prefer aisle seats.")
    if name != "own-loop":
        assert [fact["text"] for fact in facts] == ["Prefers aisle seats."]
    if "I prefer aisle seats." in text:
        assert [message["role"] for message in said] == ["user"]
        assert all(fact["sources"][0]["message_id"] == said[0]["id"] for fact in facts)


@pytest.mark.parametrize("name", [name for name, text in TEXTS.items() if MODEL in text])
def test_an_adapter_takes_at_most_five_lines(name):
    lines = [line for line in TEXTS[name].splitlines() if re.search(r"[Mm]emory|\bchat\.re", line)]
    assert 3 <= len(lines) <= 5


def test_no_example_names_a_retired_model():
    named = set(re.findall(r"gpt-[\w.-]+", MANUAL + "".join(TEXTS.values())))
    assert named and named.isdisjoint(OPENAI_MODEL_DEPRECATIONS)


@pytest.mark.parametrize("number", range(len(EXAMPLES)))
def test_an_example_prints_what_its_comments_say(server, environment, number):
    code = filled(EXAMPLES[number], server, f"example-{number}")
    expected = promised_output(code)
    assert expected and run([sys.executable, "-c", code], environment).splitlines() == expected
