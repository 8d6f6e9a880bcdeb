"""Live tools, and the tools of each turn, in LangChain. Needs the `[langchain]` extra."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping
from typing import Annotated, Any, Unpack

from mcp_router.common.errors import InputError, needs_extra

with needs_extra("langchain"):
    from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse
    from langchain.tools import InjectedState
    from langchain_core.messages import AIMessage, AnyMessage, HumanMessage, ToolMessage
    from langchain_core.tools import BaseTool, StructuredTool, ToolException
    from mcp import types

from mcp_router.adapters.results import Media, is_common_image, parts_of, text_of
from mcp_router.router import ToolRouter
from mcp_router.schema.portable import portable
from mcp_router.turns import search
from mcp_router.turns.selector import Candidate, Event, Options, Selector

__all__ = ["ToolSelection", "tools"]


async def tools(router: ToolRouter, *, images: bool = True) -> list[BaseTool]:
    """The tools that a router lists now.

    Args:
        router: The router that lists and runs the tools.
        images: Whether a tool's message may hold images. Chat Completions refuses them there. In
            an agent or a `ToolNode` that is noticed; in a loop of your own, pass false.

    Returns:
        Async tools. Each has its hints and `_meta` in `metadata["mcp"]["tool"]`, and the artifact
        of its message is the whole result.

    >>> import asyncio
    >>> from mcp_router.router import MultiSessionClient
    >>> router = ToolRouter(MultiSessionClient({}), strategy="search")
    >>> asyncio.run(tools(router))[0].name
    'mcp_search_tools'
    """
    return [
        _RoutedTool(
            name=tool.name,
            description=tool.description or "",
            args_schema=portable(tool.input_schema),
            metadata=_metadata(tool),
            response_format="content_and_artifact",
            handle_tool_error=True,
            router=router,
            images=images,
        )
        for tool in await router.list_tools()
    ]


class ToolSelection(AgentMiddleware[Any, Any]):
    """Middleware that shows the model only the tools that the conversation has needed.

    It adds one tool, with which the model can ask for more. A provider's own tools, given as
    dicts, are always shown.

    Args:
        **options: See `mcp_router.turns.selector.Options`.

    Raises:
        InputError: An option is unknown, or its value is not allowed.

    >>> from langchain.agents import create_agent
    >>> from langchain_core.language_models import FakeListChatModel
    >>> model = FakeListChatModel(responses=["Hello."])
    >>> agent = create_agent(model, middleware=[ToolSelection(max_tools=5)])
    """

    def __init__(self, **options: Unpack[Options]) -> None:
        self._selector = Selector(options)
        self.tools = [
            StructuredTool(
                name=search.NAME,
                description=search.DESCRIPTION,
                args_schema=portable(search.SCHEMA),
                func=lambda **_: "Searched.",  # see _answered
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
        """The same, for an agent that is run with `ainvoke`."""
        return await handler(await asyncio.to_thread(self._narrowed, request))

    def _narrowed(self, request: ModelRequest[Any]) -> ModelRequest[Any]:
        fixed: list[BaseTool | dict[str, Any]] = []
        offered: dict[str, BaseTool] = {}
        for tool in request.tools:
            if isinstance(tool, BaseTool) and tool.name != search.NAME:
                offered[tool.name] = tool
            else:
                fixed.append(tool)
        candidates = [_candidate(tool) for tool in offered.values()]
        events = list(_events(request.messages))
        if isinstance(forced := request.tool_choice, Mapping):  # in a vendor's own form
            forced = forced.get("function", forced).get("name")
        if isinstance(forced, str):  # an API refuses to force a tool that it lacks
            events.append(Event("found", forced))
        shown = [offered[name] for name in self._selector.shown(candidates, events)]
        messages = list(self._answered(request.messages, candidates))
        return request.override(tools=[*fixed, *shown], messages=messages)

    def _answered(
        self, messages: Iterable[AnyMessage], candidates: list[Candidate]
    ) -> Iterator[AnyMessage]:
        """The messages, with what each search found.

        The search tool cannot say: it does not see what other middleware has added or withheld.
        """
        searches: dict[str | None, object] = {}
        for message in messages:
            if isinstance(message, AIMessage):
                calls = message.tool_calls
                searches = {
                    call["id"]: call["args"] for call in calls if call["name"] == search.NAME
                }
            elif isinstance(message, ToolMessage) and message.tool_call_id in searches:
                try:
                    query = search.query_in(searches[message.tool_call_id])
                    update = {"content": search.reply(self._selector.found(candidates, query))}
                except InputError as error:
                    update = {"content": str(error), "status": "error"}
                message = message.model_copy(update=update)
            yield message


class _RoutedTool(BaseTool):
    """Not a StructuredTool, which would take an argument named `config` for its own."""

    router: ToolRouter
    images: bool

    @property
    def coroutine(self) -> Callable[..., Any]:
        """Where a `ToolNode` looks for the arguments to inject."""
        return self._arun

    def _run(self, /, **arguments: Any) -> Any:
        raise NotImplementedError("MCP tools are async: use ainvoke")

    async def _arun(
        self, /, mcp_router_state: Annotated[Any, InjectedState] = None, **arguments: Any
    ) -> tuple[str | list[dict[str, Any]], types.CallToolResult]:
        result = await self.router.call_tool(self.name, arguments)
        if result.is_error:
            raise ToolException(text_of(result))
        images = self.images and not _is_chat_completions(mcp_router_state)
        parts = parts_of(result, lambda media: images and is_common_image(media))
        return [_block(part) for part in parts] or "", result  # OpenAI refuses an empty list


def _metadata(tool: types.Tool) -> dict[str, Any] | None:
    """In the shape that LangChain's own MCP tools have."""
    members: dict[str, Any] = {"_meta": tool.meta} if tool.meta else {}
    if tool.annotations:
        members["annotations"] = tool.annotations.model_dump(exclude_none=True)
    return {"mcp": {"tool": members}} if members else None


def _is_chat_completions(state: Any) -> bool:
    """Whether the model's last reply came from that API, which alone ends its replies so."""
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
    meta: Any = tool.metadata
    for key in ("mcp", "tool", "_meta"):
        meta = meta.get(key) if isinstance(meta, Mapping) else None
    return Candidate(tool.name, tool.description, tool, meta)


def _events(messages: Iterable[AnyMessage]) -> Iterator[Event]:
    for message in messages:
        if isinstance(message, HumanMessage):
            yield Event("user", message.text)
        elif isinstance(message, AIMessage):
            yield Event("assistant", message.text)
            yield from (Event.of_call(call["name"], call["args"]) for call in message.tool_calls)
