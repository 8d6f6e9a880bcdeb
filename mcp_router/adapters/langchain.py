"""Router tools and per-turn tool selection for LangChain. Needs the `[langchain]` extra."""

from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any, Unpack

from pydantic import InstanceOf

from mcp_router.common.errors import InputError, needs_extra, quoted

with needs_extra("langchain"):
    from langchain.agents.middleware import (
        AgentMiddleware,
        ModelRequest,
        ModelResponse,
        ToolCallRequest,
    )
    from langchain.tools import InjectedState
    from langchain_core.messages import AIMessage, AnyMessage, HumanMessage, ToolMessage
    from langchain_core.tools import BaseTool, StructuredTool, ToolException
    from mcp import types

from mcp_router.adapters import live
from mcp_router.adapters.results import Media, is_common_image, parts_of, text_of
from mcp_router.common.json_values import value_at
from mcp_router.core.request import Granted
from mcp_router.router import ToolRouter
from mcp_router.schema.portable import portable
from mcp_router.threads import in_thread
from mcp_router.turns import search
from mcp_router.turns.conversation import Event
from mcp_router.turns.options import Options
from mcp_router.turns.selector import Candidate, Toolset

__all__ = ["ToolSelection", "tools"]


async def tools(router: ToolRouter, *, images: bool = True) -> list[BaseTool]:
    """A LangChain tool for each tool that a router lists now.

    An agent that is given all of these tools, together with `ToolSelection`, also gets the tools
    that the router adds later.

    Args:
        router: The router that lists and runs the tools.
        images: Whether a tool's message may hold images. Chat Completions refuses images in a
            tool's message. An agent or a `ToolNode` detects that API and leaves the images out.
            If you call that API in a loop of your own, pass false.

    Returns:
        Async tools. Each has its hints and `_meta` in `metadata["mcp"]["tool"]`, and the artifact
        of its message is the whole result.

    >>> import asyncio
    >>> from mcp_router.router import MultiSessionClient
    >>> router = ToolRouter(MultiSessionClient({}), strategy="search")
    >>> asyncio.run(tools(router))[0].name
    'mcp_search_tools'
    """
    listed = await router.list_tools()
    source = _Source(router, images, frozenset(tool.name for tool in listed))
    return [source.tool(definition) for definition in listed]


