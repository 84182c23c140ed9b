"""A model server that answers from a script, in the OpenAI and Anthropic wire formats.

    with ScriptedModel([Reply(tool_calls=[("search_memory", {"query": "diet"})]), "Done."]) as model:
        llm.request(model.config(), messages, tools)
        assert "diet" in model.requests[0].text

A script is a list of replies, used in turn, or a function from a `Request` to a reply. A reply is a `Reply`,
a string (its text) or a dict (its JSON). A list that has run out answers HTTP 400, which is not retried.

A request that a real server would refuse is refused here too, by the rules in tests/protocols, and never reaches the
script. TEST_WIRE names the wire of the tests that choose none; see `environ`.
"""

import json
import os
import threading
import time
import uuid
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from memoryhub.llm import Config
from tests.protocols import chat, messages, responses
from tests.protocols.common import Refusal

INPUT_TOKENS, OUTPUT_TOKENS = 11, 7
CHARACTERS_PER_TOKEN = 4
PROTOCOLS = {"/v1/chat/completions": chat, "/v1/responses": responses, "/v1/messages": messages}
DEFAULT_WIRE = os.environ.get("TEST_WIRE", "compatible")


@dataclass
class Reply:
    text: str = ""
    json: object = None
    tool_calls: list = field(
        default_factory=list
    )  # (name, arguments); a string of arguments is sent as it is
    delay: float = 0
    status: int = 200  # With any other, `text` is the error's message and `code` its code.
    code: str = ""
    headers: dict = field(default_factory=dict)
    truncated: bool = False
    refused: bool = False
    raw: bytes | None = None  # The whole body, in place of the format's own.
    hang_up: bool = False
    input_tokens: int = INPUT_TOKENS
    output_tokens: int = OUTPUT_TOKENS
    cached_tokens: int = 0
    reasoning: str = ""

    @property
    def content(self):
        return self.text if self.json is None else json.dumps(self.json)


@dataclass
class Request:
    path: str
    headers: dict
    body: dict
    at: float = field(default_factory=time.monotonic)

    @property
    def messages(self):
        return self.body.get("messages") or self.body["input"]

    @cached_property
    def chat(self):
        """The messages in the chat format, whatever the protocol, and without reasoning."""
        return PROTOCOLS[self.path].as_chat(self.body)

    @property
    def wants_json(self):
        formats = [self.body.get(key, {}).get("format") for key in ("text", "output_config")]
        return "response_format" in self.body or any(formats) or self.tools == ["answer"]

    @property
    def text(self):
        """All that the model was told, tool calls and results included, one string a line."""
        return "\n".join(_strings([self.body.get("system"), self.body.get("instructions"), self.messages]))

    @property
    def last_text(self):
        return "\n".join(_strings(self.chat[-1].get("content")))

    @property
    def tools(self):
        return [tool.get("function", tool)["name"] for tool in self.body.get("tools", [])]


def _strings(value):
    if isinstance(value, str):
        yield value
    elif isinstance(value, list):
        for item in value:
            yield from _strings(item)
    elif isinstance(value, dict):
        yield from _strings([item for key, item in value.items() if key not in ("type", "role")])


def capable(request):
    """A script that passes the Models page's test of the connection."""
    if request.wants_json:
        return {"ready": True}
    if request.tools and request.chat[-1]["role"] != "tool":
        return Reply(tool_calls=[(request.tools[0], {"city": "Oslo"})])
    return "OK."


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = Request(self.path.partition("?")[0], headers, body)
        try:
            self.server.model.check(request)
        except Refusal as refusal:
            self._send(refusal.status, json.dumps(refusal.body).encode(), {})
            return
        reply = self.server.model.answer(request)
        if self.server.model.stopped.wait(reply.delay) or reply.hang_up:
            self.close_connection = True
            return
        protocol, headers = PROTOCOLS[request.path], reply.headers
        if reply.status != 200:
            payload = json.dumps(Refusal(reply.text, kind=reply.code, code=reply.code).body)
        elif protocol is messages and body.get("stream"):
            payload = messages.as_stream(messages.answer(request, reply))
            headers = {"Content-Type": "text/event-stream"} | headers
        else:
            payload = json.dumps(protocol.answer(request, reply))
        self._send(reply.status, payload.encode() if reply.raw is None else reply.raw, headers)

    def _send(self, status, payload, headers):
        self.send_response(status)
        defaults = {"Content-Type": "application/json", "Content-Length": len(payload)}
        for name, value in (defaults | headers).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(payload)

    def handle(self):
        with suppress(ConnectionError):  # The caller timed out or was killed.
            super().handle()

    def log_message(self, *arguments):
        pass


class _Server(ThreadingHTTPServer):
    request_queue_size = 128


class ScriptedModel:
    def __init__(self, script=()):
        self.script = script if callable(script) else list(script)
        self.requests = []
        # These are the messages of the refusals. A refused request is not among `requests`.
        self.refusals = []
        # A longer request is refused in the vendor's own words.
        self.context_tokens = None
        self.stopped = threading.Event()
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.model = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        self.stopped.set()
        self._server.shutdown()
        self._server.server_close()

    def check(self, request):
        protocol = PROTOCOLS.get(request.path)
        try:
            if protocol is None:
                raise Refusal(f"There is no {request.path}.", status=404, kind="not_found_error")
            protocol.check(request)
            if self.context_tokens:
                size = len(json.dumps(request.body)) // CHARACTERS_PER_TOKEN
                if size > self.context_tokens:
                    raise protocol.too_long(request, size, self.context_tokens)
        except Refusal as refusal:
            self.refusals.append(str(refusal))
            raise

    def answer(self, request):
        self.requests.append(request)
        if callable(self.script):
            reply = self.script(request)
        else:
            try:
                reply = self.script.pop(0)
            except IndexError:
                reply = Reply("The script has run out.", status=400)
        if isinstance(reply, Reply):
            return reply
        return Reply(reply) if isinstance(reply, str) else Reply(json=reply)

    def config(self, **changes):
        """Settings that reach this server as an OpenAI-compatible one."""
        return Config(**{"name": "scripted", "base_url": f"{self.url}/v1"} | changes)

    def environ(self, wire=None):
        """The same as variables, for another process.

        "compatible", "openai" and "anthropic" are plain models on the three protocols. "gemini", "deepseek", "gpt"
        and "claude" are models that reason.
        """
        wire = wire or DEFAULT_WIRE
        # A process keeps one client for a name, so each server's model has a name of its own.
        suffix = uuid.uuid4().hex[:8]
        if wire in ("openai", "gpt"):
            name = "gpt-5.4" if wire == "gpt" else "scripted"
            return {
                "MEMORYHUB_LLM": f"openai:{name}-{suffix}",
                "OPENAI_BASE_URL": f"{self.url}/v1",
                "OPENAI_API_KEY": "sk-scripted",
            }
        if wire in ("anthropic", "claude"):
            name = "claude-fable-5-2" if wire == "claude" else "scripted"
            return {
                "MEMORYHUB_LLM": f"anthropic:{name}-{suffix}",
                "ANTHROPIC_BASE_URL": self.url,
                "ANTHROPIC_API_KEY": "sk-scripted",
            }
        name = {"compatible": "scripted", "gemini": f"gemini-{suffix}", "deepseek": f"deepseek-{suffix}"}[
            wire
        ]
        return {"MEMORYHUB_LLM": name, "MEMORYHUB_LLM_BASE_URL": f"{self.url}/v1"}
