"""Many live MCP servers behind a few tools. Needs the `[mcp]` extra, and asyncio."""

from mcp_router.common.errors import needs_extra

with needs_extra("mcp"):
    from mcp_router.router.client import MultiSessionClient, ServerStatus
    from mcp_router.router.tool_router import ToolRouter

__all__ = ["MultiSessionClient", "ServerStatus", "ToolRouter"]
