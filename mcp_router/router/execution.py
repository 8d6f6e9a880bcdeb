"""Making one call, and helping a model that got its arguments wrong."""

import re
from collections.abc import Mapping
from typing import Any

from mcp import types
from mcp.shared.dispatcher import ProgressFnT

from mcp_router.common.errors import InputError
from mcp_router.common.text import to_json
from mcp_router.router import meta
from mcp_router.router.client.connection import Connection
from mcp_router.router.directory import Entry
from mcp_router.router.results import blocks_of
from mcp_router.schema.arguments import as_object, check_foreign_arguments, check_json
from mcp_router.schema.trim import trimmed

_ABOUT_ARGUMENTS = re.compile(
    "-32602|valid|argument|param|propert|schema|pattern|required|missing|expected|must|should",
    re.IGNORECASE,
)
_MOST_READ = 2_000


def check_executor(executor: str, entry: Entry) -> None:
    """Raise an `InputError` if this meta-tool would get around the tool's own approval."""
    if entry.is_pinned:
        raise InputError(f"{entry.name} was not called. It is listed as itself: call it directly.")
    if executor == meta.EXECUTE_READ_ONLY and not entry.is_read_only:
        raise InputError(f"{entry.name} was not called. It is not read-only: use {meta.EXECUTE}.")


async def execute(
    connection: Connection,
    entry: Entry,
    arguments: object,
    on_progress: ProgressFnT | None,
    *,
    check_arguments: bool,
) -> types.CallToolResult:
    """The server's result. Any refusal of the arguments, ours or the server's, has the schema."""
    try:
        members = as_object(arguments)
        check_json(members)
        if check_arguments:
            check_foreign_arguments(members, entry.tool.input_schema)
    except InputError as error:
        raise InputError(f"{entry.name} was not called. {error}\n{_schema_of(entry)}") from None
    result = await connection.call(entry.tool.name, members, on_progress)
    if result.is_error and _blames(result, members):
        content = [*blocks_of(result), types.TextContent(text=_schema_of(entry))]
        return result.model_copy(update={"content": content})
    return result


def _blames(error: types.CallToolResult, arguments: Mapping[str, Any]) -> bool:
    """Whether an error seems to be about the arguments. The protocol has no sure sign of it."""
    texts = [block.text for block in blocks_of(error) if isinstance(block, types.TextContent)]
    message = " ".join(texts)[:_MOST_READ]
    return bool(
        _ABOUT_ARGUMENTS.search(message) or arguments.keys() & re.findall(r"\w\w+", message)
    )


def _schema_of(entry: Entry) -> str:
    return f"Its schema: {to_json(trimmed(entry.tool.input_schema))}"
