import json
import sys
from pathlib import Path

import pytest

from memoryhub.harness.models import HostedSession
from memoryhub.harness.sources import servers
from tests.harness.scripts import aside
from tests.scripted_model import Reply


@pytest.fixture(scope="module")
def tools_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("odd") / "tools.toml"
    command = [sys.executable, str(Path(__file__).with_name("odd_tools.py"))]
    path.write_text(f'[odd]\ncommand = {json.dumps(command)}\nread_only = ["*"]\n')
    yield path
    for connection in servers._connections.values():
        connection.usable = False


@pytest.fixture(autouse=True)
def odd(tools_file, settings):
    settings.TOOLS = str(tools_file)


def test_a_union_is_adapted_an_invalid_schema_is_left_out_and_a_structured_result_is_kept(bench):
    bench.allow("odd__*")
    found, both = bench.results(("odd__find", {"id": 1}), ("odd__find", {"id": 1, "name": "a"}))
    assert found == 'Found one.\n{"shelf": 12}' and "Bad arguments" in both
    assert [name for name in bench.last.tools if name.startswith("odd__")] == ["odd__find", "odd__plain"]
    assert "left out for their schemas; tell the user if you need one: odd__broken." in bench.last.text
    assert HostedSession.objects.get().states["tool_sources"] == {
        "left_out": ["odd__broken"],
        "adapted": ["odd__find"],
    }


@pytest.mark.parametrize(
    "reason",
    [
        "tools.{at}.custom.input_schema: JSON schema is invalid.",
        "Invalid schema for function 'odd__plain': object schema missing properties.",
        "GenerateContentRequest.tools[0].function_declarations[{at}].parameters.properties: should be non-empty",
    ],
)
def test_a_tool_whose_schema_the_server_refuses_is_left_out(bench, reason):
    def choosy(request):
        if "odd__plain" in request.tools:
            return Reply(reason.format(at=request.tools.index("odd__plain")), status=400)
        return aside(request) or "Done."

    bench.script = choosy
    assert bench.run()["status"] == "done"
    assert "odd__find" in bench.last.tools and "odd__broken, odd__plain" in bench.last.text


def test_a_built_in_tool_is_never_left_out(bench):
    assert "input_schema" in bench.run(Reply("tools.0.custom.input_schema: No.", status=400))["error"]
