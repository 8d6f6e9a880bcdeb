"""Tools and dispatch for Anthropic's Messages API. The `anthropic` package is not needed."""

from collections.abc import Mapping
from typing import Any

from mcp import types
from pydantic import BaseModel

from mcp_router.router import ToolRouter
from mcp_router.router.results import block_text, blocks_of

__all__ = ["dispatch", "tools"]

_IMAGE_TYPES = ("image/jpeg", "image/png", "image/gif", "image/webp")


async def tools(router: ToolRouter) -> list[dict[str, Any]]:
    """The request's `tools`."""
    return [
        {
            "name": tool.name,
            "description": tool.description or "",
            "input_schema": tool.input_schema,
        }
        for tool in await router.list_tools()
    ]


async def dispatch(router: ToolRouter, tool_use: Mapping[str, Any] | BaseModel) -> dict[str, Any]:
    """Run a `tool_use` block, and return the `tool_result` block to send back."""
    use = tool_use.model_dump() if isinstance(tool_use, BaseModel) else tool_use
    result = await router.call_tool(use["name"], use.get("input"))
    return {
        "type": "tool_result",
        "tool_use_id": use["id"],
        # The API refuses an empty text block.
        "content": [_content(block) for block in blocks_of(result) if block_text(block)],
        "is_error": result.is_error,
    }


def _content(block: types.ContentBlock) -> dict[str, Any]:
    if isinstance(block, types.ImageContent) and block.mime_type in _IMAGE_TYPES:
        source = {"type": "base64", "media_type": block.mime_type, "data": block.data}
        return {"type": "image", "source": source}
    return {"type": "text", "text": block_text(block)}
