"""A well-behaved server on the SDK: `proper.py` for stdio, or `proper.py http|sse PORT [PATH]`."""

import json
import os
import sys

import uvicorn
from mcp import types
from mcp.server.mcpserver import Context, MCPServer

server = MCPServer("proper", log_level="ERROR")


@server.tool()
def header(name: str, context: Context) -> str:
    """Give a header of this request."""
    return context.request_context.request.headers.get(name, "")


@server.tool()
async def grow(context: Context) -> None:
    """Gain a tool."""
    server.add_tool(lambda: "baked", name="bake", description="Bake bread.")
    await context.notify_tools_changed()


@server.tool()
def primes() -> types.CallToolResult:
    """Give a list as structured content, which only revision 2026-07-28 allows."""
    return types.CallToolResult(content=[], structured_content=[2, 3, 5])


if "EXTRAS" in os.environ:

    @server.tool()
    def confirm(context: Context) -> types.CallToolResult | types.InputRequiredResult:
        """Ask for a word and the roots, as revision 2026-07-28 does, and give the answers."""
        if answers := context.input_responses:
            given = [answers["word"].content, answers["where"].roots[0].name, context.request_state]
            return types.CallToolResult(content=[types.TextContent(text=json.dumps(given))])
        schema = {"type": "object", "properties": {}}
        word = types.ElicitRequestFormParams(message="word", requested_schema=schema)
        questions = {"word": types.ElicitRequest(params=word), "where": types.ListRootsRequest()}
        return types.InputRequiredResult(input_requests=questions, request_state="round one")

    @server.resource("clock://now")
    def now() -> str:
        return "noon"

    @server.tool()
    async def strike(context: Context) -> None:
        """Update the clock."""
        await context.notify_resource_updated("clock://now")


if len(sys.argv) == 1:
    server.run()
else:
    path = sys.argv[3] if len(sys.argv) > 3 else "/sse"
    app = server.sse_app(sse_path=path) if sys.argv[1] == "sse" else server.streamable_http_app()
    uvicorn.run(app, host="127.0.0.1", port=int(sys.argv[2]), log_level="error")
