"""memoryhub over loopback HTTP against its peers in process, in turn.

uv run --group peers python -m tests.benchmarks.peers [SIZE ...]
"""

import asyncio
import logging
import os
import sys
import tempfile
import uuid
import warnings
from itertools import islice
from pathlib import Path

from memoryhub.meaning.loader import DEFAULT_ENTAILMENT, DEFAULT_SIMILARITY, Loader
from tests.benchmarks import invented
from tests.live import Installation

os.environ["MEM0_TELEMETRY"] = "False"
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["MEM0_DIR"] = tempfile.mkdtemp()
warnings.showwarning = lambda *_: None  # MAF turns its deprecation warnings on again.
logging.disable(logging.WARNING)

# mem0's embedded store is not meant for more.
MEM0_MOST = 10_000
ROUNDS, CALLS = 20, 10


class Maf:
    def __init__(self, folder, texts):
        from agent_framework import AgentSession, MemoryContextProvider, MemoryFileStore, MemoryTopicRecord

        self.loop = asyncio.new_event_loop()
        self.session = AgentSession(session_id="s")
        self.session.state["owner"] = "ann"
        store = MemoryFileStore(folder, owner_state_key="owner")
        self.provider = MemoryContextProvider(store=store)
        for at in range(0, len(texts), 10):
            record = MemoryTopicRecord(
                topic=invented.topic(at),
                summary=texts[at],
                memories=texts[at : at + 10],
                updated_at="2026-01-01T00:00:00+00:00",
            )
            store.write_topic(self.session, record, source_id=self.provider.source_id)
        self.tool = next(tool for tool in self.context("").tools if tool.name == "write_memory")

    def context(self, query):
        from agent_framework import Message, SessionContext

        context = SessionContext(session_id="s", input_messages=[Message("user", [query])])
        self.loop.run_until_complete(
            self.provider.before_run(agent=None, session=self.session, context=context, state={})
        )
        assert context.context_messages
        return context

    def write(self, topic, text):
        self.loop.run_until_complete(self.tool.invoke(arguments={"topic": topic, "memory": text}))


class SameModel:
    """mem0 gets memoryhub's own embedding model, on the same runtime."""

    def __init__(self):
        loader = Loader(DEFAULT_SIMILARITY, DEFAULT_ENTAILMENT)
        loader.start()
        self.models = loader.wait()

    def embed(self, text, memory_action=None):
        return self.models.embed_query(text).tolist()

    def embed_batch(self, texts, memory_action=None):
        return self.models.embed(texts).tolist()


class Mem0:
    def __init__(self, folder, texts):
        from mem0 import Memory

        # Neither endpoint is ever called: nothing is inferred, and the embedder is replaced below.
        unused = {
            "provider": "openai",
            "config": {"api_key": "none", "openai_base_url": "http://127.0.0.1:9"},
        }
        self.memory = Memory.from_config(
            {
                "embedder": unused,
                "vector_store": {
                    "provider": "qdrant",
                    "config": {"path": str(folder / "qdrant"), "embedding_model_dims": 384, "on_disk": True},
                },
                "llm": unused,
                "history_db_path": str(folder / "history.db"),
            }
        )
        self.memory.vector_store._bm25_encoder = False  # Dense search alone, its faster mode.
        self.memory.embedding_model = SameModel()
        vectors = self.memory.embedding_model.embed_batch(texts)
        payloads = [{"data": text, "user_id": "ann"} for text in texts]
        self.memory.vector_store.insert(
            vectors=vectors, ids=[str(uuid.uuid4()) for _ in texts], payloads=payloads
        )

    def search(self, query):
        assert self.memory.search(query, top_k=10, filters={"user_id": "ann"})["results"]

    def write(self, topic, text):
        assert self.memory.add(text, user_id="ann", infer=False, metadata={"topic": topic})["results"]


class Hub:
    def __init__(self, installation, texts):
        self.api = installation.api(installation.token("agent", "ann"))
        invented.fill(self.api, texts[:1])
        invented.settle(installation)
        invented.fill(self.api, texts[1:], start=1)
        invented.settle(installation)

    def context(self, query):
        assert self.api.ok("POST", "/context", {"query": query})["fact_ids"]

    def search(self, query):
        assert self.api.ok("GET", "/search", q=query)["items"]

    def write(self, topic, text):
        assert (
            self.api.ok("POST", "/facts", {"topic": topic, "text": text, "session": "s"})["outcome"]
            == "stored"
        )


def compare(size, folder):
    facts, questions = invented.facts(size), invented.questions(size)
    texts = list(islice(facts, size))
    with Installation(folder / "hub", sqlite=True) as installation:
        installation.serve()
        hub = Hub(installation, texts)
        maf = Maf(folder / "maf", texts)
        mem0 = Mem0(folder, texts) if size <= MEM0_MOST else None
        races = [
            ("POST /context", "context", "MAF before_run", maf),
            ("GET /search", "search", "mem0 search", mem0),
            ("POST /facts", "write", "MAF write_memory", maf),
            ("POST /facts", "write", "mem0 add", mem0),
        ]
        for call, method, rival, peer in races:
            times = {hub: [], peer: []}
            # Short turns, so that noise falls on both. The first round warms up.
            for turn in range(ROUNDS + 1):
                inputs = [
                    (invented.topic(n * 37 % size), next(facts)) if method == "write" else (next(questions),)
                    for n in range(turn * CALLS, (turn + 1) * CALLS)
                ]
                for system in filter(None, times):
                    taken = [invented.milliseconds(getattr(system, method), *each) for each in inputs]
                    times[system] += taken * bool(turn)
            ours = invented.spread(times[hub])
            line = f"{size:>7,}  {call:<14}{ours[0]:6.1f} ms (p95 {ours[1]:5.1f})"
            if peer:
                theirs = invented.spread(times[peer])
                line += f"   {rival:<17}{theirs[0]:7.1f} ms (p95 {theirs[1]:7.1f})   {theirs[0] / ours[0]:6.1f} times"
            print(line, flush=True)


if __name__ == "__main__":
    for size in [int(size) for size in sys.argv[1:]] or (1_000, 10_000, 100_000):
        with tempfile.TemporaryDirectory() as folder:
            compare(size, Path(folder))
