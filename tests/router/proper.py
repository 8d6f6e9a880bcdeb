"""A well-behaved server on the SDK: `proper.py` for stdio, or `proper.py http|sse PORT`."""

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


if len(sys.argv) == 1:
    server.run()
else:
    app = server.sse_app() if sys.argv[1] == "sse" else server.streamable_http_app()
    uvicorn.run(app, host="127.0.0.1", port=int(sys.argv[2]), log_level="error")
