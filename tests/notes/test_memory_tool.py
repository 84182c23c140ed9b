"""Anthropic's memory tool, through the SDK's own tool runner and its calls."""

import asyncio

import anthropic
import pytest
from anthropic.lib.tools import ToolError
from anthropic.tools.memory import BetaAbstractMemoryTool

from memoryhub.client.memory_tool import AsyncMemoryTool, MemoryTool
from memoryhub.memory import facts, recall
from tests.notes.support import client_for, decide_all, fact, open_proposals
from tests.scripted_model import Reply, ScriptedModel
from tests.support import recalled, write

PATH = "/memories/notes.md"


@pytest.fixture
def tool(agent_api):
    with MemoryTool(client_for(agent_api), session="chat") as memory:
        yield lambda command, **arguments: memory.call({"command": command, **arguments})


def test_what_the_model_writes_is_searchable_and_in_a_synced_folder(alice, agent_api, laptop):
    text = "## Never\n- Book a night flight.\n"
    commands = [{"command": "create", "path": PATH, "file_text": text}, {"command": "view", "path": PATH}]
    script = [*(Reply(tool_calls=[("memory", command)]) for command in commands), "Done."]
    with ScriptedModel(script) as model, MemoryTool(client_for(agent_api)) as memory:
        assert isinstance(memory, BetaAbstractMemoryTool)
        claude = anthropic.Anthropic(base_url=model.url, api_key="sk-scripted")
        messages = [{"role": "user", "content": "Remember this."}]
        # The scripted model keeps no conversation, so each request must carry the whole of it.
        claude.beta.messages.tool_runner(
            model="scripted", max_tokens=10, messages=messages, tools=[memory], thread=False
        ).until_done()
    assert "2\t- Book a night flight." in model.requests[-1].last_text
    assert recall.search(alice, "flight")[0].fact.section == ["Never"] and laptop.synced() == text


def test_each_command_is_the_edit_that_it_would_be_in_a_folder(alice, tool):
    tool("create", path="/memories/log.txt", file_text="- Likes tea.\n")
    tool("insert", path="/memories/log.txt", insert_line=1, insert_text="- Swims.")
    tool("str_replace", path="/memories/log.txt", old_str="tea", new_str="green tea")
    tool("rename", old_path="/memories/log.txt", new_path=PATH)
    assert (recalled(alice), open_proposals()) == (["Likes green tea.", "Swims."], [])
    assert "waits for review" in tool("delete", path=PATH)
    assert "notes.md" not in tool("view", path="/memories") and len(recalled(alice)) == 2
    decide_all(alice, accept=False)
    assert "Swims." in tool("view", path=PATH)


def test_forgotten_text_is_neither_shown_nor_stored_nor_echoed(alice, tool):
    tool("create", path=PATH, file_text="- Likes tea.\n- Kim is pregnant.\n")
    facts.forget(alice, fact("Kim is pregnant.").id)
    assert "pregnant" not in tool("view", path=PATH)
    answer = tool("str_replace", path=PATH, old_str="tea.", new_str="tea.\n- Kim is pregnant.")
    assert "stated something forgotten" in answer and "pregnant" not in answer + tool("view", path=PATH)


def test_a_command_that_cannot_be_stored_fails_and_has_no_later_effect(alice, tool):
    tool("create", path=PATH, file_text="- Likes tea.\n")
    with pytest.raises(ToolError, match="not stored"):
        tool("insert", path=PATH, insert_line=1, insert_text="- A\0")
    with pytest.raises(ToolError):
        tool("create", path="/memories/../out.md", file_text="- Swims.\n")
    assert tool("view", path=PATH).endswith("1\t- Likes tea.\n     2\t") and open_proposals() == []


def test_the_async_backend_has_the_same_notes(transactional_db, alice, agent_api):
    memory = AsyncMemoryTool(client_for(agent_api))
    asyncio.run(memory.call({"command": "create", "path": PATH, "file_text": "- Likes tea.\n"}))
    write(alice, "Swims.", topic="notes")
    assert "2\t- Swims." in asyncio.run(memory.call({"command": "view", "path": PATH}))
    memory.close()
