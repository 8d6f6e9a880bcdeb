"""Tools and dispatch for Anthropic's Messages API.

The `anthropic` package is not needed. docs/reference/frameworks.md has a whole loop.
"""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from pydantic import BaseModel

from mcp_router.common.errors import InputError, needs_extra, quoted

with needs_extra("mcp"):
    from mcp import types

from mcp_router.adapters.live import found_by, listed_for
from mcp_router.adapters.results import Media, is_common_image, parts_of
from mcp_router.common.names import SEARCH
from mcp_router.common.text import to_json
from mcp_router.router import ToolRouter
from mcp_router.router.tool_router import Permissions
from mcp_router.schema.portable import portable, with_note
from mcp_router.turns import search

__all__ = ["dispatch", "search_tools", "tools"]

_LARGEST_IMAGE = 5 * 2**20  # characters of base64
_PROPERTY_NAME = re.compile(r"[A-Za-z0-9_.-]{1,64}")


async def tools(
    router: ToolRouter,
    selected: Sequence[types.Tool] | None = None,
    *,
    granted_permissions: Permissions = None,
) -> list[dict[str, Any]]:
    """The `tools` of a Messages request.

    Args:
        router: The router that will run the calls.
        selected: Tools from `router.select`. By default, all that the router lists.
        granted_permissions: What this user may do, as for `ToolRouter.select`.

    Returns:
        A definition for each tool.

    >>> import asyncio
    >>> from mcp_router.router import MultiSessionClient
    >>> router = ToolRouter(MultiSessionClient({}), strategy="search")
    >>> asyncio.run(tools(router))[0]["name"]
    'mcp_search_tools'
    """
    listed = await listed_for(router, selected, granted_permissions)
    return [_definition(tool) for tool in listed]


async def search_tools(
    router: ToolRouter, *, granted_permissions: Permissions = None
) -> list[dict[str, Any]]:
    """The `tools` of a request in which the model searches, and `dispatch` answers.

    Send one list for a whole conversation: the API refuses a request that no longer defines a
    tool which an earlier search found.

    Args:
        router: The router to search.
        granted_permissions: What this user may do, as for `ToolRouter.select`.

    Returns:
        The search tool, and then the router's tools. All but the pinned ones have `defer_loading`.

    Raises:
        InputError: The router's strategy is `search`, under which it lists no tool to defer.

    >>> import asyncio
    >>> from mcp_router.router import MultiSessionClient
    >>> router = ToolRouter(MultiSessionClient({}))
    >>> [tool["name"] for tool in asyncio.run(search_tools(router))]
    ['mcp_find_tools']
    """
    listed = await router.list_tools(granted_permissions=granted_permissions)
    if any(tool.name == SEARCH for tool in listed):
        raise InputError('search_tools needs a router that lists its tools: use strategy="all"')
    finder = types.Tool(
        name=search.NAME, description=search.DESCRIPTION, input_schema=search.SCHEMA
    )
    return [_definition(finder)] + [
        _definition(tool) | {"defer_loading": not search.is_always_loaded(tool.meta)}
        for tool in listed
    ]


async def dispatch(
    router: ToolRouter,
    tool_use: Mapping[str, Any] | BaseModel,
    tools: Sequence[Mapping[str, Any]] | None = None,
    *,
    granted_permissions: Permissions = None,
) -> dict[str, Any]:
    """Run one call that the model made.

    Args:
        router: The router whose tools the model was given.
        tool_use: A `tool_use` block, as the SDK's object or as a dict.
        tools: The request's `tools`. A search returns only tools from this list, since the API
            refuses a reference to any other. By default, the tools that the router lists now.
        granted_permissions: What this user may do, as for `ToolRouter.select`.

    Returns:
        The `tool_result` block to send back. A failure sets its `is_error`.

    Raises:
        InputError: `tool_use` is a block of another type.

    >>> import asyncio
    >>> from mcp_router.router import MultiSessionClient
    >>> router = ToolRouter(MultiSessionClient({}))
    >>> asyncio.run(dispatch(router, {"id": "u1", "name": "fax", "input": {}}))["content"]
    [{'type': 'text', 'text': "There is no tool 'fax'."}]
    """
    use = tool_use.model_dump() if isinstance(tool_use, BaseModel) else tool_use
    kind = use.get("type", "tool_use")
    if kind != "tool_use":
        raise InputError(f"tool_use: should be a tool_use block (got {quoted(kind)})")
    if use["name"] == search.NAME:
        content, is_error = await _references(router, use.get("input"), tools, granted_permissions)
    else:
        result = await router.call_tool(
            use["name"], use.get("input"), granted_permissions=granted_permissions
        )
        content = [_block(part) for part in parts_of(result, _is_readable)]
        is_error = result.is_error
    return {
        "type": "tool_result",
        "tool_use_id": use["id"],
        "content": content,
        "is_error": is_error,
    }


def _definition(tool: types.Tool) -> dict[str, Any]:
    schema = portable(tool.input_schema)
    # The API refuses a property called `$filter` or `ids[]`, but takes a pattern for that name.
    refused = [name for name in schema["properties"] if not _PROPERTY_NAME.fullmatch(name)]
    if refused:
        patterns = {f"^{_regex_escaped(name)}$": schema["properties"].pop(name) for name in refused}
        schema["patternProperties"] = patterns | (schema.get("patternProperties") or {})
        schema = with_note(schema, f"It also takes {to_json(refused)}: see patternProperties.")
    return {"name": tool.name, "description": tool.description or "", "input_schema": schema}


def _regex_escaped(name: str) -> str:
    # Not re.escape, which also escapes characters that JSON Schema's dialect forbids escaping.
    return re.sub(r"[\\^$.*+?()[\]{}|]", r"\\\g<0>", name)


def _is_readable(media: Media) -> bool:
    return is_common_image(media) and len(media.data) <= _LARGEST_IMAGE


def _block(part: str | Media) -> dict[str, Any]:
    if isinstance(part, str):
        return {"type": "text", "text": part}
    source = {"type": "base64", "media_type": part.mime_type, "data": part.data}
    return {"type": "image", "source": source}


async def _references(
    router: ToolRouter,
    arguments: object,
    sent: Sequence[Mapping[str, Any]] | None,
    granted: Permissions,
) -> tuple[list[dict[str, Any]], bool]:
    """Run a search. Return the content of its result, and whether the result is an error.

    The content is either tool references or text, because the API refuses a mix of the two.
    """
    try:
        found = await found_by(router, arguments, granted)
    except InputError as error:
        return [_block(str(error))], True
    if sent is None:
        sent = await tools(router)
    defined = {tool.get("name") for tool in sent}
    references = [
        {"type": "tool_reference", "tool_name": tool.name} for tool in found if tool.name in defined
    ]
    return references or [_block(search.reply([]))], False
