from pydantic import Field

from memoryhub.harness.contract import Offer, Provider, Turn
from memoryhub.harness.files import tools
from memoryhub.harness.files.store import Folder
from memoryhub.harness.files.view import View
from memoryhub.normalize import collapse_spaces

INSTRUCTIONS = (
    "The file_memory tools keep working files for this session alone. They outlast the conversation being "
    "summarised, so put notes and long results there, with a description."
)
MAX_INDEXED = 50


class Writing(tools.Named):
    content: str
    description: str | None = Field(None, description="One line, for the index.")


def _folder(turn: Turn) -> Folder:
    return Folder(turn.scope, turn.hosted.session)


def write(turn: Turn, arguments: Writing) -> str:
    """Create or replace a working file."""
    file = _folder(turn).write(
        arguments.file_name, arguments.content, overwrite=True, description=arguments.description or ""
    )
    return tools.written(file)


TOOLS = tools.file_tools("file_memory_", _folder, write, Writing, flat=True, unrestricted=True)


class FileMemory(Provider):
    source_id, label = "file_memory", "File memory"

    def before_run(self, turn: Turn) -> Offer:
        folder = _folder(turn)
        files = list(folder.files().order_by("path")[: MAX_INDEXED + 1])
        shown = View(folder).shown(files[:MAX_INDEXED]) if files else []
        lines = [f"- {file.path}: {collapse_spaces(file.description)}".removesuffix(": ") for file in shown]
        if len(files) > MAX_INDEXED:
            lines.append(f"({folder.files().count() - MAX_INDEXED} more left out; file_memory_ls lists them)")
        index = ["\n".join(["Your working files:", *lines])] if lines else []
        return Offer(instructions=INSTRUCTIONS, messages=index, tools=TOOLS, sifted=True)
