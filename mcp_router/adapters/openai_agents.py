"""Router tools and per-turn tool selection for the OpenAI Agents SDK.

Needs the `[openai-agents]` extra.
"""

from collections.abc import Iterable, Iterator, Mapping
from copy import copy
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

from mcp_router.common.errors import InputError, needs_extra

with needs_extra("openai-agents"):
    from agents import Agent, FunctionTool, RunContextWrapper, Tool, ToolOutputImage, ToolOutputText
    from mcp import types

from mcp_router.adapters import live
from mcp_router.adapters.results import (
    Media,
    annotations_of,
    data_url,
    flagged_text_of,
    is_common_image,
    parts_of,
)
from mcp_router.core.request import Granted
from mcp_router.router import ToolRouter
from mcp_router.schema.portable import portable
from mcp_router.threads import in_thread
from mcp_router.turns import search
from mcp_router.turns.conversation import Event
from mcp_router.turns.options import Options
from mcp_router.turns.selector import Candidate, Toolset

__all__ = ["SelectingAgent", "tools"]

Context = TypeVar("Context")

# The attributes that we set on the SDK's run context and on its tool call context, respectively.
_RUN = "mcp_router_run"
_ANNOTATIONS = "mcp_router_annotations"


async def tools(router: ToolRouter) -> list[Tool]:
    """An Agents SDK tool for each tool that a router lists now.

    Args:
        router: The router that lists and runs the tools.

    Returns:
        Function tools. Each has the server's MCP `definition`, which includes the tool's hints.
        A result's annotations are in the `custom_data` of its run item. If a call fails, the
        model is shown the error and the run goes on.

    >>> import asyncio
    >>> from mcp_router.router import MultiSessionClient
    >>> router = ToolRouter(MultiSessionClient({}), strategy="search")
    >>> asyncio.run(tools(router))[0].name
    'mcp_search_tools'
    """
    return [_RoutedTool(router, tool) for tool in await router.list_tools()]


class _Run(NamedTuple):
    """The state of a run that cannot be worked out from the run's input items."""

    searches: tuple[Event, ...] = ()
    restored_at: int | None = None
    """For a run that was read back from JSON, the number of requests that it had made."""


