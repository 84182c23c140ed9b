"""The command line of `memoryhub-claude`."""

import argparse
import os
import sys
from pathlib import Path

from . import hooks


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="memoryhub-claude", description="Keeps Claude Code's memory for a project in memoryhub."
    )
    commands = parser.add_subparsers(dest="command", required=True)
    install = commands.add_parser(
        "install", help="add the hooks to a project; the token is in MEMORYHUB_TOKEN"
    )
    remove = commands.add_parser("remove", help="take the hooks out again")
    hook = commands.add_parser("hook", help="what the hooks run")
    for command in (install, remove):
        command.add_argument(
            "folder", type=Path, nargs="?", default=Path(), metavar="FOLDER", help="the project"
        )
        command.add_argument("--dry-run", action="store_true", help="only show the change")
        command.add_argument("--yes", action="store_true", help="do not ask before writing")
    hook.add_argument("name", choices=["sync", "context", "approve"])
    hook.add_argument("--folder", type=Path, required=True)
    for command in (install, hook):
        command.add_argument("--project", metavar="NAME", help="by default, the repository's name")
        command.add_argument("--url", help="the server's address, in place of MEMORYHUB_URL")
        command.add_argument("--instructions", action="store_true", help="also sync CLAUDE.md")
        command.add_argument("--transcript", action="store_true", help="upload the conversation when it ends")
    hook.add_argument("--owner")
    install.add_argument("--owner", default=os.environ.get("MEMORYHUB_OWNER") or None)
    install.add_argument("--context", action="store_true", help="add recalled facts to each prompt")
    install.add_argument(
        "--approvals", action="store_true", help="put each tool call to the rules and the inbox"
    )
    return parser


def main(arguments: list[str] | None = None) -> int:
    options = _parser().parse_args(arguments)
    if options.command == "hook":
        return hooks.run(options)
    # These load the HTTP client, which the hook before every tool call does without.
    from ..sync.command import FAILURES
    from . import installing

    try:
        if options.command == "install":
            installing.install(options)
        else:
            installing.remove(options)
    except FAILURES as error:
        print(f"memoryhub-claude: {error}", file=sys.stderr)
        return 1
    return 0
