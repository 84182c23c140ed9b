"""An owner's shared files as an `AgentFileStore`, for Microsoft Agent Framework's two file providers."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from agent_framework import AgentFileStore, FileStoreEntry

from .clients import AsyncClient
from .transport import MemoryHubError

# The framework tells its model the message of these, and of no other error.
ERRORS: dict[int | None, type[Exception]] = {
    404: FileNotFoundError,
    409: FileExistsError,
    413: ValueError,
    422: ValueError,
}


@contextmanager
def _as_file_errors() -> Iterator[None]:
    try:
        yield
    except MemoryHubError as error:
        raise ERRORS.get(error.status, OSError)(error.detail) from error


class MemoryHubFileStore(AgentFileStore):
    """The framework tells a store nothing of the session, so make one for each owner."""

    def __init__(self, client: AsyncClient | None = None, *, owner: str | None = None) -> None:
        client = client or AsyncClient()
        self.client = client if owner is None else client.for_owner(owner)

    async def write(self, path: str, content: str, *, overwrite: bool = True) -> None:
        with _as_file_errors():
            await self.client.write_file(path, content, overwrite=overwrite)

    async def read(self, path: str) -> str | None:
        with suppress(FileNotFoundError), _as_file_errors():
            return (await self.client.read_file(path)).content
        return None

    async def delete(self, path: str) -> bool:
        with suppress(FileNotFoundError), _as_file_errors():
            await self.client.delete_file(path)
            return True
        return False

    async def list_children(self, directory: str = "") -> list[FileStoreEntry]:
        with _as_file_errors():
            page = await self.client.file_children(directory)
            entries = list(page.items)
            while page.next:
                page = await self.client.file_children(directory, cursor=page.next)
                entries += page.items
        return [FileStoreEntry(entry.name, entry.type) for entry in entries]

    async def file_exists(self, path: str) -> bool:
        return await self.read(path) is not None

    async def create_directory(self, path: str) -> None:
        """A folder is there as soon as a file is in it."""
