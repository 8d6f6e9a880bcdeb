"""The first import path of `mcp_router.adapters.pydantic_ai`."""

from mcp_router.adapters.pydantic_ai import RouterToolset

__all__ = ["RouterToolset"]
