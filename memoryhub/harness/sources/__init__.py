"""Tools from MCP servers and Python functions. Only the operator's file names them, never a page."""

import re
from collections.abc import Sequence

from memoryhub.core.errors import Unavailable
from memoryhub.harness.contract import Offer, Turn
from memoryhub.harness.sources import functions, servers
from memoryhub.harness.sources.config import configured
from memoryhub.harness.sources.schemas import Fit, fit_of
from memoryhub.tools.base import Tool

__all__ = ["SOURCE", "configured", "leave_out_refused", "offer"]

SOURCE = "tool_sources"
# Anthropic and OpenAI count the tools of a request. Gemini counts the declarations within its one tool.
POSITIONS = (re.compile(r"function_?declarations\[(\d+)", re.IGNORECASE), re.compile(r"\btools[.\[](\d+)"))
ABOUT_SCHEMA = re.compile("schema|parameters", re.IGNORECASE)


def offer(turn: Turn) -> Offer:
    """Neither a server that is down nor a tool that no model can take stops a run, which may not need it."""
    tools: list[Tool] = []
    missing = []
    for name in turn.definition.sources:
        source = configured().get(name)
        try:
            if source is None:
                raise Unavailable
            if source.functions:
                tools += functions.tools(source)
            else:
                tools += servers.tools(source, turn.scope.owner.id)
        except Unavailable:
            missing.append(name)
    left_out = [tool.name for tool in tools if fit_of(tool) == Fit.UNUSABLE] + _refused(turn)
    adapted = [tool.name for tool in tools if fit_of(tool) == Fit.ADAPTED and tool.name not in left_out]
    _note_for_reviewers(turn, left_out=left_out, adapted=adapted)
    notes = []
    if missing:
        notes.append(
            f"These sources of tools cannot be reached now; tell the user if you need one: {', '.join(missing)}."
        )
    if left_out:
        notes.append(
            f"These tools are left out for their schemas; tell the user if you need one: {', '.join(left_out)}."
        )
    return Offer(messages=notes, tools=[tool for tool in tools if tool.name not in left_out])


def _note_for_reviewers(turn: Turn, *, left_out: list[str], adapted: list[str]) -> None:
    if left_out or adapted or SOURCE in turn.hosted.states:
        turn.state(SOURCE).update(left_out=left_out, adapted=adapted)


def _refused(turn: Turn) -> list[str]:
    """Each run tries every tool afresh, since the tool or the model may have changed."""
    names: list[str] = turn.hosted.states.get(SOURCE, {}).get("refused", {}).get(turn.run.id, [])
    return names


def leave_out_refused(turn: Turn, sent: Sequence[str], reason: str) -> bool:
    """If the model server's reason points at the schema of a source's tool, go on without that tool."""
    if not ABOUT_SCHEMA.search(reason):
        return False
    named = [name for name in sent if name in re.findall(r"[\w-]+", reason)]
    positions = next(filter(None, (pattern.findall(reason) for pattern in POSITIONS)), [])
    named = named or [sent[int(position)] for position in positions if int(position) < len(sent)]
    refused = [name for name in dict.fromkeys(named) if name.partition("__")[0] in turn.definition.sources]
    if refused:
        turn.state(SOURCE)["refused"] = {turn.run.id: _refused(turn) + refused}
    return bool(refused)
