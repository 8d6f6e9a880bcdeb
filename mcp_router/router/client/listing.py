"""Getting a whole, usable tool list out of a server that may not give one."""

from collections.abc import Callable
from typing import Any

from mcp import Client, types
from mcp.client import MCPMessage, SendNext
from mcp_types.methods import validate_server_result

from mcp_router.common.errors import quoted
from mcp_router.common.limits import MAX_TOOLS, check_depth

_MOST_PAGES = 1_000
# What the newest revision requires of a result; the older ones ignore it.
_ENVELOPE = {"resultType": "complete", "ttlMs": 0, "cacheScope": "private"}

Warn = Callable[[str], None]


async def list_all_tools(client: Client, warn: Warn) -> tuple[types.Tool, ...]:
    """Every page's tools, in the order of their names."""
    if client.server_capabilities.tools is None:
        return ()
    tools: dict[str, types.Tool] = {}
    cursors: set[str | None] = set()
    cursor = None
    while cursor not in cursors and len(cursors) < _MOST_PAGES and len(tools) < MAX_TOOLS:
        cursors.add(cursor)
        page = await client.list_tools(cursor=cursor)
        for tool in page.tools:
            tools.setdefault(tool.name, tool)
        if not (cursor := page.next_cursor):
            break
    else:
        warn(f"its tool list never ends; keeping the first {len(tools)} tools")
    return tuple(tools[name] for name in sorted(tools))


def mending(warn: Warn) -> Callable[[MCPMessage[Any], SendNext], Any]:
    """Client middleware, without which one malformed tool fails the SDK's whole listing."""

    async def middleware(message: MCPMessage[Any], call_next: SendNext) -> dict[str, Any]:
        result = await call_next(message)
        if message.method == "tools/list" and isinstance(result.get("tools"), list):
            tools = usable_tools(result["tools"], message.context.protocol_version, warn)
            return result | {"tools": tools}
        return result

    return middleware


def usable_tools(tools: list[Any], revision: str, warn: Warn) -> list[dict[str, Any]]:
    """The tools that a protocol revision can carry, mended where no meaning is lost."""
    usable = []
    for tool in tools:
        fields = tool if isinstance(tool, dict) else {}
        schema = fields.get("inputSchema") or {}
        if isinstance(schema, dict):
            fields = fields | {"inputSchema": {"type": "object"} | schema}
        without_output = {key: value for key, value in fields.items() if key != "outputSchema"}
        if mended := next(
            (form for form in (fields, without_output) if _fits(form, revision)), None
        ):
            usable.append(mended)
        else:
            warn(f"the tool {quoted(fields.get('name'))} is malformed, and is left out")
    return usable


def _fits(tool: dict[str, Any], revision: str) -> bool:
    try:
        check_depth(tool)
        validate_server_result("tools/list", revision, _ENVELOPE | {"tools": [tool]})
    except ValueError:
        return False
    return bool(tool["name"].strip())
