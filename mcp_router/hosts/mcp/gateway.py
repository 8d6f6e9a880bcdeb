"""A `ToolRouter`, and the prompts and resources of its servers, as one MCP server."""

import asyncio
import logging
from functools import partial
from typing import Any

import anyio
from mcp import MCPError, types
from mcp.server import Server
from mcp.server.context import CallNext, HandlerResult

from mcp_router.cell import manifest
from mcp_router.hosts.mcp.http import Endpoint
from mcp_router.hosts.mcp.news import News
from mcp_router.hosts.mcp.offerings import RESOURCE_NOT_FOUND, Offerings
from mcp_router.hosts.mcp.rounds import Context, Exchange, Rounds, ask_older, is_modern, on_behalf
from mcp_router.hosts.mcp.serving import serve
from mcp_router.router import ToolRouter, meta
from mcp_router.router.client.caller import Answer, Caller, Question
from mcp_router.router.client.listing import usable
from mcp_router.router.client.pool import Pool
from mcp_router.router.results import blocks_of

logger = logging.getLogger(__name__)

_GREETING_SECONDS = 3.0  # how long a handshake waits to learn what the servers are for
_FOR_THE_CLIENT = (types.URL_ELICITATION_REQUIRED, types.MISSING_REQUIRED_CLIENT_CAPABILITY)
# Over HTTP the servers are shared, so no one client's roots may become theirs.
_ANY_CLIENT = types.ClientCapabilities.model_validate({"elicitation": {"form": {}, "url": {}}})


class Gateway:
    """On stdio the servers start with the client's first request, and are told what it can do."""

    def __init__(self, router: ToolRouter, pool: Pool) -> None:
        self._router, self._pool = router, pool
        self._rounds = Rounds()
        self._offerings = Offerings(router, pool)
        self._news = News(router, pool, self._offerings)
        self._publishing: asyncio.Task[None] | None = None
        self._server: Server[Any] = Server(
            f"{manifest.NAME}-gateway",
            version=manifest.VERSION,
            on_list_tools=self._list_tools,
            on_call_tool=self._call_tool,
            on_list_prompts=self._list_prompts,
            on_get_prompt=self._get_prompt,
            on_list_resources=self._list_resources,
            on_list_resource_templates=self._list_templates,
            on_read_resource=self._read_resource,
            on_completion=self._complete,
            on_subscribe_resource=self._news.subscribe,
            on_unsubscribe_resource=self._news.unsubscribe,
            on_subscriptions_listen=self._news.listen,
            get_tool_input_schema=lambda name: None,  # or the SDK lists all tools for each call
        )
        self._server.middleware.append(self._greet)
        self._server.add_notification_handler(
            "notifications/initialized", types.NotificationParams, self._news.tell_older
        )

    async def run(self, endpoint: Endpoint | None) -> None:
        """Serve until the client leaves, and stop the servers."""
        try:
            if endpoint:
                self._start(Caller(_ANY_CLIENT))
            await serve(self._server, endpoint, asks_questions=True)
        finally:
            if self._publishing:
                self._publishing.cancel()
            await self._pool.stop()

    def _start(self, audience: Caller) -> None:
        if self._publishing is None:
            self._pool.start(audience)
            self._publishing = asyncio.create_task(self._news.run())

    async def _greet(self, ctx: Context, call_next: CallNext) -> HandlerResult:
        if is_modern(ctx) and (able := ctx.session.client_capabilities):
            self._start(Caller(able))
        result = await call_next(ctx)
        if ctx.method not in ("initialize", "server/discover"):
            return result
        assert isinstance(result, dict)
        if ctx.method == "initialize":
            hello = types.InitializeRequestParams.model_validate(ctx.params)
            self._start(Caller(hello.capabilities, self._ask_unprompted))
            can_be_told = ctx.session.can_send_request
            for kind in ("tools", "prompts", "resources"):
                result["capabilities"][kind]["listChanged"] = can_be_told
            result["capabilities"]["resources"]["subscribe"] = can_be_told
        with anyio.move_on_after(_GREETING_SECONDS):
            await self._pool.wait_for_start()
        instructions = self._router.instructions()
        return result | ({"instructions": instructions} if instructions else {})

    async def _ask_unprompted(self, question: Question) -> Answer:
        """A question that no call raised, for the one client on stdio."""
        return await ask_older(await asyncio.shield(self._news.sole_client), question)

    async def _list_tools(self, context: Context, params: object) -> types.ListToolsResult:
        listed = [
            tool.model_dump(by_alias=True, exclude_none=True, mode="json")
            for tool in await self._router.list_tools()
        ]
        # A tool from a newer server may be more than this client's revision can carry.
        tools = usable("tools/list", listed, context.protocol_version, logger.warning)
        return types.ListToolsResult.model_validate({"tools": tools})

    async def _call_tool(
        self, context: Context, params: types.CallToolRequestParams
    ) -> types.CallToolResult | types.InputRequiredResult:
        return await self._rounds.serve(context, params, partial(self._run_tool, params))

    async def _run_tool(
        self, params: types.CallToolRequestParams, exchange: Exchange
    ) -> types.CallToolResult:
        result = await self._router.call_tool(
            params.name, params.arguments, progress_callback=exchange.report_progress
        )
        # An executor reports its tool's error to the model, unless only the client can act on it.
        error = exchange.caller.error
        if error and (params.name not in meta.EXECUTORS or error.code in _FOR_THE_CLIENT):
            raise MCPError.from_error_data(error)
        await self._offerings.note_links(exchange.caller.server, result.content)
        is_object = isinstance(result.structured_content, dict | None)
        if not is_object and not is_modern(exchange.context):
            # An older revision carries only an object there, so any other value goes as text.
            result.content, result.structured_content = blocks_of(result), None
        return result

    async def _list_prompts(self, context: Context, params: object) -> types.ListPromptsResult:
        return types.ListPromptsResult(prompts=await self._offerings.prompts())

    async def _get_prompt(
        self, context: Context, params: types.GetPromptRequestParams
    ) -> types.GetPromptResult | types.InputRequiredResult:
        return await self._rounds.serve(
            context, params, lambda _: self._offerings.get_prompt(params)
        )

    async def _list_resources(self, context: Context, params: object) -> types.ListResourcesResult:
        return types.ListResourcesResult(
            resources=await self._offerings.resources("resources", "uri")
        )

    async def _list_templates(
        self, context: Context, params: object
    ) -> types.ListResourceTemplatesResult:
        templates = await self._offerings.resources("resource_templates", "uri_template")
        return types.ListResourceTemplatesResult(resource_templates=templates)

    async def _read_resource(
        self, context: Context, params: types.ReadResourceRequestParams
    ) -> types.ReadResourceResult | types.InputRequiredResult:
        try:
            return await self._rounds.serve(
                context, params, lambda _: self._offerings.read(params.uri)
            )
        except MCPError as error:
            if error.code == RESOURCE_NOT_FOUND and is_modern(context):  # it retired that code
                raise MCPError(types.INVALID_PARAMS, error.message, error.data) from None
            raise

    async def _complete(
        self, context: Context, params: types.CompleteRequestParams
    ) -> types.CompleteResult:
        exchange = Exchange(context)
        exchange.caller.capabilities = types.ClientCapabilities()  # a completion has one round
        result = await on_behalf(exchange, lambda _: self._offerings.complete(params))
        assert isinstance(result, types.CompleteResult)
        return result
