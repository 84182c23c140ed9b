"""Reading the manual's code blocks, and running them as a reader would."""

import os
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from memoryhub import client

ROOT = Path(__file__).parents[2]
DOCS = ROOT / "docs"
ADDRESS = "http://127.0.0.1:8000"


@dataclass
class Block:
    language: str
    code: str


def blocks_of(text):
    return [Block(*found) for found in re.findall(r"^```(\w+)\n(.*?)^```$", text, re.M | re.S)]


def code_in(page, language):
    return [block.code for block in blocks_of((DOCS / page).read_text()) if block.language == language]


def sections_of(page):
    """The text under each second-level heading."""
    _, *parts = re.split(r"^## (.+)$", (DOCS / page).read_text(), flags=re.M)
    return dict(zip(parts[::2], parts[1::2], strict=True))


def promised_output(code):
    """What the comments beside a Python example's `print` calls say that it prints."""
    return re.findall(r"^ *print\(.*  # (.*)$", code, re.M)


def filled(text, server, owner):
    """An example, with this server's address and tokens, and with an owner of its own."""
    text = text.replace(ADDRESS, server.url).replace("alice", owner)
    tokens = {"TOKEN": server.agent_token, "REVIEWER_TOKEN": server.reviewer_token}
    return re.sub(r"\b(REVIEWER_)?TOKEN\b", lambda found: tokens[found[0]], text)


def environment_with_client(folder):
    """One in which the client has the name that its own distribution gives it."""
    (folder / "memoryhub_client").symlink_to(Path(client.__file__).parent)
    return os.environ | {"PYTHONPATH": str(folder)}


class Terminal:
    """A shell that keeps its variables and its working folder from one command to the next."""

    def __init__(self, installation, start):
        self._start = start
        self._state = installation.folder / "terminal.sh"
        self._state.touch()
        self._environment = installation.env | {
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "TMPDIR": str(installation.folder),
            "XDG_STATE_HOME": str(installation.folder / "state"),
        }

    def run(self, commands):
        script = f'source "$0"\n{commands}\n{{ export -p; printf "cd %q\\n" "$PWD"; }} > "$0"'
        done = subprocess.run(
            ["bash", "-e", "-c", script, self._state],
            cwd=self._start,
            env=self._environment,
            capture_output=True,
            text=True,
            timeout=180,
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    def follow(self, blocks):
        """Run the `sh` blocks. Each must print exactly the `text` block after it, or nothing if there is none."""
        for block, following in zip(blocks, [*blocks[1:], None], strict=True):
            if block.language == "sh":
                shown = following.code if following and following.language == "text" else ""
                printed = self.run(block.code)
                assert printed == shown, f"{block.code}\nprinted:\n{printed}\nand not:\n{shown}"