class ToolSelection(AgentMiddleware[Any, Any]):
    """Middleware that shows the model only the tools that the conversation has needed.

    It adds one tool, with which the model can ask for more. A provider's own tools, given as
    dicts, are always shown. A tool that is turned off or not granted cannot be called either.

    Args:
        **options: See `mcp_router.turns.options.Options`. A function as `granted_permissions` is
            given the run's `runtime`, whose `context` is what the agent was invoked with.

    Raises:
        InputError: An option is unknown, or its value is not allowed.

    >>> from langchain.agents import create_agent
    >>> from langchain_core.language_models import FakeListChatModel
    >>> model = FakeListChatModel(responses=["Hello."])
    >>> agent = create_agent(model, middleware=[ToolSelection(max_tools=5)])
    """

    def __init__(self, **options: Unpack[Options]) -> None:
        self._selector = live.AgentSelector(options)
        self.tools = [
            StructuredTool(
                name=search.NAME,
                description=search.DESCRIPTION,
                args_schema=portable(search.SCHEMA),
                func=lambda **_: "Searched.",  # `_answered` puts in the real reply
            )
        ]

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ModelResponse[Any]:
        """Pass the request on with fewer tools. LangChain calls this."""
        return handler(self._narrowed(request))

    async def awrap_model_call(
        self,
        request: ModelRequest[Any],
        handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]],
    ) -> ModelResponse[Any]:
        """Like `wrap_model_call`, for an agent that is run with `ainvoke`."""
        request = request.override(tools=await _up_to_date(request.tools))
        return await handler(await in_thread(self._narrowed, request))

    def wrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Any]
    ) -> Any:
        """Refuse a call to a tool that this user does not have. LangChain calls this."""
        granted = self._selector.granted(request.runtime)
        return self._refusal(request, granted) or handler(request)

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[Any]]
    ) -> Any:
        """Like `wrap_tool_call`, for an agent that is run with `ainvoke`."""
        if request.tool is None or isinstance(request.tool, _RoutedTool):
            known = [*request.runtime.tools, *filter(None, [request.tool])]
            current = {tool.name: tool for tool in await _up_to_date(known)}
            # A tool that the router has dropped is refused below. The router's own error would
            # suggest other tools, which this user may not have.
            request = replace(request, tool=current.get(request.tool_call["name"]))
        granted = await in_thread(self._selector.granted, request.runtime)
        with live.acting_for(granted):
            return self._refusal(request, granted) or await handler(request)

    def _refusal(self, request: ToolCallRequest, granted: Granted) -> ToolMessage | None:
        """The error message for a call to an unknown or forbidden tool, or None if it may run.

        LangChain's own message for an unknown tool would list every tool of the agent.
        """
        name = request.tool_call["name"]
        tool = request.tool
        if name == search.NAME or (tool and self._selector.allows(_candidate(tool), granted)):
            return None
        message = (
            f"Error: there is no tool {quoted(name)}. {search.NAME} finds those that there are."
        )
        return ToolMessage(message, name=name, tool_call_id=request.tool_call["id"], status="error")

    def _narrowed(self, request: ModelRequest[Any]) -> ModelRequest[Any]:
        fixed: list[BaseTool | dict[str, Any]] = []
        offered: dict[str, BaseTool] = {}
        for tool in request.tools:
            if isinstance(tool, BaseTool) and tool.name != search.NAME:
                offered[tool.name] = tool
            else:
                fixed.append(tool)
        toolset = self._selector.among(map(_candidate, offered.values()), request.runtime)
        events = [Event("other", request.system_prompt or ""), *_events(request.messages)]
        forced = request.tool_choice
        if isinstance(forced, Mapping):  # in a vendor's own form
            forced = forced.get("function", forced).get("name")
        if isinstance(forced, str):  # an API refuses to force a tool that the request lacks
            events.append(Event("found", forced))
        shown = [offered[name] for name in toolset.shown(events)]
        messages = list(_answered(request.messages, toolset))
        return request.override(tools=[*fixed, *shown], messages=messages)


def _answered(messages: Sequence[AnyMessage], toolset: Toolset) -> Iterator[AnyMessage]:
    """The messages, with each search's placeholder reply replaced by the tools that it found.

    The search tool cannot write the reply itself, because it does not see which tools other
    middleware has added or withheld.
    """
    searches: dict[str | None, object] = {}
    replies = [at for at, message in enumerate(messages) if isinstance(message, AIMessage)]
    for at, message in enumerate(messages):
        if isinstance(message, AIMessage):
            calls = message.tool_calls
            searches = {call["id"]: call["args"] for call in calls if call["name"] == search.NAME}
        elif isinstance(message, ToolMessage) and message.tool_call_id in searches:
            # Only a search in the model's latest reply is new, so only that search is traced.
            find = toolset.search if at > replies[-1] else toolset.found
            try:
                query = search.query_in(searches[message.tool_call_id])
                update = {"content": search.reply(find(query))}
            except InputError as error:
                update = {"content": str(error), "status": "error"}
            message = message.model_copy(update=update)
        yield message


@dataclass(frozen=True)
class _Source:
    """Where a routed tool came from: the arguments of one call to `tools`, and the names listed."""

    router: ToolRouter
    images: bool
    names: frozenset[str]

    def tool(self, definition: types.Tool) -> "_RoutedTool":
        return _RoutedTool(
            name=definition.name,
            description=definition.description or "",
            args_schema=portable(definition.input_schema),
            metadata=_metadata(definition),
            response_format="content_and_artifact",
            handle_tool_error=True,
            definition=definition,
            source=self,
        )