@dataclass
class SelectingAgent(Agent[Context]):
    """An `Agent` that shows its model only the tools that the conversation has needed.

    It selects among the function tools and the tools of `mcp_servers`, and adds a search tool with
    which the model can ask for more. Hosted tools and handoffs are left as they are, and deferred
    tools are only checked against `granted_permissions` and `overrides`. The SDK does not pass on
    the `_meta` of the tools of `mcp_servers`, so those tools get their permissions from `overrides`
    alone.

    Args:
        selection: See `mcp_router.turns.options.Options`. A function as
            `granted_permissions` is given the run's `RunContextWrapper`. The other arguments are
            `Agent`'s.

    Raises:
        InputError: An option is unknown, or its value is not allowed.

    >>> from agents import function_tool
    >>> @function_tool
    ... def get_forecast(city: str) -> str:
    ...     return f"Rain in {city}."
    >>> agent = SelectingAgent(name="Assistant", tools=[get_forecast], selection={"max_tools": 5})
    """

    selection: Options = field(default_factory=Options, kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()  # type: ignore[no-untyped-call]
        self._selector = live.AgentSelector(self.selection)

    async def get_all_tools(self, run_context: RunContextWrapper[Context]) -> list[Tool]:
        """The tools for the next request. The runner calls this."""
        tools = await super().get_all_tools(run_context)
        candidates = [_candidate(tool) for tool in tools if isinstance(tool, FunctionTool)]
        toolset = await in_thread(self._selector.among, candidates, run_context)
        fixed: list[Tool] = []
        offered: dict[str, FunctionTool] = {}
        for tool in tools:
            if not isinstance(tool, FunctionTool):
                fixed.append(tool)
            elif tool.defer_loading and self._selector.allows(_candidate(tool), toolset.granted):
                fixed.append(_acting_for(toolset.granted, tool))
            elif not tool.defer_loading and tool.qualified_name in toolset.allowed:
                offered[tool.qualified_name] = _acting_for(toolset.granted, tool)
        fixed.append(self._search_tool(run_context, toolset))

        requests = run_context.usage.requests
        if not run_context.turn_input:
            # The SDK is restoring a saved run, and looks up that run's calls among these tools.
            setattr(run_context, _RUN, _Run(restored_at=requests))
            return [*fixed, *offered.values()]
        run = getattr(run_context, _RUN, _Run())
        instructions = self.instructions if isinstance(self.instructions, str) else ""
        events = [Event("other", instructions), *_events(run_context.turn_input)]
        if isinstance(forced := self.model_settings.tool_choice, str):
            events.append(Event("found", forced))  # the API cannot force a tool that is not sent
        shown = await in_thread(toolset.shown, [*events, *run.searches])
        if run.restored_at == requests:
            # A saved run loses `searches`, and the call awaiting approval may be to a tool that
            # one of those searches found.
            shown += [name for name, tool in offered.items() if tool.needs_approval]
        return [*fixed, *(offered[name] for name in dict.fromkeys(shown))]

    def _search_tool(
        self, run_context: RunContextWrapper[Context], toolset: Toolset
    ) -> FunctionTool:
        async def find(_: object, arguments: str) -> str:
            try:
                query = search.query_in(arguments)
            except InputError as error:
                return f"Error: {error}"
            run = getattr(run_context, _RUN, _Run())
            searches = (*run.searches, Event("search", query))
            setattr(run_context, _RUN, run._replace(searches=searches))
            return search.reply(await in_thread(toolset.search, query))

        return FunctionTool(search.NAME, search.DESCRIPTION, portable(search.SCHEMA), find)


class _RoutedTool(FunctionTool):
    def __init__(self, router: ToolRouter, definition: types.Tool) -> None:
        super().__init__(
            name=definition.name,
            description=definition.description or "",
            params_json_schema=portable(definition.input_schema),
            on_invoke_tool=self._invoke,
            strict_json_schema=False,  # strict would make every optional parameter required
            custom_data_extractor=lambda done: getattr(done.tool_context, _ANNOTATIONS, None),
        )
        self._router = router
        self.definition = definition

    async def _invoke(self, context: object, arguments: str) -> Any:
        result = await live.call(self._router, self.definition.name, arguments)
        setattr(context, _ANNOTATIONS, annotations_of(result))
        parts = parts_of(result, is_common_image)
        if all(isinstance(part, str) for part in parts):
            return flagged_text_of(result)
        # For Chat Completions the SDK itself leaves the images out.
        return list(map(_output_of, parts))


def _acting_for(granted: Granted, tool: FunctionTool) -> FunctionTool:
    """A copy of a router's tool that runs with one user's permissions. Other tools pass through."""
    if granted is None or not isinstance(tool, _RoutedTool):
        return tool

    async def invoke(context: Any, arguments: str) -> Any:
        with live.acting_for(granted):
            return await tool.on_invoke_tool(context, arguments)

    bound = copy(tool)
    bound.on_invoke_tool = invoke
    return bound


def _output_of(part: str | Media) -> ToolOutputText | ToolOutputImage:
    if isinstance(part, str):
        return ToolOutputText(text=part)
    return ToolOutputImage(image_url=data_url(part))


def _candidate(tool: FunctionTool) -> Candidate:
    meta = tool.definition.meta if isinstance(tool, _RoutedTool) else None
    competes = not tool.defer_loading  # the provider's own search loads a deferred tool
    return Candidate(
        tool.qualified_name, tool.description, tool, meta, repr(meta), competes=competes
    )


def _events(items: Iterable[Mapping[str, Any]]) -> Iterator[Event]:
    for item in items:
        if item.get("type") == "function_call":
            name = ".".join(filter(None, [item.get("namespace"), item["name"]]))
            yield Event.of_call(name, item.get("arguments"))
        elif item.get("role") in ("user", "assistant"):
            content = item.get("content") or ""
            if not isinstance(content, str):
                content = "\n".join(part.get("text", "") for part in content)
            yield Event(item["role"], content)
        else:
            yield Event("other", str(item.get("output") or item.get("content") or ""))
