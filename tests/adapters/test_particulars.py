"""What only one framework, or a program with none, can do."""

import asyncio

import agent_framework
import agents
import anthropic
import openai
import pydantic_ai
import pytest
from langchain.agents import create_agent
from langchain_core.messages import AIMessage
from langchain_openai import ChatOpenAI
from pydantic_ai.messages import ModelResponse, ThinkingPart
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

from memoryhub.client import Client, Memory, conversation, langgraph, maf
from memoryhub.client import pydantic_ai as pydantic_adapter
from memoryhub.client.conversation import INSTRUCTIONS
from memoryhub.client.langchain import MemoryHubMiddleware
from memoryhub.client.openai_agents import MemoryAgent
from memoryhub.client.pydantic_ai import MemoryHub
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


@pytest.mark.parametrize(
    "own",
    [
        {},
        {"instructions": "Be brief."},
        {"instructions": lambda: "Be brief."},
        {"system_prompt": "Be brief."},
    ],
)
def test_pydantic_ai_sends_one_system_message_in_every_request(client, own):
    with ScriptedModel([SEARCH, "Yes.", "No."]) as model:
        chat = OpenAIChatModel(
            "scripted", provider=OpenAIProvider(base_url=f"{model.url}/v1", api_key="none")
        )
        agent = pydantic_ai.Agent(chat, capabilities=[MemoryHub(client)], **own)

        async def talk():
            first = await agent.run("Do I keep bees?")
            await agent.run("And wasps?", message_history=first.all_messages())

        asyncio.run(talk())
    expected = f"Be brief.\n\n{INSTRUCTIONS}" if own else INSTRUCTIONS
    assert [request.messages[0]["content"] for request in model.requests] == [expected] * 3


THOUGHT = "The user has diabetes."


@pytest.mark.parametrize(
    ("adapter", "reply"),
    [
        (conversation.VENDORS, {"role": "assistant", "content": "Hi.", "reasoning_content": THOUGHT}),
        (langgraph.MESSAGES, AIMessage("Hi.", additional_kwargs={"reasoning_content": THOUGHT})),
        (pydantic_adapter.MESSAGES, ModelResponse([ThinkingPart(THOUGHT)])),
        (
            maf.MESSAGES,
            agent_framework.Message("assistant", [agent_framework.Content.from_text_reasoning(text=THOUGHT)]),
        ),
    ],
    ids=["vendors", "langgraph", "pydantic-ai", "maf"],
)
def test_what_is_forgotten_is_withheld_from_unsigned_reasoning(client, adapter, reply):
    def sent():
        (message,) = Memory(client).conversation(session="s").recall_as(adapter, [reply])
        return repr(message.to_dict() if adapter is maf.MESSAGES else message)

    fact = client.remember("Health", THOUGHT).fact
    assert "diabetes" in sent()
    client.forget(fact.id)
    assert "diabetes" not in sent()
