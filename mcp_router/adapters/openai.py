"""Tools and dispatch for OpenAI's Chat Completions and Responses APIs.

The `openai` package is not needed. docs/reference/frameworks.md has a whole loop.
"""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from pydantic import BaseModel

from mcp_router.common.errors import InputError, needs_extra, quoted

with needs_extra("mcp"):
    from mcp import types

from mcp_router.adapters.live import found_by, listed_for
from mcp_router.adapters.results import Media, data_url, flagged_text_of, is_common_image, parts_of
from mcp_router.router import ToolRouter
from mcp_router.router.tool_router import Permissions
from mcp_router.schema.portable import portable
from mcp_router.turns import search

__all__ = ["dispatch", "responses_tools", "search_tools", "tools"]

_MOST_CHAT_TOOLS = 128


async def tools(
    router: ToolRouter,
    selected: Sequence[types.Tool] | None = None,
    *,
    granted_permissions: Permissions = None,
) -> list[dict[str, Any]]:
    """The `tools` of a Chat Completions request.

    Args:
        router: The router that will run the calls.
        selected: Tools from `router.select`. By default, all that the router lists.
        granted_permissions: What this user may do, as for `ToolRouter.select`.

    Returns:
        A function definition for each tool.

    Raises:
        InputError: There are more than 128 tools, which is the API's limit.

    >>> import asyncio
    >>> from mcp_router.router import MultiSessionClient
    >>> router = ToolRouter(MultiSessionClient({}), strategy="search")
    >>> asyncio.run(tools(router))[0]["function"]["name"]
    'mcp_search_tools'
    """
    listed = await listed_for(router, selected, granted_permissions)
    if len(listed) > _MOST_CHAT_TOOLS:
        raise InputError(
            f"Chat Completions takes at most {_MOST_CHAT_TOOLS} tools, and there are "
            f'{len(listed)}. Pass those of router.select(query), or use strategy="search".'
        )
    return [{"type": "function", "function": _function(tool)} for tool in listed]


async def responses_tools(
    router: ToolRouter,
    selected: Sequence[types.Tool] | None = None,
    *,
    granted_permissions: Permissions = None,
) -> list[dict[str, Any]]:
    """The `tools` of a Responses request.

    Args:
        router: The router that will run the calls.
        selected: Tools from `router.select`. By default, all that the router lists.
        granted_permissions: What this user may do, as for `ToolRouter.select`.

    Returns:
        A function definition for each tool.

    >>> import asyncio
    >>> from mcp_router.router import MultiSessionClient
    >>> router = ToolRouter(MultiSessionClient({}), strategy="search")
    >>> asyncio.run(responses_tools(router))[0]["name"]
    'mcp_search_tools'
    """
    listed = await listed_for(router, selected, granted_permissions)
    return [_responses_function(tool) for tool in listed]


async def search_tools(
    router: ToolRouter, *, granted_permissions: Permissions = None
) -> list[dict[str, Any]]:
    """The `tools` of a Responses request in which the model searches, and `dispatch` answers.

    Args:
        router: The router to search.
        granted_permissions: What this user may do, as for `ToolRouter.select`.

    Returns:
        A client-side `tool_search`, and the router's pinned tools.

    >>> import asyncio
    >>> from mcp_router.router import MultiSessionClient
    >>> router = ToolRouter(MultiSessionClient({}))
    >>> [tool["type"] for tool in asyncio.run(search_tools(router))]
    ['tool_search']
    """
    finder = {
        "type": "tool_search",
        "execution": "client",
        "description": search.DESCRIPTION,
        "parameters": portable(search.SCHEMA),
    }
    listed = await router.list_tools(granted_permissions=granted_permissions)
    loaded = [tool for tool in listed if search.is_always_loaded(tool.meta)]
    return [finder, *map(_responses_function, loaded)]


async def dispatch(
    router: ToolRouter,
    tool_call: Mapping[str, Any] | BaseModel,
    *,
    granted_permissions: Permissions = None,
) -> dict[str, Any]:
    """Run one call that the model made.

    Args:
        router: The router whose tools the model was given.
        tool_call: One of a chat message's `tool_calls`, or a response's `function_call` or
            client-side `tool_search_call` item; as the SDK's object or as a dict.
        granted_permissions: What this user may do, as for `ToolRouter.select`.

    Returns:
        The chat message or Responses item to append to the conversation. If the call failed, its
        text starts with "Error: ". A chat message holds only text, and an item holds images too.

    Raises:
        InputError: `tool_call` is neither a function call nor a client-side tool search.

    >>> import asyncio
    >>> from mcp_router.router import MultiSessionClient
    >>> router = ToolRouter(MultiSessionClient({}))
    >>> call = {"type": "function_call", "call_id": "c1", "name": "fax", "arguments": "{}"}
    >>> asyncio.run(dispatch(router, call))["output"]
    "Error: There is no tool 'fax'."
    """
    call = tool_call.model_dump() if isinstance(tool_call, BaseModel) else tool_call
    call_tool = partial(router.call_tool, granted_permissions=granted_permissions)
    if function := call.get("function"):
        result = await call_tool(function["name"], function.get("arguments"))
        return {"role": "tool", "tool_call_id": call["id"], "content": flagged_text_of(result)}
    kind = call.get("type")
    if kind == "function_call":
        output = _output(await call_tool(call["name"], call.get("arguments")))
        return {"type": "function_call_output", "call_id": call["call_id"], "output": output}
    if kind == "tool_search_call" and call.get("execution") == "client":
        return {
            "type": "tool_search_output",
            "execution": "client",
            "call_id": call["call_id"],
            "status": "completed",
            "tools": await _found(router, call.get("arguments"), granted_permissions),
        }
    raise InputError(
        f"tool_call: should be a function call or a client-side tool search (got {quoted(kind)})"
    )


def _function(tool: types.Tool) -> dict[str, Any]:
    return {
        "name": tool.name,
        "description": tool.description or "",
        "parameters": portable(tool.input_schema),
    }


def _responses_function(tool: types.Tool) -> dict[str, Any]:
    # The Responses API is strict by default, which makes every optional parameter required.
    return {"type": "function", **_function(tool), "strict": False}


def _output(result: types.CallToolResult) -> str | list[dict[str, Any]]:
    parts = parts_of(result, is_common_image)
    if all(isinstance(part, str) for part in parts):
        return flagged_text_of(result)
    return list(map(_input_of, parts))


def _input_of(part: str | Media) -> dict[str, Any]:
    if isinstance(part, str):
        return {"type": "input_text", "text": part}
    return {"type": "input_image", "image_url": data_url(part)}


async def _found(
    router: ToolRouter, arguments: object, granted: Permissions
) -> list[dict[str, Any]]:
    try:
        found = await found_by(router, arguments, granted)
    except InputError:  # a `tool_search_output` item has no field for an error message
        return []
    return [_responses_function(tool) | {"defer_loading": True} for tool in found]
