"""What only one framework, or a program with none, can do."""

import asyncio

import agents
import anthropic
import openai
import pytest
from langchain.agents import create_agent
from langchain_openai import ChatOpenAI

from memoryhub.client import Client, Memory
from memoryhub.client.langchain import MemoryHubMiddleware
from memoryhub.client.openai_agents import MemoryAgent
from tests.scripted_model import Reply, ScriptedModel

agents.set_tracing_disabled(True)

SEARCH = Reply(tool_calls=[("search_memory", {"query": "bees"})])
PICTURE = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "iVBORw0KGgo"}}


@pytest.fixture
def client(server, request):
    with Client(server.url, server.agent_token, owner=request.node.name) as client:
        client.remember("About", "Keeps bees.")
        yield client


def said(client):
    found = client.search_messages(".").items
    return [message.text for message in reversed(found) if message.role != "tool"]


def responses(model):
    return agents.OpenAIResponsesModel(
        "scripted", openai.AsyncOpenAI(base_url=f"{model.url}/v1", api_key="none")
    )


def test_anthropics_own_messages_go_through_both_calls(client):
    chat = Memory(client).conversation(session="chat")
    messages = [{"role": "user", "content": [{"type": "text", "text": "My bees swarmed."}, PICTURE]}]
    with ScriptedModel(["Call a keeper."]) as model:
        vendor = anthropic.Anthropic(base_url=model.url, api_key="none")
        reply = vendor.messages.create(model="scripted", max_tokens=99, messages=chat.recall(messages))
    block, _, picture = model.requests[0].messages[0]["content"]
    assert "Keeps bees." in block["text"] and picture == PICTURE and len(messages[0]["content"]) == 2
    assert chat.record([*messages, {"role": "assistant", "content": reply.content}]).stored == 2
    assert said(client) == ["My bees swarmed.\n[image]", "Call a keeper."]


def test_a_tool_result_that_could_not_be_stored_as_it_is_does_not_lose_the_turn(client):
    messages = [{"role": "user", "content": "Read it."}, {"role": "tool", "content": "\0\ud800." * 500_000}]
    assert Memory(client, raise_errors=True).conversation().record(messages).stored == 2
    assert client.search_messages("more characters were not recorded").items


def test_a_history_that_is_too_large_for_one_call_is_still_sifted(client, monkeypatch):
    monkeypatch.setattr("memoryhub.client.conversation.SIFTED_AT_ONCE", 40)
    client.forget(client.facts().items[0].id)
    large = [{"role": "tool", "content": str(digit) * 19} for digit in range(9)]
    messages = [
        *large,
        {"role": "assistant", "content": "Keeps bees."},
        {"role": "user", "content": "Go on."},
    ]
    recalled = Memory(client, raise_errors=True).conversation().recall(messages)
    assert recalled[:9] == large and "bees" not in recalled[9]["content"]


def test_with_no_thread_a_history_that_is_sent_again_is_not_stored_again(client):
    with ScriptedModel(["Hello.", "Good."]) as model:
        chat = ChatOpenAI(model="scripted", base_url=f"{model.url}/v1", api_key="none")
        agent = create_agent(chat, middleware=[MemoryHubMiddleware(client)])
        agent.invoke({"messages": [("user", "Hi.")]})
        agent.invoke({"messages": [("user", "Hi."), ("assistant", "Hello."), ("user", "I am well.")]})
    assert said(client) == ["Hi.", "Hello.", "I am well.", "Good."]


def test_a_conversation_that_openai_keeps_gets_the_block_once_and_is_recorded_whole(client):
    with ScriptedModel([SEARCH, "Yes."]) as model:
        agent = MemoryAgent(name="assistant", model=responses(model), memory=Memory(client))
        asyncio.run(agents.Runner.run(agent, "I keep bees, right.", auto_previous_response_id=True))
    first, second = model.requests
    assert "Keeps bees." in first.last_text
    assert [item["type"] for item in second.messages] == ["function_call_output"]
    assert said(client) == ["I keep bees, right.", "Yes."]


def test_a_clone_keeps_its_memory_and_its_hooks_and_a_handoff_records_once(client):
    ended = []

    class Noting(agents.AgentHooks):
        async def on_end(self, context, agent, output):
            ended.append(output)

    with ScriptedModel([Reply(tool_calls=[("transfer_to_expert", {})]), "Smoke them."]) as model:
        first = MemoryAgent(name="first", model=responses(model), memory=Memory(client), hooks=Noting())
        first.handoffs = [first.clone(name="expert", handoffs=[])]
        asyncio.run(agents.Runner.run(first, "My bees are angry."))
    assert [request.text.count("Keeps bees.") for request in model.requests] == [2, 2]
    assert ended == ["Smoke them."] and said(client) == ["My bees are angry.", "Smoke them."]


def test_approvals_refuse_a_tool_that_they_could_not_stop(client):
    shell = agents.ShellTool(executor=lambda request: "ran")
    with ScriptedModel([]) as model, pytest.raises(agents.UserError, match="approvals"):
        agent = MemoryAgent(
            name="a", model=responses(model), tools=[shell], memory=Memory(client, approvals=True)
        )
        asyncio.run(agents.Runner.run(agent, "List the files."))
