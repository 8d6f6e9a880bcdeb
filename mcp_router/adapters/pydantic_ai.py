"""Router tools and per-turn tool selection for pydantic-ai. Needs the `[pydantic-ai]` extra."""

import sys
from base64 import b64decode
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Unpack

from pydantic_core import SchemaValidator, core_schema

from mcp_router.common.errors import needs_extra

with needs_extra("pydantic-ai"):
    from mcp import types
    from pydantic_ai import BinaryContent, RunContext, ToolDefinition, ToolFailed, ToolReturn
    from pydantic_ai.capabilities import AbstractCapability, CombinedCapability, ToolSearch
    from pydantic_ai.messages import (
        ModelMessage,
        ModelRequest,
        SystemPromptPart,
        TextContent,
        TextPart,
        ToolAvailabilityDeltaPart,
        ToolCallPart,
        ToolReturnPart,
        ToolSearchReturnPart,
        UserPromptPart,
    )
    from pydantic_ai.models import ModelRequestContext
    from pydantic_ai.settings import ToolOrOutput
    from pydantic_ai.tools import ToolAnnotations
    from pydantic_ai.toolsets import AbstractToolset, ToolsetTool

from mcp_router.adapters import live
from mcp_router.adapters.results import Media, annotations_of, parts_of, text_of
from mcp_router.common.recent import Recent
from mcp_router.router import ToolRouter
from mcp_router.schema.portable import portable
from mcp_router.threads import in_thread
from mcp_router.turns.conversation import Event
from mcp_router.turns.options import Options
from mcp_router.turns.selector import Candidate, Selector, Toolset

__all__ = ["RouterToolset", "ToolSelection"]

_MOST_RUNS = 256
# This accepts any arguments, because the router validates them and gives a better message.
_UNCHECKED = SchemaValidator(core_schema.any_schema())


class RouterToolset(AbstractToolset[Any]):
    """A pydantic-ai toolset of a router's tools, which are listed afresh at each step.

    If a call fails, the model is shown the error and the run goes on.

    A tool's MCP hints are in its definition's `annotations`. The definition's `metadata` has both
    the hints and the tool's `_meta`. The annotations of a result's blocks are in the `metadata` of
    the `ToolReturn`.

    Args:
        router: The router that lists and runs the tools.

    >>> from pydantic_ai import Agent
    >>> from mcp_router.router import MultiSessionClient
    >>> agent = Agent(toolsets=[RouterToolset(ToolRouter(MultiSessionClient({})))])
    """

    def __init__(self, router: ToolRouter) -> None:
        self._router = router

    @property
    def id(self) -> str | None:
        """Always None, as this toolset has no ID."""
        return None

    async def get_tools(self, ctx: RunContext[Any]) -> dict[str, ToolsetTool[Any]]:
        """List the router's tools. pydantic-ai calls this."""
        return {
            tool.name: ToolsetTool(
                toolset=self,
                tool_def=_definition(tool),
                max_retries=ctx.max_retries,
                args_validator=_UNCHECKED,
            )
            for tool in await self._router.list_tools()
        }

    async def call_tool(
        self, name: str, tool_args: dict[str, Any], ctx: RunContext[Any], tool: ToolsetTool[Any]
    ) -> Any:
        """Run one of the router's tools. pydantic-ai calls this."""
        result = await live.call(self._router, name, tool_args)
        if result.is_error:
            # With ModelRetry, all the tools behind a meta-tool would share its limit on retries.
            raise ToolFailed(text_of(result))
        # pydantic-ai knows what its model can take, and puts a note in place of the rest.
        parts = [_part(part) for part in parts_of(result, lambda _: True)]
        value = parts[0] if len(parts) == 1 else parts
        annotations = annotations_of(result)
        return ToolReturn(value, metadata=annotations) if annotations else value


class ToolSelection(CombinedCapability[Any]):
    """A capability that shows the model only the tools that the conversation has needed.

    The agent's other tools are deferred. The model finds them with pydantic-ai's tool search, which
    then uses MCP Router's ranking. Use this capability in place of a `ToolSearch`.

    Args:
        **options: See `mcp_router.turns.options.Options`. A function as `granted_permissions` is
            given the run's `RunContext`, whose `deps` are what the agent was run with.

    Raises:
        InputError: An option is unknown, or its value is not allowed.

    >>> from pydantic_ai import Agent
    >>> def get_forecast(city: str) -> str:
    ...     return f"Rain in {city}."
    >>> agent = Agent(tools=[get_forecast], capabilities=[ToolSelection(max_tools=5)])
    """

    def __init__(self, **options: Unpack[Options]) -> None:
        deferral = _Deferral(live.AgentSelector(options))
        super().__init__([ToolSearch(strategy=deferral.search, max_results=sys.maxsize), deferral])


