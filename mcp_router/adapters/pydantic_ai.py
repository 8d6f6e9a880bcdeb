"""Live tools, and the tools of each turn, in pydantic-ai. Needs the `[pydantic-ai]` extra."""

import asyncio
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
        TextContent,
        TextPart,
        ToolAvailabilityDeltaPart,
        ToolCallPart,
        ToolSearchReturnPart,
        UserPromptPart,
    )
    from pydantic_ai.models import ModelRequestContext
    from pydantic_ai.settings import ToolOrOutput
    from pydantic_ai.tools import ToolAnnotations
    from pydantic_ai.toolsets import AbstractToolset, ToolsetTool

from mcp_router.adapters.results import Media, annotations_of, parts_of, text_of
from mcp_router.router import ToolRouter
from mcp_router.schema.portable import portable
from mcp_router.turns.selector import Candidate, Event, Options, Selector

__all__ = ["RouterToolset", "ToolSelection"]

_UNCHECKED = SchemaValidator(core_schema.any_schema())  # the router checks, with a better message


class RouterToolset(AbstractToolset[Any]):
    """A router's tools, listed afresh at each step. The model is shown an error result.

    A tool's hints are in its definition's `annotations`, and in its `metadata` with its `_meta`.
    The annotations of a result's blocks are in the `metadata` of the tool's return.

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
        """It has none."""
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
        """Run one of them. pydantic-ai calls this."""
        result = await self._router.call_tool(name, tool_args)
        if result.is_error:  # not ModelRetry: all tools would share one meta-tool's retries
            raise ToolFailed(text_of(result))
        # pydantic-ai knows what its model can take, and puts a note in place of the rest.
        parts = [_part(part) for part in parts_of(result, lambda _: True)]
        value = parts[0] if len(parts) == 1 else parts
        annotations = annotations_of(result)
        return ToolReturn(value, metadata=annotations) if annotations else value


class ToolSelection(CombinedCapability[Any]):
    """A capability that shows the model only the tools that the conversation has needed.

    The agent's other tools are deferred, and pydantic-ai's tool search ranks them the same way.
    It takes the place of a `ToolSearch`.

    Args:
        **options: See `mcp_router.turns.selector.Options`.

    Raises:
        InputError: An option is unknown, or its value is not allowed.

    >>> from pydantic_ai import Agent
    >>> def get_forecast(city: str) -> str:
    ...     return f"Rain in {city}."
    >>> agent = Agent(tools=[get_forecast], capabilities=[ToolSelection(max_tools=5)])
    """

    def __init__(self, **options: Unpack[Options]) -> None:
        deferral = _Deferral(Selector(options))
        super().__init__([ToolSearch(strategy=deferral.search, max_results=sys.maxsize), deferral])


@dataclass
class _Deferral(AbstractCapability[Any]):
    selector: Selector
    id: str | None = field(default="tool_selection", kw_only=True)  # so a run's replaces an agent's

    async def prepare_tools(
        self, ctx: RunContext[Any], tool_defs: list[ToolDefinition]
    ) -> list[ToolDefinition]:
        """Defer the tools that are not needed."""
        # What a search has found must stay deferred: a provider then adds it outside the prefix.
        needed = set(await self._shown(ctx, tool_defs)) - ctx.discovered_tool_names
        prepared = []
        for tool in tool_defs:
            if tool.name not in needed and not tool.tool_kind:
                tool = replace(tool, defer_loading=True)
            prepared.append(tool)
        return prepared

    async def before_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        """Reveal a forced tool, and keep the tools in their places."""
        parameters = request_context.model_request_parameters
        if forced := sorted(_forced(request_context) - ctx.available_tool_names):
            ctx.enqueue(ToolAvailabilityDeltaPart(tools_added=forced))
        shown = await self._shown(ctx, parameters.function_tools, forced)
        places = {name: place for place, name in enumerate(shown)}
        tools = sorted(parameters.function_tools, key=lambda tool: places.get(tool.name, -1))
        request_context.model_request_parameters = replace(parameters, function_tools=tools)
        return request_context

    async def _shown(
        self, ctx: RunContext[Any], tools: Iterable[ToolDefinition], forced: Iterable[str] = ()
    ) -> list[str]:
        events = [*_events(ctx.messages), *(Event("found", name) for name in forced)]
        return await asyncio.to_thread(self.selector.shown, _candidates(tools), events)

    async def search(
        self, ctx: RunContext[Any], queries: Sequence[str], deferred: Sequence[ToolDefinition]
    ) -> list[str]:
        """Rank all the tools, since the deferred alone would need a new index on each turn."""
        tools = _candidates(ctx.tools.values())
        found = [await asyncio.to_thread(self.selector.found, tools, query) for query in queries]
        return list(dict.fromkeys(name for names in found for name in names))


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
    definition.metadata = {"meta": tool.meta, "annotations": dumped}  # as in its own MCP toolset
    return definition


def _part(part: str | Media) -> str | BinaryContent:
    if isinstance(part, str):
        return part
    try:
        return BinaryContent(b64decode(part.data), media_type=part.mime_type)
    except ValueError:
        return f"[{part.mime_type} content that is not base64, not shown]"


def _candidates(tools: Iterable[ToolDefinition]) -> list[Candidate]:
    """Without pydantic-ai's own tools, and by name, so that every hook meets one index."""
    return [
        Candidate(tool.name, tool.description, tool, (tool.metadata or {}).get("meta"))
        for tool in sorted(tools, key=lambda tool: tool.name)
        if tool.kind != "output" and not tool.tool_kind
    ]


def _forced(request: ModelRequestContext) -> set[str]:
    """The tools that `tool_choice` names. It is not yet known when tools are prepared."""
    choice = (request.model_settings or {}).get("tool_choice")
    names = choice.function_tools if isinstance(choice, ToolOrOutput) else choice
    return set(names) if isinstance(names, list) else set()


def _events(messages: Iterable[ModelMessage]) -> Iterator[Event]:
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
