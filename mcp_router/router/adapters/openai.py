"""Tools and dispatch for OpenAI's Chat Completions API. The `openai` package is not needed."""

from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel

from mcp_router.router import ToolRouter
from mcp_router.router.results import result_text

__all__ = ["dispatch", "tools"]


async def tools(router: ToolRouter) -> list[dict[str, Any]]:
    """The request's `tools`."""
    return [
        {
            "type": "function",
            "function": {
                "name": tool.name,
                "description": tool.description or "",
                "parameters": {"properties": {}} | tool.input_schema,  # the API insists on the key
            },
        }
        for tool in await router.list_tools()
    ]


async def dispatch(router: ToolRouter, tool_call: Mapping[str, Any] | BaseModel) -> dict[str, Any]:
    """Run one of a reply's `tool_calls`, and return the message to append. It holds only text."""
    call = tool_call.model_dump() if isinstance(tool_call, BaseModel) else tool_call
    result = await router.call_tool(call["function"]["name"], call["function"].get("arguments"))
    text = "Error: " * result.is_error + result_text(result)
    return {"role": "tool", "tool_call_id": call["id"], "content": text}
