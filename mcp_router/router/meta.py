"""The four meta-tools, as a model sees them."""

from collections.abc import Sequence
from typing import Any

from mcp import types

from mcp_router.common.arguments import as_object, read_arguments
from mcp_router.common.limits import MAX_QUERY_CHARACTERS
from mcp_router.common.text import inert, shortened

SEARCH = "mcp_search_tools"
SEARCH_REGEX = "mcp_search_tool_regex"
GET_SCHEMA = "mcp_get_tool_schema"
EXECUTE = "mcp_execute_tool"

_LONGEST_PATTERN = 1_000
_SERVER_NAMES_WIDTH = 500
_MCP_TS_SPELLINGS = {"toolName": "tool_name", "serverName": "server", "serverId": "server"}
_TEXT = {"type": "string"}
# Taken but not listed: each costs tokens, and Nodecode reserves `limit`.
_UNLISTED = {"server": _TEXT, "limit": {"type": "integer", "minimum": 1}}


def meta_tools(servers: Sequence[str]) -> dict[str, types.Tool]:
    names = shortened(inert(", ".join(servers)), _SERVER_NAMES_WIDTH) or "none"
    tools = [
        _tool(
            SEARCH,
            "Find tools for a task. Returns the best with their schemas, ready for "
            f"{EXECUTE}, or says that none fits. Servers: {names}",
            query=_TEXT | {"description": "The task, in words.", "maxLength": MAX_QUERY_CHARACTERS},
            server=_TEXT | {"description": "Search only this server."},
        ),
        _tool(
            SEARCH_REGEX,
            "List the tools whose name or description matches a regular expression.",
            pattern=_TEXT | {"description": "RE2, ignoring case.", "maxLength": _LONGEST_PATTERN},
        ),
        _tool(GET_SCHEMA, "Get a tool's full description and input schema.", tool_name=_TEXT),
        _tool(
            EXECUTE,
            "Call a tool that a search returned.",
            tool_name=_TEXT,
            args={
                "type": "object",
                "additionalProperties": True,
                "description": "The arguments, as its input schema asks.",
            },
        ),
    ]
    return {tool.name: tool for tool in tools}


def read_meta_arguments(tool: types.Tool, arguments: object) -> dict[str, Any]:
    spellings = _MCP_TS_SPELLINGS | ({"query": "pattern"} if tool.name == SEARCH_REGEX else {})
    given = {spellings.get(name, name): value for name, value in as_object(arguments).items()}
    members = _UNLISTED | tool.input_schema["properties"]
    return read_arguments(given, tool.input_schema | {"properties": members})


def _tool(name: str, description: str, **members: Any) -> types.Tool:
    """The first member is the required one."""
    schema = {
        "type": "object",
        "properties": members,
        "required": list(members)[:1],
        "additionalProperties": False,
    }
    hints = None if name == EXECUTE else types.ToolAnnotations(read_only_hint=True)
    return types.Tool(name=name, description=description, input_schema=schema, annotations=hints)
