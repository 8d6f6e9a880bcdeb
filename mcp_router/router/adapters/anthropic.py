"""The first import path of `mcp_router.adapters.anthropic`."""

from mcp_router.adapters.anthropic import dispatch, tools

__all__ = ["dispatch", "tools"]
