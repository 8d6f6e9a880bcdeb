"""Checking a call's arguments, and helping a model that got them wrong."""

import re
from collections.abc import Mapping
from typing import Any

from mcp import types

from mcp_router.common.errors import InputError
from mcp_router.common.text import to_json
from mcp_router.router.directory import Entry
from mcp_router.router.results import blocks_of, start_of_text
from mcp_router.schema.arguments import as_object, check_foreign_arguments, check_json, converted
from mcp_router.schema.trim import trimmed

_ABOUT_ARGUMENTS = re.compile(
    "-32602|valid|argument|param|propert|schema|pattern|required|missing|expected|must|should",
    re.IGNORECASE,
)


def checked(entry: Entry, arguments: object, *, against_schema: bool) -> dict[str, Any]:
    """Return the arguments as an object, or raise an `InputError` that shows the tool's schema."""
    try:
        members = as_object(arguments)
        check_json(members)
        if against_schema:
            members = converted(members, entry.tool.input_schema)
            check_json(members)  # a text such as "NaN" has become a number
            check_foreign_arguments(members, entry.tool.input_schema)
    except InputError as error:
        raise InputError(f"{entry.name} was not called. {error}\n{_schema_of(entry)}") from None
    return members


def with_help(
    result: types.CallToolResult, entry: Entry, arguments: Mapping[str, Any]
) -> types.CallToolResult:
    """Append the tool's schema to an error result that seems to be about the arguments.

    Tool results have no error code for bad arguments, so this guesses from the message's words.
    """
    if not result.is_error:
        return result
    message = start_of_text(result)
    if _ABOUT_ARGUMENTS.search(message) or arguments.keys() & re.findall(r"\w\w+", message):
        content = [*blocks_of(result), types.TextContent(text=_schema_of(entry))]
        return result.model_copy(update={"content": content})
    return result


def _schema_of(entry: Entry) -> str:
    return f"Its schema: {to_json(trimmed(entry.tool.input_schema))}"
