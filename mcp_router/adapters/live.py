"""What the adapters share for listing, searching and calling a `ToolRouter`'s tools.

These are called live tools, because a connected MCP server runs them.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar

from mcp import types

from mcp_router.common.errors import InputError, quoted
from mcp_router.common.names import GET_SCHEMA
from mcp_router.core.policy import is_granted
from mcp_router.core.profile import profiles
from mcp_router.core.request import DEFAULT_MAX_TOOLS, Granted, read_granted
from mcp_router.router import ToolRouter
from mcp_router.router.tool_router import Permissions
from mcp_router.turns import search
from mcp_router.turns.selector import Candidate, Selector, Toolset
from mcp_router.turns.tracing import traced

# A framework passes a tool only its arguments, so this variable carries the user's permissions.
_granted: ContextVar[Granted] = ContextVar("granted", default=None)


class AgentSelector(Selector):
    """A selector for an agent, which may have a router's meta-tools among its tools."""

    def among(self, candidates: Iterable[Candidate], context: object = None) -> Toolset:
        """Like `Selector.among`, but refuse an override that a meta-tool could bypass."""
        tools = tuple(candidates)
        if any(tool.name == GET_SCHEMA for tool in tools):  # every set of meta-tools has this one
            self._refuse_restrictions_on_servers(tools)
        return super().among(tools, context)

    def _refuse_restrictions_on_servers(self, tools: Sequence[Candidate]) -> None:
        # A meta-tool asks the router, which knows nothing of the adapter's overrides.
        own = {tool.name.lower() for tool in tools if "__" not in tool.name}
        for key, override in self.options.overrides.items():
            if override.restricts and key.lower() not in own:
                raise InputError(
                    f"overrides: {quoted(key)} cannot restrict what a router's meta-tools reach. "
                    "Give it to the ToolRouter, and here name only the agent's own tools, in full."
                )


@contextmanager
def acting_for(granted: Granted) -> Iterator[None]:
    """Make every `call` inside the block with these permissions, including calls to meta-tools."""
    token = _granted.set(granted)
    try:
        yield
    finally:
        _granted.reset(token)


async def call(
    router: ToolRouter, name: str, arguments: dict[str, object] | str
) -> types.CallToolResult:
    """Call a live tool, for the user of the surrounding `acting_for`."""
    return await router.call_tool(name, arguments, granted_permissions=_granted.get())


async def found_by(router: ToolRouter, arguments: object, granted: Permissions) -> list[types.Tool]:
    """The tools that a call to the search tool finds, best first, however large they are."""
    listed = await router.list_tools(granted_permissions=granted)
    # Pinned tools count toward `max_tools`, but the model has them already. So ask for that many
    # more tools, and leave the pinned tools out.
    pinned = [tool.name for tool in listed if search.is_always_loaded(tool.meta)]
    with traced("search", len(listed)) as names:
        query = search.query_in(arguments)
        most = len(pinned) + DEFAULT_MAX_TOOLS
        selected = await router.select(query, max_tools=most, granted_permissions=granted)
        found = [tool for tool in selected if tool.name not in pinned][:DEFAULT_MAX_TOOLS]
        names += [tool.name for tool in found]
    return found


async def listed_for(
    router: ToolRouter, selected: Sequence[types.Tool] | None, granted: Permissions
) -> Sequence[types.Tool]:
    """The `selected` tools, or else all the router's tools, that the user has permission for."""
    if selected is None:
        return await router.list_tools(granted_permissions=granted)
    permissions = read_granted(granted)
    if permissions is None:
        return selected
    pairs = zip(selected, profiles(selected), strict=True)
    return [tool for tool, profile in pairs if is_granted(profile, permissions)]
