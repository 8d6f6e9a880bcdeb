"""Running an MCP server until its client leaves."""

import sys
from contextlib import redirect_stdout
from typing import Any

from mcp.server import Server
from mcp.server.stdio import stdio_server

from mcp_router.hosts.mcp.http import Endpoint, serve_http
from mcp_router.hosts.mcp.pipes import Pipes, are_pipes


async def serve(server: Server[Any], endpoint: Endpoint | None, *, asks_questions: bool) -> None:
    """Serve at `endpoint`, or without one on stdio."""
    if endpoint:
        await serve_http(server, endpoint, asks_questions)
        return
    pipes: Any = Pipes() if are_pipes() else None
    try:
        async with stdio_server(pipes, pipes) as (received, to_send):
            with redirect_stdout(sys.stderr):  # stdout carries only the protocol
                await server.run(received, to_send, server.create_initialization_options())
    except* ConnectionError:  # the client left without waiting for its answer
        pass
