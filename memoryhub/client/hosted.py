"""The calls for hosted runs and the shared files."""

from typing import Unpack

from . import types
from .calls import Call, Paging, get, segment
from .types import Page


def start_run(
    input: str, *, agent: str | None = None, session: str | None = None, mode: str | None = None
) -> Call[types.Run]:
    """Queue a turn of a hosted agent. Poll `run` for its status and output."""
    return Call(
        "POST", "/runs", types.Run, {"input": input, "agent": agent, "session": session, "mode": mode}
    )


def run(run_id: str) -> Call[types.Run]:
    return get(f"/runs/{segment(run_id)}", types.Run)


def follow_up(run_id: str, input: str) -> Call[types.Run]:
    """Say more in a run's session. It joins a run that is under way, or else starts the next."""
    return Call("POST", f"/runs/{segment(run_id)}/messages", types.Run, {"input": input})


def cancel_run(run_id: str) -> Call[types.Run]:
    return Call("POST", f"/runs/{segment(run_id)}/cancel", types.Run)


def retry_run(run_id: str) -> Call[types.Run]:
    return Call("POST", f"/runs/{segment(run_id)}/retry", types.Run)


def files(**paging: Unpack[Paging]) -> Call[Page[types.File]]:
    return get("/files", Page[types.File], **paging)


def file_children(directory: str = "", *, cursor: str | None = None) -> Call[Page[types.FileEntry]]:
    return get("/files/children", Page[types.FileEntry], directory=directory, cursor=cursor)


def read_file(path: str) -> Call[types.FileContent]:
    """Lines that state a forgotten fact are withheld."""
    return get("/files/content", types.FileContent, path=path)


def write_file(path: str, content: str, *, overwrite: bool = False) -> Call[types.File]:
    return Call("POST", "/files", types.File, {"path": path, "content": content, "overwrite": overwrite})


def delete_file(path: str) -> Call[None]:
    return Call("DELETE", "/files", type(None), query={"path": path})
