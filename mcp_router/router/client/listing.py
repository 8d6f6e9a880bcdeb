"""A server's lists of tools, prompts and resources: fetching, repairing and comparing them."""

from collections.abc import Callable, Iterable
from typing import Any, Literal

from mcp import Client, MCPError, types
from mcp.shared.subscriptions import (
    PromptsListChanged,
    ResourcesListChanged,
    ServerEvent,
    ToolsListChanged,
)
from mcp_types.methods import validate_server_result
from pydantic import BaseModel, ConfigDict

from mcp_router.common.errors import quoted
from mcp_router.common.limits import MAX_TOOLS, check_depth
from mcp_router.router.client.replies import with_defaults

Kind = Literal["tools", "prompts", "resources", "resource_templates"]
Warn = Callable[[str], None]

LISTS = {
    "tools/list": "tools",
    "prompts/list": "prompts",
    "resources/list": "resources",
    "resources/templates/list": "resourceTemplates",
}
"""Maps each list method to the member of its result that holds the list."""

CHANGED_BY: dict[type, tuple[Kind, ...]] = {
    types.ToolListChangedNotification: ("tools",),
    types.PromptListChangedNotification: ("prompts",),
    types.ResourceListChangedNotification: ("resources", "resource_templates"),
}
"""Maps each list-changed notification to the lists that it makes stale."""

_MOST_PAGES = 1_000


class Listing(BaseModel):
    """All that a server offers, before any policy."""

    model_config = ConfigDict(frozen=True)

    instructions: str = ""
    capabilities: types.ServerCapabilities = types.ServerCapabilities()
    tools: tuple[types.Tool, ...] = ()
    prompts: tuple[types.Prompt, ...] = ()
    resources: tuple[types.Resource, ...] = ()
    resource_templates: tuple[types.ResourceTemplate, ...] = ()


def changes(old: Listing, new: Listing) -> list[ServerEvent]:
    """The list-changed events to send to a client that was shown the old listing."""
    events: list[ServerEvent] = []
    if (old.tools, old.instructions) != (new.tools, new.instructions):
        events.append(ToolsListChanged())
    if old.prompts != new.prompts:
        events.append(PromptsListChanged())
    if (old.resources, old.resource_templates) != (new.resources, new.resource_templates):
        events.append(ResourcesListChanged())
    return events


def as_json(tools: Iterable[types.Tool]) -> list[dict[str, Any]]:
    """Tools as they stand in a `tools/list` result."""
    return [tool.model_dump(by_alias=True, exclude_none=True, mode="json") for tool in tools]


def kinds_of(capabilities: types.ServerCapabilities) -> list[Kind]:
    """The lists that a server says it has, its tools first."""
    declared: dict[Kind, object] = {
        "tools": capabilities.tools,
        "prompts": capabilities.prompts,
        "resources": capabilities.resources,
        "resource_templates": capabilities.resources,
    }
    return [kind for kind, capability in declared.items() if capability is not None]


async def list_all(client: Client, kind: Kind, warn: Warn) -> tuple[Any, ...]:
    """Fetch every page of a list, without duplicates. Tools are sorted by name.

    Some servers page without end. A repeated cursor, `_MOST_PAGES` pages or `MAX_TOOLS` items cut
    the list short, with a warning.
    """
    key = {"resources": "uri", "resource_templates": "uri_template"}.get(kind, "name")
    items: dict[str, Any] = {}
    cursors: set[str | None] = set()
    cursor = None
    while cursor not in cursors and len(cursors) < _MOST_PAGES and len(items) < MAX_TOOLS:
        cursors.add(cursor)
        try:
            page = await getattr(client, f"list_{kind}")(cursor=cursor)
        except MCPError as error:
            # An empty cursor is valid and must be tried, but some servers mean "no more" by it.
            if cursor == "" or (error.code == types.METHOD_NOT_FOUND and kind != "tools"):
                break
            raise
        for item in getattr(page, kind):
            items.setdefault(getattr(item, key), item)
        if (cursor := page.next_cursor) is None:
            break
    else:
        if "" not in cursors:
            warn(f"its list of {kind} never ends; keeping the first {len(items)}")
    if kind == "tools":
        items = dict(sorted(items.items()))
    return tuple(items.values())


def is_for_a_model(tool: types.Tool) -> bool:
    """False for a tool that is only for an app's UI, or that must be run as a task."""
    match tool.meta:
        case {"ui": {"visibility": list(audiences)}} if "model" not in audiences:
            return False
    return not (tool.execution and tool.execution.task_support == "required")


def repair_list(method: str, items: list[Any], revision: str, warn: Warn) -> list[dict[str, Any]]:
    """Keep the items that are valid in this revision, and warn of each item that is dropped.

    Two flaws are repaired: an input schema without a type gets "object", and an invalid output
    schema is removed.
    """
    kept = []
    for item in items:
        fields = item if isinstance(item, dict) else {}
        schema = fields.get("inputSchema") or {}
        if method == "tools/list" and isinstance(schema, dict):
            fields = fields | {"inputSchema": {"type": "object"} | schema}
        without_output = {key: value for key, value in fields.items() if key != "outputSchema"}
        forms = (
            form for form in (fields, without_output) if _is_valid_item(method, form, revision)
        )
        if repaired := next(forms, None):
            kept.append(repaired)
        else:
            noun = LISTS[method].removesuffix("s")
            warn(f"the {noun} {quoted(fields.get('name'))} is malformed, and is left out")
    return kept


def _is_valid_item(method: str, item: dict[str, Any], revision: str) -> bool:
    try:
        check_depth(item)
        validate_server_result(method, revision, with_defaults(method, {LISTS[method]: [item]}))
    except ValueError:
        return False
    return bool(item["name"].strip())
