"""A real llama.cpp with a small real model: `make test-llama`. The model is too small to judge its answers."""

import os
import shutil
import signal
from pathlib import Path

import httpx
import pytest

from memoryhub import hosted_model, llm
from memoryhub.harness.models import HostedSession
from memoryhub.jobs.models import Job
from tests.consolidation.test_review_loop import consolidate
from tests.harness.scripts import call
from tests.harness.support import Bench, define
from tests.llama_cpp.convert import converted
from tests.protocols.common import chat_call
from tests.scripted_model import ScriptedModel
from tests.servers import Server
from tests.support import remember, run_jobs

MODEL = os.environ.get("TEST_CHAT_MODEL", "HuggingFaceTB/SmolLM2-135M-Instruct")
CONTEXT_TOKENS = 2048
# The model talks on and on unless it is stopped at its first full stop.
ONE_SENTENCE = {"temperature": 0, "max_tokens": 300, "stop_sequences": ["."]}
# In JSON it rambles within a string. With a lone full stop banned, a sentence can only end with its string.
ONE_SENTENCE_A_STRING = {"temperature": 0, "max_tokens": 800, "extra_body": {"logit_bias": [[".", False]]}}


class LlamaCpp(Server):
    crash_signal = signal.SIGKILL

    def start(self):
        program = shutil.which("llama-server")
        assert program, "Install llama.cpp, so that llama-server is on PATH."
        self.url = f"http://127.0.0.1:{self.port}"
        template = Path(__file__).with_name("strict.jinja")
        self.launch(
            *(program, "--model", converted(MODEL), "--host", "127.0.0.1", "--port", self.port),
            *("--ctx-size", CONTEXT_TOKENS, "--parallel", 1, "--threads", 1),
            *("--jinja", "--chat-template-file", template),
        )

    def ping(self):
        httpx.get(f"{self.url}/health").raise_for_status()


@pytest.fixture(scope="module")
def server():
    with LlamaCpp() as server:
        yield server


@pytest.fixture
def use_real(server, settings):
    def use(model_settings):
        settings.LLM, settings.LLM_BASE_URL, settings.LLM_SETTINGS = (
            "small",
            f"{server.url}/v1",
            model_settings,
        )

    return use


def finished(api, **body):
    run = api.post("/runs", {"session": "s", **body})
    run_jobs()
    return api.get(f"/runs/{run['id']}")


def test_a_run_with_a_tool_result_and_a_joined_message_ends_and_the_next_reads_the_cache(
    api, hosted, use_real
):
    """The model is too small to call a tool, so the first step is scripted."""
    define(providers=["modes", "compaction"], sub_agents=[])
    bench = Bench(api, hosted, "compatible")
    run = bench.run(call("ask_user", questions=[{"question": "Which country?"}]), session="s")
    api.post(f"/runs/{run['id']}/messages", {"input": "What is the capital of France?"})
    use_real(ONE_SENTENCE)
    run = bench.decide(run, arguments=bench.pending()[0]["arguments"] | {"answers": ["France"]})
    assert (run["status"], run["error"]) == ("done", None) and run["output"]
    later = finished(api, input="And of Spain?")
    assert later["status"] == "done" and later["cached_tokens"] > 0.9 * later["input_tokens"]


def test_the_servers_own_too_long_error_leads_to_compaction(api, use_real, server):
    define(providers=["compaction"], sub_agents=[])
    earlier = [
        {"role": role, "text": "The river runs past the old mill. " * 25}
        for role in ("user", "assistant") * 6
    ]
    api.post("/messages", {"session": "s", "messages": earlier})
    use_real(ONE_SENTENCE)
    run = finished(api, input="What is the capital of France?")
    assert (run["status"], run["error"]) == ("done", None)
    assert "exceeds the available context size" in server.log.read_text()
    assert HostedSession.objects.get().states["compaction"]["summary"]


def test_an_extraction_completes(api, use_real):
    """The model repeats its finding until the schema's limit ends the list."""
    use_real(ONE_SENTENCE_A_STRING)
    api.post(
        "/messages", {"session": "s", "messages": [{"role": "user", "text": "I am allergic to hazelnuts."}]}
    )
    run_jobs()
    job = Job.objects.get(name="extraction.extract")
    assert (job.status, job.error) == ("done", "") and job.output_tokens > 0


def test_a_consolidation_completes(api, alice, use_real):
    use_real(ONE_SENTENCE_A_STRING)
    remember(alice, "Noor runs a bakery.", "Noor runs a bakery in Rotterdam.")
    consolidate(api)
    job = Job.objects.get(output_tokens__gt=0)
    assert (job.status, job.error) == ("done", "")


def test_the_connection_test_finds_the_small_context(use_real):
    use_real({"temperature": 0, "max_tokens": 60})
    connection, structured, _, real_size = llm.diagnose(hosted_model.config())
    assert (connection.error, structured.error, real_size.error.cause) == (None, None, llm.Cause.TOO_LONG)
    assert "--ctx-size" in str(real_size)


def test_the_server_refuses_what_the_scripted_model_refuses_in_its_name(server):
    user, system = {"role": "user", "content": "Hi."}, {"role": "system", "content": "Be brief."}
    broken_call = {"role": "assistant", "content": None, "tool_calls": [chat_call("c", "look", "{")]}
    result = {"role": "tool", "tool_call_id": "c", "content": "Nothing."}
    cases = [
        ([system, user, user], "take turns"),
        ([system, system, user], "first message"),
        ([user, broken_call, result], "Failed to parse tool call arguments as JSON"),
    ]
    with ScriptedModel() as scripted:
        for messages, reason in cases:
            body = {"model": "small", "messages": messages, "max_tokens": 1}
            real, stand_in = (
                httpx.post(f"{each.url}/v1/chat/completions", json=body) for each in (server, scripted)
            )
            assert real.is_error and stand_in.is_error and reason in real.text
