"""Install the light client into clean environments, alone and beside the libraries that applications have.

python -m tests.client_wheel           from its wheel, and with the oldest dependencies that it allows
python -m tests.client_wheel --git     also the last commit, by its git URL
"""

import argparse
import subprocess
import tempfile
import tomllib
from pathlib import Path

from tests.live import Installation
from tests.wheel import ROOT, UV, uv

MOST_PACKAGES = 14
# Each library as it is now, and as it was a year or more ago.
NEIGHBOURS = (
    "django openai langgraph sentence-transformers",
    "django==4.2.* openai==1.58.* langgraph==0.2.* sentence-transformers==3.3.*",
    "django==5.2.* openai==2.14.* langgraph==1.0.* sentence-transformers==5.2.*",
)
USE = """
from memoryhub_client import Client, Memory
assert Client().remember("Travel", "Prefers aisle seats.").fact
chat = Memory(raise_errors=True).conversation()
messages = [{"role": "user", "content": "Which seats do I prefer?"}]
assert "aisle" in chat.recall(messages)[0]["content"] and chat.record(messages).stored == 1
"""


def output(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


def install_and_use(folder, environment, *requirements):
    program = folder / "bin/python"
    uv("venv", "--no-project", folder)
    uv("pip", "install", "--python", program, *requirements)
    packages = output(UV, "--quiet", "pip", "freeze", "--python", program).splitlines()
    assert len(packages) <= MOST_PACKAGES, packages
    output(program, "-P", "-c", USE, env=environment)
    commands = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["scripts"]
    for command in commands.keys() - {"memoryhub"}:
        assert command in output(folder / "bin" / command, "--help")
    print(f"{len(packages)} packages from {' '.join(map(str, requirements))}")


def resolved(requirements):
    """Nothing is installed, since sentence-transformers would bring gigabytes of torch."""
    command = [UV, "--quiet", "pip", "compile", "-", "--no-annotate", "--no-header"]
    return output(*command, input="\n".join(requirements)).splitlines()


def check_beside_neighbours(wheel):
    for neighbours in NEIGHBOURS:
        alone = resolved(neighbours.split())
        added = set(resolved([*alone, str(wheel)])) - set(alone)
        print(f"Beside {neighbours}, with all {len(alone)} of their packages pinned, it adds {len(added)}.")


def main(folder, *, git):
    uv("build", "memoryhub/client", "--out-dir", folder / "dist")
    (wheel,) = folder.glob("dist/*.whl")
    check_beside_neighbours(wheel)
    ranges = tomllib.loads((ROOT / "memoryhub/client/pyproject.toml").read_text())["project"]["dependencies"]
    with Installation(folder / "server", sqlite=True) as server:
        server.serve()
        environment = {"MEMORYHUB_URL": server.url, "MEMORYHUB_TOKEN": server.token("agent", "alice")}
        install_and_use(folder / "newest", environment, wheel)
        install_and_use(folder / "oldest", environment, wheel, *ranges, "--resolution", "lowest-direct")
        install_and_use(folder / "served", environment, f"{server.url}/memoryhub-client.tar.gz")
        if git:
            install_and_use(folder / "git", environment, f"git+{ROOT.as_uri()}#subdirectory=memoryhub/client")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--git", action="store_true")
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), **vars(parser.parse_args()))