async def _up_to_date(tools: Sequence[Any]) -> list[Any]:
    """An agent's tools, with each router's tools replaced by what that router lists now."""
    current = [tool for tool in tools if not isinstance(tool, _RoutedTool)]
    by_source: dict[_Source, dict[str, _RoutedTool]] = defaultdict(dict)
    for tool in tools:
        if isinstance(tool, _RoutedTool):
            by_source[tool.source][tool.definition.name] = tool
    for source, given in by_source.items():
        # An agent that was given only some of a router's tools is not given the router's new tools.
        takes_new_tools = source.names <= given.keys()
        for definition in await source.router.list_tools():
            if definition.name in given:
                current.append(given[definition.name].redefined(definition))
            elif takes_new_tools:
                current.append(source.tool(definition))
    return current


class _RoutedTool(BaseTool):
    """A router's tool. `StructuredTool` is not used, as it would swallow an argument `config`."""

    definition: types.Tool
    source: InstanceOf[_Source]

    @property
    def coroutine(self) -> Callable[..., Any]:
        """The function whose signature a `ToolNode` reads to find the arguments to inject."""
        return self._arun

    def redefined(self, definition: types.Tool) -> "_RoutedTool":
        """This tool with a new definition. Metadata that the application added is kept."""
        if definition == self.definition:
            return self
        fresh = self.source.tool(definition)
        added = {key: value for key, value in (self.metadata or {}).items() if key != "mcp"}
        changes = {
            "definition": definition,
            "description": fresh.description,
            "args_schema": fresh.args_schema,
            "metadata": added | (fresh.metadata or {}),
        }
        return self.model_copy(update=changes)

    def _run(self, /, **arguments: Any) -> Any:
        raise NotImplementedError("MCP tools are async: use ainvoke")

    async def _arun(
        self, /, mcp_router_state: Annotated[Any, InjectedState] = None, **arguments: Any
    ) -> tuple[str | list[dict[str, Any]], types.CallToolResult]:
        result = await live.call(self.source.router, self.definition.name, arguments)
        if result.is_error:
            raise ToolException(text_of(result))
        images = self.source.images and not _is_chat_completions(mcp_router_state)
        parts = parts_of(result, lambda media: images and is_common_image(media))
        return [_block(part) for part in parts] or "", result  # OpenAI refuses an empty list


def _metadata(tool: types.Tool) -> dict[str, Any] | None:
    """A tool's `_meta` and hints, in the shape that LangChain's own MCP tools have."""
    members: dict[str, Any] = {"_meta": tool.meta} if tool.meta else {}
    if tool.annotations:
        members["annotations"] = tool.annotations.model_dump(exclude_none=True)
    return {"mcp": {"tool": members}} if members else None


def _is_chat_completions(state: Any) -> bool:
    """Whether the model's last reply has a `finish_reason` that only Chat Completions uses."""
    messages = (
        state.get("messages") if isinstance(state, Mapping) else getattr(state, "messages", ())
    )
    replies = [message for message in messages or () if isinstance(message, AIMessage)]
    reason = replies[-1].response_metadata.get("finish_reason") if replies else None
    return reason in ("tool_calls", "stop")


def _block(part: str | Media) -> dict[str, Any]:
    if isinstance(part, str):
        return {"type": "text", "text": part}
    return {"type": "image", "base64": part.data, "mime_type": part.mime_type}


def _candidate(tool: BaseTool) -> Candidate:
    meta = value_at(tool.metadata, ["mcp", "tool", "_meta"])
    return Candidate(tool.name, tool.description, tool, meta, labels=repr(tool.metadata))


def _events(messages: Iterable[AnyMessage]) -> Iterator[Event]:
    for message in messages:
        if isinstance(message, HumanMessage):
            yield Event("user", message.text)
        elif isinstance(message, AIMessage):
            yield Event("assistant", message.text)
            yield from (Event.of_call(call["name"], call["args"]) for call in message.tool_calls)
        else:
            yield Event("other", message.text)
