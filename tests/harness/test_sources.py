import socket
import subprocess

import pytest
from django.apps import apps
from django.core.exceptions import ImproperlyConfigured

from memoryhub.harness import registry
from memoryhub.harness.contract import Offer, Provider
from memoryhub.harness.sources import servers
from memoryhub.tools.base import tool
from tests.harness.scripts import PostOffice, call, results
from tests.harness.support import Bench, define
from tests.live import eventually
from tests.support import Api, remember, run_jobs

FUNCTIONS = f'[local]\nfunctions = ["{__name__}.send", "{__name__}.divide"]\nread_only = ["divide"]\n'


def send(to: str, express: bool = False) -> str:
    """Send a note."""
    return f"Noted for {to}."


async def divide(a: float, b: float = 2) -> dict:
    return {"quotient": a / b}


@tool(unrestricted=True)
def knock(turn, arguments):
    turn.state("diary")["knocks"] = turn.state("diary").get("knocks", 0) + 1
    return "Knocked."


class Diary(Provider):
    """A third party's provider, with copies of its own."""

    source_id, lines = "diary", []

    def before_run(self, turn):
        return Offer(
            instructions="Keep a diary.", messages=[*self.lines, str(turn.state("diary"))], tools=[knock]
        )

    def after_run(self, turn):
        if turn.run.input == "Crash.":
            raise ValueError
        self.lines.append(turn.run.input)
        turn.state("diary")["last"] = turn.run.input

    def erase(self, what):
        self.lines[:] = [] if what.everything else filter(None, what.sieve.texts(self.lines, ""))


@pytest.fixture(scope="module")
def office(tmp_path_factory):
    yield PostOffice(tmp_path_factory.mktemp("office"), FUNCTIONS)
    for connection in servers._connections.values():
        connection.usable = False


@pytest.fixture
def post(office, settings):
    settings.TOOLS = str(office.settings)
    office.log.write_text("")
    return office


def test_an_outside_tool_asks_and_a_rule_holds_for_one_servers_tool_with_its_defaults(
    bench, post, bob, hosted
):
    run = bench.run(call("post__send", to="ann"), call("post__send", to="ann", express=False), mode="execute")
    assert (bench.pending()[0]["arguments"], post.sent) == ({"to": "ann", "express": False}, [])
    assert (bench.decide(run, remember="arguments")["status"], post.sent) == ("done", ["ann", "ann"])
    run = bench.run(call("local__send", to="ann"), mode="execute")
    assert [approval["action"] for approval in bench.pending()] == ["local__send"]
    bench.decide(run, "deny")

    bench.allow("*")
    track = next(name for name in bench.last.tools if name.startswith("post__track_letter_"))
    bad, refused, quotient, crashed, counter = bench.results(
        ("post__send", {"to": 5}),
        ("post__send", {"to": "nobody"}),
        ("local__divide", {"a": 3}),
        ("local__divide", {"a": 3, "b": 0}),
        (track, {}),
    )
    assert "$.to: 5 is not of type 'string'" in bad and "no such address" in refused
    assert quotient == {"quotient": 1.5} and "ZeroDivisionError" in crashed

    # Only the operator's word makes a tool read-only, and another owner gets another process.
    other = Bench(Api("bob", "reviewer"), hosted)
    other.allow("*")
    planning, others = other.results(("post__send", {"to": "bo"}), (track, {}), mode="plan")
    assert "not available in plan mode" in planning and others.startswith("Counter") and others != counter


def test_a_call_that_got_no_answer_is_not_repeated_without_a_person(bench, post):
    bench.allow("*")
    run = bench.run(call("post__send", to="crash"), mode="execute")
    assert ([approval["action"] for approval in bench.pending()], post.sent) == (
        ["run.repeat_call"],
        ["crash"],
    )
    assert (bench.decide(run, "deny")["status"], post.sent) == ("done", ["crash"])
    assert "may or may not have taken effect" in results(bench.last)[0]


def test_a_server_is_reached_over_http_and_one_that_is_missing_is_named(bench, post, settings, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    settings.TOOLS = str(file := tmp_path / "http.toml")
    file.write_text(
        f'[web]\nurl = "http://127.0.0.1:{port}/mcp"\nonly = ["send"]\n[gone]\ncommand = ["{tmp_path}/none"]'
    )
    with (
        (output := tmp_path / "log").open("w") as log,
        subprocess.Popen([*post.command, str(port)], stderr=log) as server,
    ):
        try:
            eventually(lambda: "running on" in output.read_text())
            bench.allow("web__*")
            assert bench.results(("web__send", {"to": "ann"})) == ["Sent to ann."]
        finally:
            server.kill()
    assert [name for name in bench.last.tools if "__" in name] == ["web__send"]
    assert "if you need one: gone." in bench.last.text


@pytest.mark.parametrize(
    "text",
    [
        "[a",
        "[a]",
        '[a_b]\nurl = "http://x"',
        '[a]\nurl = "http://x"\nheaders = "secret"',
        '[a]\nfunctions = ["no.such"]',
    ],
)
def test_a_mistake_in_the_tools_file_stops_the_start(settings, tmp_path, text):
    settings.TOOLS = str(file := tmp_path / "tools.toml")
    file.write_text(text)
    with pytest.raises(ImproperlyConfigured, match="MEMORYHUB_TOOLS") as raised:
        apps.get_app_config("harness").ready()
    assert "secret" not in str(raised.value)


@pytest.mark.parametrize("source_id", list(registry.installed()))
def test_each_provider_works_alone(bench, source_id):
    define(providers=[source_id])
    assert bench.run(session="s")["status"] == "done"
    trying = [(name, {}) for name in bench.last.tools] or [("none", {})]
    assert not any("crashed" in str(result) for result in bench.results(*trying, mode=None, session="s"))


@pytest.mark.django_db(transaction=True)
def test_a_third_partys_provider_is_gated_sifted_and_told_of_erasure(bench, alice, settings):
    settings.PROVIDERS, Diary.lines = [f"{__name__}.Diary"], []
    (fact,) = remember(alice, "I have diabetes.")
    bench.decide(bench.run(call("knock"), input="I have diabetes.", session="s"))
    bench.run(input="Crash.", session="s")
    assert all(text in bench.last.text for text in ("'knocks': 1", "'last': 'I have", "Keep a diary."))
    bench.api.post(f"/facts/{fact.id}/forget")
    assert bench.run(session="s")["status"] == "done" and "diabetes" not in bench.last.text
    bench.api.post(f"/facts/{fact.id}/erase")
    run_jobs()
    assert Diary.lines == ["Go."]


def test_a_servers_empty_text_is_not_called_left_out():
    from mcp.types import CallToolResult, TextContent

    assert servers._text(CallToolResult(content=[TextContent(type="text", text="")])) == ""
