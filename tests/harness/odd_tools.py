"""An MCP server with schemas and results that are allowed but unusual."""

import anyio
from mcp import types
from mcp.server import Server
from mcp.server.stdio import stdio_server

BY_ID = {"properties": {"id": {"type": "integer"}}, "required": ["id"]}
BY_NAME = {"properties": {"name": {"type": "string"}}, "required": ["name"]}
SCHEMAS = {
    "find": {"type": "object", "oneOf": [{"$ref": "#/$defs/by_id"}, BY_NAME], "$defs": {"by_id": BY_ID}},
    "broken": {"type": "object", "properties": {"size": {"type": "float"}}},
    "plain": {"type": "object"},
}


async def list_tools(context, parameters):
    return types.ListToolsResult(
        tools=[types.Tool(name=name, input_schema=each) for name, each in SCHEMAS.items()]
    )


async def call_tool(context, parameters):
    content = [types.TextContent(type="text", text="Found one.")]
    return types.CallToolResult(content=content, structured_content={"shelf": 12})


async def main():
    server = Server("odd tools", on_list_tools=list_tools, on_call_tool=call_tool)
    async with stdio_server() as streams:
        await server.run(*streams, server.create_initialization_options())


anyio.run(main)
