"""Each framework behind one interface, so that one contract holds them all.

A driver has one agent for every owner, as a web application would. The agent's own tool is `pay`.
"""

from dataclasses import dataclass

import agent_framework
import agents
import openai
import pydantic_ai
from agent_framework.openai import OpenAIChatCompletionClient
from langchain.agents import create_agent
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

from memoryhub.client import AsyncClient, Memory
from memoryhub.client.langchain import MemoryHubMiddleware
from memoryhub.client.langgraph import GraphMemory
from memoryhub.client.maf import MemoryHubProvider
from memoryhub.client.maf_approvals import ApprovalMiddleware
from memoryhub.client.openai_agents import MemoryAgent
from memoryhub.client.pydantic_ai import MemoryHub

agents.set_tracing_disabled(True)


@dataclass
class User:
    owner: str | None
    chat: str


class Driver:
    def __init__(self, model, client, *, streams=False, **options):
        self.base_url = f"{model.url}/v1"
        self.streams = streams
        self.paid = []
        self.histories = {}

        def pay(amount: int, currency: str = "EUR") -> str:
            """Pay a bill."""
            self.paid.append((amount, currency))
            return "Paid."

        self.build(client, pay, options)

    def kept(self, chat):
        """The history that the framework keeps, as text."""
        return repr(self.histories[chat])


class LangChain(Driver):
    def build(self, client, pay, options):
        middleware = MemoryHubMiddleware(client, owner=lambda runtime: runtime.context.owner, **options)
        self.agent = create_agent(
            self.chat_model(),
            [pay],
            system_prompt="Be brief.",
            middleware=[middleware],
            context_schema=User,
            checkpointer=InMemorySaver(),
        )

    def chat_model(self):
        return ChatOpenAI(model="scripted", base_url=self.base_url, api_key="none", streaming=self.streams)

    async def say(self, user, text):
        config = {"configurable": {"thread_id": user.chat}}
        state = await self.agent.ainvoke({"messages": [("user", text)]}, config, context=user)
        self.histories[user.chat] = state["messages"]
        return state["messages"][-1].text


class LangGraph(LangChain):
    def build(self, client, pay, options):
        memory = GraphMemory(client, owner=lambda runtime: runtime.context.owner, **options)
        model, pay = self.chat_model(), tool(pay)

        def answer(state):
            return {
                "messages": model.bind_tools([pay, *memory.tools()]).invoke(memory.recall(state["messages"]))
            }

        graph = StateGraph(MessagesState, context_schema=User)
        graph.add_node(answer).add_node(memory.record)
        graph.add_node("tools", ToolNode([pay], wrap_tool_call=memory.wrap_tool_call))
        graph.add_edge(START, "answer").add_edge("tools", "answer")
        graph.add_conditional_edges("answer", tools_condition, {"tools": "tools", "__end__": "record"})
        self.agent = graph.compile(checkpointer=InMemorySaver())


class OpenAIAgents(Driver):
    def build(self, client, pay, options):
        memory = Memory(
            client, owner=lambda run: run.context.owner, session=lambda run: run.context.chat, **options
        )
        vendor = openai.AsyncOpenAI(base_url=self.base_url, api_key="none")
        # The scripted model streams only Chat Completions.
        model_class = agents.OpenAIChatCompletionsModel if self.streams else agents.OpenAIResponsesModel
        self.agent = MemoryAgent(
            name="assistant",
            instructions="Be brief.",
            model=model_class("scripted", vendor),
            tools=[agents.function_tool(pay)],
            memory=memory,
        )
        self.sessions = {}

    async def say(self, user, text):
        session = self.sessions.setdefault(user.chat, agents.SQLiteSession(user.chat))
        if self.streams:
            result = agents.Runner.run_streamed(self.agent, text, context=user, session=session)
            [event async for event in result.stream_events()]
        else:
            result = await agents.Runner.run(self.agent, text, context=user, session=session)
        self.histories[user.chat] = [await session.get_items(), result.to_input_list()]
        return result.final_output


class PydanticAI(Driver):
    def build(self, client, pay, options):
        model = OpenAIChatModel("scripted", provider=OpenAIProvider(base_url=self.base_url, api_key="none"))
        memory = MemoryHub(client, owner=lambda ctx: ctx.deps.owner, **options)
        self.agent = pydantic_ai.Agent(model, instructions="Be brief.", tools=[pay], capabilities=[memory])

    async def say(self, user, text):
        given = {"deps": user, "message_history": self.histories.get(user.chat), "conversation_id": user.chat}
        if self.streams:
            async with self.agent.run_stream(text, **given) as result:
                output = await result.get_output()
        else:
            result = await self.agent.run(text, **given)
            output = result.output
        self.histories[user.chat] = result.all_messages()
        return output


class Maf(Driver):
    def build(self, client, pay, options):
        client = AsyncClient.like(client)
        middleware = [ApprovalMiddleware(client)] if options.pop("approvals", False) else []
        provider = MemoryHubProvider(client, **{"raise_errors": False} | options)
        self.agent = agent_framework.Agent(
            OpenAIChatCompletionClient(model="scripted", base_url=self.base_url, api_key="none"),
            instructions="Be brief.",
            tools=[pay],
            context_providers=[agent_framework.InMemoryHistoryProvider(), provider],
            middleware=middleware,
        )
        self.sessions = {}

    async def say(self, user, text):
        session = self.sessions.setdefault(user.chat, self.agent.create_session(session_id=user.chat))
        session.state["owner_id"] = user.owner
        if self.streams:
            response = await self.agent.run(text, session=session, stream=True).get_final_response()
        else:
            response = await self.agent.run(text, session=session)
        self.histories[user.chat] = session.to_dict()
        return response.text


DRIVERS = [LangChain, LangGraph, OpenAIAgents, PydanticAI, Maf]