@dataclass
class _Deferral(AbstractCapability[Any]):
    """The hooks with which `ToolSelection` withholds, defers and orders an agent's tools."""

    selector: Selector
    # With a fixed ID, a `ToolSelection` given to one run replaces the agent's own.
    id: str | None = field(default="tool_selection", kw_only=True)
    runs: Recent[list[Candidate]] = field(default_factory=lambda: Recent(_MOST_RUNS), kw_only=True)
    """All the tools of each run, by run ID.

    The hooks after `prepare_tools` see only the tools that this user has. Without the full list,
    they would build a separate index for each user.
    """

    async def prepare_tools(
        self, ctx: RunContext[Any], tool_defs: list[ToolDefinition]
    ) -> list[ToolDefinition]:
        """Withdraw the tools that this user does not have, and defer those that are not needed."""
        candidates = self.runs.get(ctx.run_id, list)
        candidates[:] = _candidates(tool_defs)
        toolset = await self._toolset(ctx, tool_defs)
        # A tool that a search found must stay deferred, so that the provider adds it after the
        # cached prefix of the prompt.
        needed = set(await in_thread(toolset.names, _events(ctx.messages)))
        needed -= ctx.discovered_tool_names
        prepared = []
        for tool in tool_defs:
            if _is_pydantic_ais_own(tool):
                prepared.append(tool)
            elif tool.name in toolset.allowed:
                prepared.append(tool if tool.name in needed else replace(tool, defer_loading=True))
        return prepared

    async def before_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        """Reveal the tools that `tool_choice` forces, and keep the order of tools stable."""
        parameters = request_context.model_request_parameters
        toolset = await self._toolset(ctx, parameters.function_tools)
        wanted = _forced(request_context) & toolset.allowed.keys()
        if forced := sorted(wanted - ctx.available_tool_names):
            ctx.enqueue(ToolAvailabilityDeltaPart(tools_added=forced))
        events = [*_events(ctx.messages), *(Event("found", name) for name in forced)]
        shown = await in_thread(toolset.shown, events)
        places = {name: place for place, name in enumerate(shown)}
        tools = sorted(parameters.function_tools, key=lambda tool: places.get(tool.name, -1))
        request_context.model_request_parameters = replace(parameters, function_tools=tools)
        return request_context

    async def wrap_tool_execute(
        self, ctx: RunContext[Any], *, args: Any, handler: Any, **_: Any
    ) -> Any:
        """Hold a router's meta-tools to this user's permissions."""
        with live.acting_for(await in_thread(self.selector.granted, ctx)):
            return await handler(args)

    async def search(
        self, ctx: RunContext[Any], queries: Sequence[str], deferred: Sequence[ToolDefinition]
    ) -> list[str]:
        """Search all the tools. The deferred tools alone would need a new index on each turn."""
        toolset = await self._toolset(ctx, ctx.tools.values())
        found = [await in_thread(toolset.search, query) for query in queries]
        return list(dict.fromkeys(name for names in found for name in names))

    async def _toolset(self, ctx: RunContext[Any], visible: Iterable[ToolDefinition]) -> Toolset:
        candidates = self.runs.ready(ctx.run_id) or _candidates(visible)
        return await in_thread(self.selector.among, candidates, ctx)


def _definition(tool: types.Tool) -> ToolDefinition:
    definition = ToolDefinition(
        name=tool.name,
        description=tool.description,
        parameters_json_schema=portable(tool.input_schema),
    )
    dumped = None
    if hints := tool.annotations:
        dumped = hints.model_dump(by_alias=True, exclude_none=True)
        definition.annotations = ToolAnnotations(
            read_only=hints.read_only_hint,
            destructive=hints.destructive_hint,
            idempotent=hints.idempotent_hint,
            open_world=hints.open_world_hint,
        )
    # pydantic-ai's own MCP tools have the same metadata.
    definition.metadata = {"meta": tool.meta, "annotations": dumped}
    return definition


def _part(part: str | Media) -> str | BinaryContent:
    if isinstance(part, str):
        return part
    try:
        return BinaryContent(b64decode(part.data), media_type=part.mime_type)
    except ValueError:
        return f"[{part.mime_type} content that is not base64, not shown]"


def _candidates(tools: Iterable[ToolDefinition]) -> list[Candidate]:
    """The tools except pydantic-ai's own, sorted by name so that every hook uses the same index."""
    candidates = []
    for tool in sorted(tools, key=lambda tool: tool.name):
        if not _is_pydantic_ais_own(tool):
            meta = (tool.metadata or {}).get("meta")
            candidates.append(
                Candidate(tool.name, tool.description, tool, meta, repr(tool.metadata))
            )
    return candidates


def _is_pydantic_ais_own(tool: ToolDefinition) -> bool:
    return tool.kind == "output" or bool(tool.tool_kind)


def _forced(request: ModelRequestContext) -> set[str]:
    """The tools that `tool_choice` names. That setting is not yet known in `prepare_tools`."""
    choice = (request.model_settings or {}).get("tool_choice")
    names = choice.function_tools if isinstance(choice, ToolOrOutput) else choice
    return set(names) if isinstance(names, list) else set()


def _events(messages: Sequence[ModelMessage]) -> Iterator[Event]:
    if messages and isinstance(messages[0], ModelRequest):
        yield Event("other", messages[0].instructions or "")
    for message in messages:
        for part in message.parts:
            if isinstance(part, UserPromptPart):
                items = [part.content] if isinstance(part.content, str) else part.content
                texts = [item.content if isinstance(item, TextContent) else item for item in items]
                yield Event("user", "\n".join(text for text in texts if isinstance(text, str)))
            elif isinstance(part, TextPart):
                yield Event("assistant", part.content)
            elif isinstance(part, ToolSearchReturnPart):
                yield from (Event("found", match["name"]) for match in part.discovered_tools)
            elif isinstance(part, ToolAvailabilityDeltaPart):
                yield from (Event("found", name) for name in part.tools_added)
            elif isinstance(part, ToolCallPart):
                yield Event("call", part.tool_name)
            elif isinstance(part, SystemPromptPart | ToolReturnPart):
                yield Event("other", str(part.content))
