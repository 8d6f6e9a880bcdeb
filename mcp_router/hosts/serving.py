"""Running an MCP server until its client leaves."""

from typing import Any

from mcp.server import NotificationOptions, Server
from mcp.server.stdio import stdio_server

from mcp_router.hosts.http import Endpoint, serve_http


async def serve(server: Server[Any], endpoint: Endpoint | None, *, tools_change: bool) -> None:
    """Serve at `endpoint`, or without one on stdio."""
    if endpoint:
        await serve_http(server, endpoint)
        return
    options = server.create_initialization_options(NotificationOptions(tools_changed=tools_change))
    async with stdio_server() as (received, to_send):
        await server.run(received, to_send, options)
