"""A backend for Anthropic's memory tool, whose files are a project's notes. It needs the `anthropic` package."""

import asyncio
import shutil
import tempfile
import threading
from collections.abc import Callable
from typing import Self

from anthropic.lib.tools import BetaFunctionToolResultType, ToolError
from anthropic.tools.memory import (
    BetaAbstractMemoryTool,
    BetaAsyncAbstractMemoryTool,
    BetaLocalFilesystemMemoryTool,
)
from anthropic.types.beta import (
    BetaCacheControlEphemeralParam,
    BetaMemoryTool20250818Command,
    BetaMemoryTool20250818CreateCommand,
    BetaMemoryTool20250818DeleteCommand,
    BetaMemoryTool20250818InsertCommand,
    BetaMemoryTool20250818RenameCommand,
    BetaMemoryTool20250818StrReplaceCommand,
    BetaMemoryTool20250818ViewCommand,
)

from .sync.engine import DEFAULT_PROJECT, FileResult, Sync
from .sync.folder import Folder
from .sync.records import Records
from .transport import MemoryHubError, Sender

_FORGOTTEN = "Do not write what was forgotten again, in any wording."


class MemoryTool(BetaAbstractMemoryTool):
    """Each command runs on a private copy of the notes, between two syncs.

    The SDK's own backend works on that copy, so the model gets the answers that it knows.
    """

    def __init__(
        self,
        client: Sender,
        *,
        project: str = DEFAULT_PROJECT,
        session: str = "",
        cache_control: BetaCacheControlEphemeralParam | None = None,
    ) -> None:
        """What is written in one `session` can be undone together."""
        super().__init__(cache_control=cache_control)
        self.client = client
        self.project = project
        self.session = session
        self._scratch = tempfile.TemporaryDirectory(prefix="memoryhub-")
        self._files = BetaLocalFilesystemMemoryTool(self._scratch.name)
        self._folder = Folder(self._files.memory_root, suffixes=None)
        self._records = Records()
        self._lock = threading.Lock()

    def view(self, command: BetaMemoryTool20250818ViewCommand) -> str:
        with self._lock:
            self._sync()
            return self._files.view(command)

    def create(self, command: BetaMemoryTool20250818CreateCommand) -> str:
        return self._change(lambda: self._files.create(command))

    def str_replace(self, command: BetaMemoryTool20250818StrReplaceCommand) -> str:
        return self._change(lambda: self._files.str_replace(command))

    def insert(self, command: BetaMemoryTool20250818InsertCommand) -> str:
        return self._change(lambda: self._files.insert(command))

    def delete(self, command: BetaMemoryTool20250818DeleteCommand) -> str:
        return self._change(lambda: self._files.delete(command))

    def rename(self, command: BetaMemoryTool20250818RenameCommand) -> str:
        return self._change(lambda: self._files.rename(command))

    def clear_all_memory(self) -> str:
        """Like any deletion, this waits for review."""
        return self._change(self._files.clear_all_memory)

    def close(self) -> None:
        """Delete the private copy. This also happens when the program ends."""
        self._records.close()
        self._scratch.cleanup()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _change(self, command: Callable[[], str]) -> str:
        with self._lock:
            self._sync()
            answer = command()
            try:
                results = self._sync()
            except ToolError:
                self._start_over()
                raise
            if skipped := [
                f"/memories/{result.path}: {result.skipped}" for result in results if result.skipped
            ]:
                self._start_over()
                raise ToolError("\n".join(["This was not stored.", *skipped]))
        remarks = [
            f"/memories/{result.path}: {remark}"
            for result in results
            if result.news()
            for remark in (*result.report.notices, *result.report.waiting)
        ]
        if any(result.report.forgotten for result in results):
            # The SDK's answer can quote the lines that were just taken out.
            return "\n".join(["The file was written, but not all of it.", *remarks, _FORGOTTEN])
        return "\n".join([answer, *remarks])

    def _sync(self) -> list[FileResult]:
        try:
            return Sync(
                self.client, self._folder, self._records, project=self.project, session=self.session
            ).run()
        except MemoryHubError as error:
            raise ToolError(f"Memory is not available now. View it before you try again. {error}") from error

    def _start_over(self) -> None:
        """A command that failed must not take effect later, so the copy is made anew from the server."""
        shutil.rmtree(self._folder.root, ignore_errors=True)


class AsyncMemoryTool(BetaAsyncAbstractMemoryTool):
    """`MemoryTool` for the SDK's async client. Its commands run in a thread, so it takes a blocking client too."""

    def __init__(
        self,
        client: Sender,
        *,
        project: str = DEFAULT_PROJECT,
        session: str = "",
        cache_control: BetaCacheControlEphemeralParam | None = None,
    ) -> None:
        super().__init__(cache_control=cache_control)
        self._blocking = MemoryTool(client, project=project, session=session)

    async def _run(self, command: BetaMemoryTool20250818Command) -> BetaFunctionToolResultType:
        return await asyncio.to_thread(self._blocking.execute, command)

    view = create = str_replace = insert = delete = rename = _run

    async def clear_all_memory(self) -> str:
        return await asyncio.to_thread(self._blocking.clear_all_memory)

    def close(self) -> None:
        self._blocking.close()
