"""The first import path of `mcp_router.adapters.langchain`."""

from mcp_router.adapters.langchain import tools

__all__ = ["tools"]
