from pydantic import Field

from memoryhub.harness.contract import Offer, Provider, Turn
from memoryhub.harness.files import tools
from memoryhub.harness.files.store import Folder
from memoryhub.tools.base import ask_by_default

INSTRUCTIONS = (
    "The file_access tools reach the files that the user and all of their agents share: their uploads, and the "
    "results that you leave for them. Overwrite a file only when the user asked for that."
)


class Writing(tools.Named):
    content: str
    overwrite: bool = Field(False, description="Replace the file if it exists.")


def _folder(turn: Turn) -> Folder:
    return Folder(turn.scope, run_id=turn.run.top_id)


def write(turn: Turn, arguments: Writing) -> str:
    """Write a shared file. Its name may have folders in it, as in reports/june.md."""
    return tools.written(
        _folder(turn).write(arguments.file_name, arguments.content, overwrite=arguments.overwrite)
    )


TOOLS = tools.file_tools("file_access_", _folder, write, Writing, flat=False, consent=ask_by_default)


class FileAccess(Provider):
    source_id, label = "file_access", "Shared files"

    def before_run(self, turn: Turn) -> Offer:
        return Offer(instructions=INSTRUCTIONS, tools=TOOLS)
