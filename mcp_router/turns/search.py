"""The tool with which a model asks for tools that it has not been shown."""

from collections.abc import Mapping, Sequence
from typing import Any

from mcp_router.common.limits import MAX_QUERY_CHARACTERS
from mcp_router.schema.arguments import read_arguments

NAME = "mcp_find_tools"
DESCRIPTION = (
    "There are more tools than you have been shown. Say what you need to do, and those that fit "
    "become yours to call."
)
SCHEMA = {
    "type": "object",
    "properties": {"query": {"type": "string", "description": "The task, in words."}},
    "required": ["query"],
    "additionalProperties": False,
}


def query_in(arguments: object) -> str:
    """The query of a call to the tool. Bad arguments raise `InputError`."""
    query: str = read_arguments(arguments, SCHEMA)["query"]
    return query[:MAX_QUERY_CHARACTERS]


def reply(found: Sequence[str]) -> str:
    """The search tool's result, as the model reads it."""
    if found:
        return f"You can now call: {', '.join(found)}"
    return "No further tool fits. Try other words, or go on with the tools that you have."


def is_always_loaded(meta: Mapping[str, Any] | None) -> bool:
    """Whether a tool's `_meta` asks that the tool always be shown, like a pinned tool."""
    return bool(meta and meta.get("anthropic/alwaysLoad"))
