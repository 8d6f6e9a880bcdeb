"""The `mcp_select` tool."""

import json
from collections.abc import Callable, Sequence
from typing import Any

from pydantic.json_schema import GenerateJsonSchema

from mcp_router.api import select_tools
from mcp_router.catalog import Catalog, CatalogCache
from mcp_router.cell.catalogs import prepared
from mcp_router.cell.handover import hand_over
from mcp_router.common.errors import InputError
from mcp_router.common.limits import MAX_TOOLS
from mcp_router.common.text import ends_of
from mcp_router.common.validation import parse
from mcp_router.core.answer import Selection
from mcp_router.core.request import Request
from mcp_router.files.settings import LoadedSettings
from mcp_router.menu.menu import listed_name
from mcp_router.schema.arguments import read_arguments
from mcp_router.schema.signature import signature

DESCRIPTION = (
    "Pick the few tools that a task needs, within a token budget. Says why each was kept or "
    "rejected, and abstains when none fits. Never runs a tool."
)
_TOOLS = {
    "type": "array",
    "items": {"type": "object"},
    "maxItems": MAX_TOOLS,
    "description": (
        "Tools to choose among: MCP, OpenAI or Anthropic definitions, or {id, description, tags, "
        "permissions, tokens, enabled, fallback_id, scope}. Default: the configured catalog, else "
        "the host's own tools."
    ),
}
_SUGGESTING: dict[str, Any] = {
    "chat": True,
    "detail": "signature",
    "max_tools": 5,
    "budget_tokens": 400,
    "pinned": (),
    "omit_rejected": True,
}


class _Untitled(GenerateJsonSchema):
    """Leaves out field titles, which repeat the names and would cost tokens in every request."""

    def field_title_should_be_set(self, schema: object) -> bool:
        return False


def input_schema(settings: LoadedSettings) -> dict[str, Any]:
    """The JSON Schema of the tool's arguments, with the defaults that the settings give."""
    schema = Request.model_json_schema(schema_generator=_Untitled)
    members = schema["properties"]
    del members["chat"]  # `chat` is for messages that may need no tool, but this caller wants one
    for name, member in members.items():
        default = getattr(settings, name, member.get("default"))
        member.pop("default", None)
        if (default and isinstance(default, int | float)) or name == "detail":
            member["default"] = default
    # An alias may be a single word as well as a list of words.
    members["aliases"]["additionalProperties"] = True
    return {
        "type": "object",
        "properties": {"query": members.pop("query"), "tools": _TOOLS, **members},
        "required": schema["required"],
        "additionalProperties": False,
    }


def output_schema() -> dict[str, Any]:
    """The JSON Schema of the tool's answer."""
    return Selection.model_json_schema(schema_generator=_Untitled)


class SelectTool:
    """The tool's implementation. Call it with a model's arguments to get the answer."""

    def __init__(
        self,
        settings: LoadedSettings,
        catalog: Catalog | None,
        own_tools: Callable[[], Sequence[dict[str, Any]]],
    ) -> None:
        self._schema = input_schema(settings)
        self._preferences = settings.preferences()
        self._catalog = catalog
        self._own_tools = own_tools
        self._settings = settings
        self._recent_lists = CatalogCache(phrasebook=settings.phrasebook)

    def __call__(self, arguments: object) -> dict[str, Any]:
        members = self._preferences | read_arguments(arguments, self._schema)
        if "tools" in members:
            catalog = self._index(members.pop("tools"))
            return select_tools(tools=catalog, **members).to_dict()
        return hand_over(parse(Request, members), self._default_catalog()).to_dict()

    def suggest(self, message: str, history: Sequence[object]) -> str:
        """The tools that a person's message needs, as a text for the model, or nothing."""
        catalog = self._default_catalog()
        members = self._preferences | _SUGGESTING
        lines = []
        for choice in select_tools(ends_of(message), catalog, history=history, **members).selected:
            tool = catalog[choice.id]
            line = signature(listed_name(tool), tool.description, tool.input_schema)
            # Assistants wrap this text in tags, which a server's words must not be able to close.
            lines.append(line.replace("<", "‹").replace(">", "›"))
        return "\n".join(["Suggested tools, to ignore unless they fit.", *lines]) if lines else ""

    def _default_catalog(self) -> Catalog:
        if self._catalog is not None:
            return self._catalog
        if tools := self._own_tools():
            return self._index(tools)
        raise InputError(
            "tools is required: no `catalog` is configured, and this host lends no tools of its "
            "own. The user can run `mcp-router setup --apply` to configure one."
        )

    def _index(self, tools: Sequence[Any]) -> Catalog:
        """Models send the same tools with every call, so the last few lists stay indexed."""
        return self._recent_lists.get(json.dumps(tools), lambda: prepared(tools, self._settings))
