"""The client's folder is also a distribution of its own. `make wheel` installs it."""

import re
import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[2]
CLIENT = ROOT / "memoryhub/client"


def project(folder):
    return tomllib.loads((folder / "pyproject.toml").read_text())["project"]


def test_both_distributions_have_the_same_version_and_the_clients_commands():
    server, client = project(ROOT), project(CLIENT)
    commands = {
        name: target.replace("memoryhub.client.", "memoryhub_client.")
        for name, target in server["scripts"].items()
        if target.startswith("memoryhub.client.")
    }
    assert (client["version"], client["scripts"]) == (server["version"], commands)


def test_no_module_of_the_client_imports_it_by_either_name():
    by_name = re.compile(r"^\s*(from|import) memoryhub", re.M)
    assert [path.name for path in CLIENT.rglob("*.py") if by_name.search(path.read_text())] == []
