"""`replay.py FILE`: a server that lists a catalog file's tools, and echoes a call's arguments."""

import json
import sys
from pathlib import Path

import anyio
from mcp import types
from mcp.server import Server
from mcp.server.stdio import stdio_server


async def list_tools(context: object, params: object) -> types.ListToolsResult:
    return types.ListToolsResult.model_validate_json(Path(sys.argv[1]).read_bytes())


async def call_tool(context: object, params: types.CallToolRequestParams) -> types.CallToolResult:
    return types.CallToolResult(content=[types.TextContent(text=json.dumps(params.arguments))])


async def main() -> None:
    server = Server("replay", on_list_tools=list_tools, on_call_tool=call_tool)
    async with stdio_server() as streams:
        await server.run(*streams, server.create_initialization_options())


anyio.run(main)
