"""A well-behaved server on the SDK: `proper.py` for stdio, or `proper.py http|sse PORT`."""

import sys

import uvicorn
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


if len(sys.argv) == 1:
    server.run()
else:
    app = server.sse_app() if sys.argv[1] == "sse" else server.streamable_http_app()
    uvicorn.run(app, host="127.0.0.1", port=int(sys.argv[2]), log_level="error")
