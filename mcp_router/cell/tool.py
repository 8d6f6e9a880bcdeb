"""The `mcp_select` tool."""

import json
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

from pydantic.json_schema import GenerateJsonSchema

from mcp_router.api import Catalog, select_tools
from mcp_router.cell.catalogs import catalog_of
from mcp_router.cell.handover import handed_over
from mcp_router.common.errors import InputError
from mcp_router.common.limits import MAX_TOOLS
from mcp_router.common.text import ends_of
from mcp_router.core.answer import Selection
from mcp_router.core.request import Request
from mcp_router.files.settings import LoadedSettings
from mcp_router.menu.menu import listed_name
from mcp_router.menu.suggestions import SUGGESTING, suggestion_line, suggestion_text
from mcp_router.schema.arguments import read_arguments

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
_CACHED_CATALOGS = 4


class _Untitled(GenerateJsonSchema):
    """Titles only repeat the names, and the schema sits in every request."""

    def field_title_should_be_set(self, schema: object) -> bool:
        return False


def input_schema(settings: LoadedSettings) -> dict[str, Any]:
    schema = Request.model_json_schema(schema_generator=_Untitled)
    members = schema["properties"]
    del members["chat"]  # a model that calls the tool wants one
    for name, member in members.items():
        default = getattr(settings, name, member.get("default"))
        member.pop("default", None)
        if (default and isinstance(default, int | float)) or name == "detail":
            member["default"] = default
    # One like word is as good as a list of one.
    members["aliases"]["additionalProperties"] = True
    return {
        "type": "object",
        "properties": {"query": members.pop("query"), "tools": _TOOLS, **members},
        "required": schema["required"],
        "additionalProperties": False,
    }


def output_schema() -> dict[str, Any]:
    return Selection.model_json_schema(schema_generator=_Untitled)


class SelectTool:
    """From the arguments of a call to its answer."""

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
        self._indexed = lru_cache(_CACHED_CATALOGS)(
            lambda text: catalog_of(json.loads(text), settings)
        )

    def __call__(self, arguments: object) -> dict[str, Any]:
        members = self._preferences | read_arguments(arguments, self._schema)
        if "tools" in members:
            catalog = self._index(members.pop("tools"))
            return select_tools(tools=catalog, **members).to_dict()
        catalog = self._default_catalog()
        return handed_over(select_tools(tools=catalog, **members), catalog).to_dict()

    def suggest(self, message: str, history: Sequence[object]) -> str:
        """The tools that a person's message needs, as a text for the model, or nothing."""
        catalog = self._default_catalog()
        members = {**self._preferences, **SUGGESTING}
        lines = {}
        for choice in select_tools(ends_of(message), catalog, history=history, **members).selected:
            tool = catalog[choice.id]
            lines[suggestion_line(listed_name(tool), tool, "")] = ""
        return suggestion_text(lines, has_executor=False) if lines else ""

    def _default_catalog(self) -> Catalog:
        if self._catalog is not None:
            return self._catalog
        if tools := self._own_tools():
            return self._index(tools)
        raise InputError(
            "tools is required: no `catalog` is configured, and this host lends no tools of its "
            "own. The user can run `mcp-router setup` to configure one."
        )

    def _index(self, tools: Sequence[Any]) -> Catalog:
        """Models send the same tools with every call, so the last few lists stay indexed."""
        return self._indexed(json.dumps(tools))
