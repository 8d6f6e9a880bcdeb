"""The definitions of the meta-tools (search, get a schema, execute), and reading their calls."""

from collections.abc import Sequence
from typing import Any

from mcp_router.common.errors import InputError
from mcp_router.common.limits import MAX_QUERY_CHARACTERS
from mcp_router.common.names import EXECUTE, EXECUTE_READ_ONLY, GET_SCHEMA, SEARCH, SEARCH_REGEX
from mcp_router.common.text import inert, shortened
from mcp_router.schema.arguments import as_object, read_arguments

Definition = dict[str, Any]
"""A tool's definition, as in a `tools/list` result."""

EXECUTORS = (EXECUTE, EXECUTE_READ_ONLY)

ALWAYS_LOADED = {"anthropic/alwaysLoad": True}
"""The `_meta` that keeps Claude Code from hiding a tool behind a search of its own."""

_LONGEST_PATTERN = 1_000
_MOST_NAMES = 20
_SERVER_NAMES_WIDTH = 500
# The argument names of mcp-ts, another tool router, are accepted too.
_MCP_TS_SPELLINGS = {"toolName": "tool_name", "serverName": "server", "serverId": "server"}
_TEXT = {"type": "string"}
_NUMBER = {"type": "integer", "minimum": 1}
_ARGS = {
    "type": "object",
    "additionalProperties": True,
    "description": "The arguments, as its input schema asks.",
}
# Every meta-tool accepts these arguments, even if its schema does not list them. Listing an
# argument costs tokens, and the Nodecode assistant reserves the name `limit`.
_UNLISTED = {"server": _TEXT, "limit": _NUMBER}


def meta_tools(servers: Sequence[str], *, read_only_executor: bool) -> dict[str, Definition]:
    """The four meta-tools by name, and the read-only executor if it is asked for."""
    names = shortened(inert(", ".join(servers)), _SERVER_NAMES_WIDTH) or "none"
    tools = [
        _tool(
            SEARCH,
            f"Find tools for a task. Returns the best with their parameters, ready for {EXECUTE}, "
            "or says that none fits. An empty query lists the servers, or the tools of `server`. "
            f"Servers: {names}",
            required=["query"],
            query=_TEXT | {"description": "The task, in words.", "maxLength": MAX_QUERY_CHARACTERS},
            server=_TEXT | {"description": "Search only this server."},
            page=_NUMBER,
        ),
        _tool(
            SEARCH_REGEX,
            "List the tools whose name or description matches a regular expression.",
            required=["pattern"],
            pattern=_TEXT | {"description": "RE2, ignoring case.", "maxLength": _LONGEST_PATTERN},
            page=_NUMBER,
        ),
        _tool(
            GET_SCHEMA,
            "Get the full description and input schema of one tool, or of several.",
            required=[],
            tool_name=_TEXT,
            tool_names={"type": "array", "items": _TEXT, "maxItems": _MOST_NAMES},
        ),
        _tool(
            EXECUTE,
            "Call a tool that a search returned.",
            required=["tool_name"],
            tool_name=_TEXT,
            args=_ARGS,
        ),
    ]
    if read_only_executor:
        description = f"Call a tool that a search marked read-only. Prefer it to {EXECUTE}."
        tools.append(
            _tool(
                EXECUTE_READ_ONLY, description, required=["tool_name"], tool_name=_TEXT, args=_ARGS
            )
        )
    return {tool["name"]: tool for tool in tools}


def read_meta_arguments(tool: Definition, arguments: object) -> dict[str, Any]:
    """Validate a call's arguments, and rename other spellings to the names in the schema.

    Raises:
        InputError: The arguments do not fit the tool's schema.
    """
    spellings = _MCP_TS_SPELLINGS | ({"query": "pattern"} if tool["name"] == SEARCH_REGEX else {})
    given: dict[str, Any] = {}
    for written, value in as_object(arguments).items():
        name = spellings.get(written, written)
        if value is not None and given.get(name) not in (None, value):
            raise InputError(f"{name} is given twice, with different values")
        if given.get(name) is None:
            given[name] = value
    schema = tool["inputSchema"] | {"properties": _UNLISTED | tool["inputSchema"]["properties"]}
    if tool["name"] == SEARCH and given.get("server") and given.get("query") is None:
        given["query"] = ""
    if tool["name"] == GET_SCHEMA:
        if isinstance(given.get("tool_name"), list):
            given.setdefault("tool_names", given.pop("tool_name"))
        schema["required"] = [] if given.get("tool_names") else ["tool_name"]
    return read_arguments(given, schema)


def _tool(name: str, description: str, required: list[str], **members: Any) -> Definition:
    schema = {
        "type": "object",
        "properties": members,
        "required": required,
        "additionalProperties": False,
    }
    tool = {"name": name, "description": description, "inputSchema": schema, "_meta": ALWAYS_LOADED}
    if name != EXECUTE:
        tool["annotations"] = {"readOnlyHint": True}
    return tool
