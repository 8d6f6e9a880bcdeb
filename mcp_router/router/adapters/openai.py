"""The first import path of `mcp_router.adapters.openai`."""

from mcp_router.adapters.openai import dispatch, tools

__all__ = ["dispatch", "tools"]
