"""Tools from MCP servers and Python functions. Only the operator's file names them, never a page."""

from memoryhub.core.errors import Unavailable
from memoryhub.harness.contract import Offer, Turn
from memoryhub.harness.sources import functions, servers
from memoryhub.harness.sources.config import configured
from memoryhub.tools.base import Tool

__all__ = ["configured", "offer"]


def offer(turn: Turn) -> Offer:
    """One server that is down does not stop a run that may not need it."""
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
    note = (
        f"These sources of tools cannot be reached now; tell the user if you need one: {', '.join(missing)}."
    )
    return Offer(instructions=note if missing else "", tools=tools)
