"""Choosing and setting up a server, and testing the connection to it."""

from dataclasses import replace

import pytest
from pydantic import BaseModel
from pydantic_ai.messages import ModelRequest
from pydantic_ai.tools import ToolDefinition

from memoryhub import llm
from memoryhub.llm import Cause
from tests.llm.test_calls import GOOD, ask, configure, failure
from tests.scripted_model import Reply, ScriptedModel, capable


@pytest.fixture
def model():
    with ScriptedModel(lambda request: GOOD) as model:
        yield model


@pytest.mark.parametrize(("provider", "refusals"), [("deepseek", 0), ("", 1)])
def test_deepseek_gets_no_json_schema(model, provider, refusals):
    config = model.config(name="deepseek-v4-pro", provider=provider)
    assert ask(config).value == ask(config).value
    assert len(model.refusals) == refusals
    assert (
        model.requests[0].body["response_format"] == {"type": "json_object"}
        and '"facts"' in model.requests[0].text
    )


@pytest.mark.parametrize("provider", ["openai-responses", "azure-responses"])
def test_a_base_url_can_have_the_responses_api_and_a_reasoning_effort(model, provider):
    config = model.config(name="gpt-5.4", provider=provider, api_key="own", settings={"thinking": "low"})
    llm.request(config, [ModelRequest.user_text_prompt("Hello.")], [ToolDefinition(name="wave")])
    (sent,) = model.requests
    assert (sent.path, sent.body["reasoning"]["effort"], sent.body["store"]) == (
        "/v1/responses",
        "low",
        False,
    )
    assert sent.headers["authorization"] == "Bearer own"


@pytest.mark.parametrize("provider", ["anthropic", "ollama", "openai-chat", "vllm"])
def test_a_named_provider_never_sends_its_vendors_key_to_the_base_url(model, monkeypatch, provider):
    for name in (
        "ANTHROPIC_API_KEY",
        "ANTHROPIC_AUTH_TOKEN",
        "OPENAI_API_KEY",
        "OPENAI_ORG_ID",
        "OLLAMA_API_KEY",
    ):
        monkeypatch.setenv(name, "private")
    address = model.url if provider == "anthropic" else f"{model.url}/v1"
    ask(model.config(provider=provider, base_url=address))
    assert "private" not in str(model.requests[0].headers)


def test_the_operators_settings_reach_the_server(model):
    ask(
        model.config(
            settings={"temperature": 0.25, "openai_reasoning_effort": "low", "extra_body": {"top_k": 3}}
        )
    )
    body = model.requests[0].body
    assert (body["temperature"], body["reasoning_effort"], body["top_k"]) == (0.25, "low", 3)


@pytest.mark.parametrize(
    ("changes", "hint"),
    [({"settings": {"temprature": 0}}, "temprature"), ({"provider": "nobody"}, "LLM_PROVIDER")],
)
def test_a_misspelt_setting_is_named(model, changes, hint):
    error = failure(model.config(**changes))
    assert error.cause == Cause.MISCONFIGURED and hint in str(error)


def test_anthropics_limit_on_a_reply_is_what_the_timeout_can_cover(model, monkeypatch):
    config = configure(model, monkeypatch, "claude")
    for changes in ({"timeout": 180}, {}, {"settings": {"max_tokens": 64_000}}):
        assert ask(replace(config, **changes)).value.facts == GOOD["facts"]
    assert [request.body["max_tokens"] for request in model.requests] == [6400, 21_333, 64_000]


def test_openrouters_too_long_is_found_in_what_it_passes_on(model):
    upstream = '{"message": "Provider returned error", "code": 400, "metadata": {"raw": "prompt is too long: 9 > 8"}}'
    model.script = [Reply(status=400, raw=f'{{"error": {upstream}}}'.encode())]
    error = failure(model.config())
    assert (error.cause, error.reason) == (
        Cause.TOO_LONG,
        "Provider returned error prompt is too long: 9 > 8",
    )


@pytest.mark.parametrize(("read", "cause"), [(1006, Cause.TOO_LONG), (900, Cause.TRUNCATED)])
def test_a_reply_that_llama_cpp_cut_at_the_end_of_its_context_counts_as_too_long(model, read, cause):
    model.script = [Reply("{", truncated=True, input_tokens=read, output_tokens=18)]
    assert failure(model.config()).cause == cause


def test_a_reason_never_has_the_key(model):
    model.script = [Reply("No access for local-key.", status=400)]
    assert failure(model.config(api_key="local-key")).reason == "No access for [key]."


@pytest.mark.parametrize("wire", ["compatible", "gemini", "deepseek", "gpt", "claude"])
def test_a_capable_model_passes_the_connection_test(model, monkeypatch, wire):
    model.script = capable
    assert [finding.error for finding in llm.diagnose(configure(model, monkeypatch, wire))] == [None] * 4


@pytest.mark.parametrize(
    ("is_affected", "reply", "told"),
    [
        (lambda request: True, Reply(status=401), ["The connection: failed", "MEMORYHUB_LLM_API_KEY"]),
        (lambda request: request.wants_json, "Yes!", ["Structured output: failed", "MEMORYHUB_LLM_PROVIDER"]),
        (
            lambda request: request.tools,
            Reply("No tools.", status=400),
            ["A tool call", "No tools.", "--jinja"],
        ),
        (lambda request: request.tools, "It is cold.", ["A tool call", "did not call"]),
        (lambda request: request.chat[-1]["role"] == "tool", Reply(status=400), ["A tool call"]),
        (
            lambda request: len(request.text) > 9000,
            Reply("OK", input_tokens=4096),
            ["real size", "OLLAMA_CONTEXT"],
        ),
    ],
)
def test_the_connection_test_says_which_part_failed_and_what_to_set(model, is_affected, reply, told):
    model.script = lambda request: reply if is_affected(request) else capable(request)
    (failed,) = [str(finding) for finding in llm.diagnose(model.config()) if finding.error]
    assert all(words in failed for words in told), failed


class Listed(BaseModel):
    items: list[str]


def ask_for_a_list(config):
    return llm.ask(config, instructions="List.", prompt="Go.", schema=Listed, max_items=2).value.items


def test_anthropic_gets_no_limit_on_a_list_as_a_keyword_and_a_longer_list_is_read(model, monkeypatch):
    environ = model.environ("claude")
    for name, value in environ.items():
        monkeypatch.setenv(name, value)
    model.script = [{"items": list("abc")}]
    assert ask_for_a_list(llm.Config(environ["MEMORYHUB_LLM"])) == list("abc")
    assert (
        "maxItems" not in model.requests[0].body["output_config"]["format"]["schema"]["properties"]["items"]
    )


def test_a_schema_that_is_too_complex_for_gemini_goes_in_the_prompt(model):
    refusal = Reply("The specified schema produces a constraint that has too many states.", status=400)
    model.script = [refusal, {"items": ["a"]}]
    assert ask_for_a_list(model.config()) == ["a"]
    assert model.requests[1].body["response_format"] == {"type": "json_object"}
