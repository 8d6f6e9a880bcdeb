"""A router's tools, and the prompts and resources of its servers, as one MCP server.

A call goes from `Gateway._call_tool` to `Dispatcher.dispatch`, which asks the `Directory` whether
the call is allowed, and then on to `Server.call_tool` and `Session.request`.

A "modern" client speaks MCP revision 2026-07-28 or later, and an "older" client an earlier one.
"""

import asyncio
import logging
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import anyio
from mcp import MCPError, types
from mcp.server import Server
from mcp.server.context import CallNext, HandlerResult

from mcp_router.cell import manifest
from mcp_router.common.errors import InputError
from mcp_router.common.text import inert
from mcp_router.gateway.input_required import (
    ClientRequest,
    Context,
    ParkedCalls,
    ask_older,
    is_modern,
    on_behalf,
)
from mcp_router.gateway.prompts import find_prompt, list_prompts
from mcp_router.gateway.resources import RESOURCE_NOT_FOUND, Resources
from mcp_router.gateway.subscriptions import Subscriptions
from mcp_router.menu.meta_tools import EXECUTORS
from mcp_router.router.client.caller import Answer, Caller, Question
from mcp_router.router.client.listing import as_json, repair_list
from mcp_router.router.client.pool import Pool
from mcp_router.router.dispatcher import Dispatcher
from mcp_router.router.results import blocks_of
from mcp_router.servers.config import Config
from mcp_router.serving.endpoint import Endpoint
from mcp_router.serving.stdio import serve_stdio
from mcp_router.serving.streamable_http import serve_http

logger = logging.getLogger(__name__)

_CODES_FOR_THE_CLIENT = (types.URL_ELICITATION_REQUIRED, types.MISSING_REQUIRED_CLIENT_CAPABILITY)
# Revision 2026-07-28 forbids these error codes, so a modern client gets the nearest valid code.
_RETIRED_CODES = {
    RESOURCE_NOT_FOUND: types.INVALID_PARAMS,
    types.URL_ELICITATION_REQUIRED: types.INTERNAL_ERROR,
}
# What the servers are told over HTTP. Many clients share them there, so roots are not offered.
_ANY_CLIENT = types.ClientCapabilities.model_validate({"elicitation": {"form": {}, "url": {}}})


class Gateway:
    """An MCP server that stands in front of the servers in a config, and follows its changes.

    On stdio the servers start at the client's first request, so that they can be told the client's
    capabilities. Over HTTP they start at once.

    Args:
        load: Reads the config. It is called again whenever one of the config's files changes.
        must_connect: If the config does not load at startup, run with no servers and report the
            error to the client, instead of raising it. An assistant does not show its user why
            an MCP server exited.
    """

    def __init__(self, load: Callable[[], Config], *, must_connect: bool = False) -> None:
        self._pool = Pool()
        self._dispatcher = Dispatcher(self._pool)
        self._load = load
        self._config: Config | None = None
        self._last_read: Config | None = None
        self._load_fault = ""
        if must_connect:
            self._reload()
        else:
            self._use_config(load())
        self._parked = ParkedCalls(self._pool.timings)
        self._resources = Resources(self._dispatcher)
        self._subscriptions = Subscriptions(self._dispatcher, self._resources)
        self._tasks: list[asyncio.Task[None]] = []
        self.server: Server[Any] = Server(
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
            on_subscribe_resource=self._subscriptions.subscribe,
            on_unsubscribe_resource=self._subscriptions.unsubscribe,
            on_subscriptions_listen=self._subscriptions.listen,
            get_tool_input_schema=lambda name: None,  # or the SDK lists all tools for each call
        )
        self.server.middleware.append(self._middleware)
        self.server.add_notification_handler(
            "notifications/initialized", types.NotificationParams, self._subscriptions.tell_older
        )

    async def run(self, endpoint: Endpoint | None) -> None:
        """Serve until the client leaves, and stop the servers."""
        try:
            if endpoint:
                self._start(Caller(_ANY_CLIENT))
                await serve_http(self.server, endpoint, asks_questions=True)
            else:
                await serve_stdio(self.server)
        finally:
            await self.stop()

    async def stop(self) -> None:
        """Stop the servers."""
        for task in self._tasks:
            task.cancel()
        await self._pool.stop()

    def _start(self, default_caller: Caller) -> None:
        if not self._tasks:
            self._pool.start(default_caller)
            self._tasks = [
                asyncio.create_task(self._subscriptions.run()),
                asyncio.create_task(self._follow_config()),
            ]

    async def _follow_config(self) -> None:
        while True:
            await anyio.sleep(self._pool.timings.poll)
            if self._load_fault or self._config is None or self._config.is_stale():
                self._reload()

    def _reload(self) -> None:
        try:
            # The fault may be in a file that the config names. Rereading an unchanged config on
            # each retry would only repeat the config's warnings.
            if self._last_read is None or self._last_read.is_stale():
                self._last_read = self._load()
            self._use_config(self._last_read)
        except InputError as error:
            effect = "its last good version is in force" if self._config else "no server is served"
            fault = inert(f"MCP Router's config does not load, so {effect}. {error}")
            if fault != self._load_fault:
                logger.error("%s", fault)
            self._load_fault = self._dispatcher.config_fault = fault

    def _use_config(self, config: Config) -> None:
        old = self._config
        if old is None or self._load_fault or (config, config.settings) != (old, old.settings):
            self._dispatcher.configure(config)
        if config.is_outdated:
            logger.error("%s", self._dispatcher.config_fault)
        self._config = config
        self._load_fault = ""

    async def _middleware(self, ctx: Context, call_next: CallNext) -> HandlerResult:
        """Start the servers, replace retired error codes, and complete the handshake's reply."""
        if is_modern(ctx) and (capabilities := ctx.session.client_capabilities):
            self._start(Caller(capabilities))
        try:
            result = await call_next(ctx)
        except MCPError as error:
            if is_modern(ctx) and error.code in _RETIRED_CODES:
                raise MCPError(_RETIRED_CODES[error.code], error.message, error.data) from None
            raise
        if ctx.method not in ("initialize", "server/discover"):
            return result
        assert isinstance(result, dict)
        if ctx.method == "initialize":
            hello = types.InitializeRequestParams.model_validate(ctx.params)
            self._start(Caller(hello.capabilities, self._ask_unprompted))
            can_be_notified = ctx.session.can_send_request
            for kind in ("tools", "prompts", "resources"):
                result["capabilities"][kind]["listChanged"] = can_be_notified
            result["capabilities"]["resources"]["subscribe"] = can_be_notified
        with anyio.move_on_after(self._pool.timings.greeting):
            await self._pool.wait_for_start()
        return result | {"instructions": self._dispatcher.instructions()}

    async def _ask_unprompted(self, question: Question) -> Answer:
        """Ask the one stdio client a question that a server raised outside any call."""
        return await ask_older(await asyncio.shield(self._subscriptions.sole_client), question)

    async def _list_tools(self, context: Context, params: object) -> types.ListToolsResult:
        listed = await self._dispatcher.list_tools()
        if self._subscriptions.shown is None:
            self._subscriptions.shown = listed
        # A tool from a newer server may be more than this client's revision can carry.
        tools = repair_list("tools/list", as_json(listed), context.protocol_version, logger.warning)
        return types.ListToolsResult.model_validate({"tools": tools})

    async def _call_tool(
        self, context: Context, params: types.CallToolRequestParams
    ) -> types.CallToolResult | types.InputRequiredResult:
        return await self._parked.serve(context, params, partial(self._run_tool, context, params))

    async def _run_tool(
        self, context: Context, params: types.CallToolRequestParams, caller: Caller
    ) -> types.CallToolResult:
        outcome = await self._dispatcher.dispatch(params.name, params.arguments, caller)
        result, server, error = outcome
        if error and error.code == types.URL_ELICITATION_REQUIRED and is_modern(context):
            return result  # its text has the URL, for the model to pass on
        # An executor meta-tool returns an error as a result for the model to read, unless only
        # the client can act on that error.
        if error and (params.name not in EXECUTORS or error.code in _CODES_FOR_THE_CLIENT):
            raise MCPError.from_error_data(error)
        await self._resources.note_links(server, result.content)
        is_object = isinstance(result.structured_content, dict | None)
        if not is_object and not is_modern(context):
            # An older revision carries only an object there, so any other value goes as text.
            result.content, result.structured_content = blocks_of(result), None
        return result

    async def _list_prompts(self, context: Context, params: object) -> types.ListPromptsResult:
        return types.ListPromptsResult(prompts=await list_prompts(self._dispatcher))

    async def _get_prompt(
        self, context: Context, params: types.GetPromptRequestParams
    ) -> types.GetPromptResult | types.InputRequiredResult:
        async def get(caller: Caller) -> types.GetPromptResult:
            server, name = await find_prompt(self._dispatcher, params.name)
            result = await server.request(
                lambda client: client.get_prompt(name, params.arguments), caller
            )
            await self._resources.note_links(
                server.name, [each.content for each in result.messages]
            )
            return result

        return await self._parked.serve(context, params, get)

    async def _list_resources(self, context: Context, params: object) -> types.ListResourcesResult:
        return types.ListResourcesResult(resources=await self._resources.listed("resources", "uri"))

    async def _list_templates(
        self, context: Context, params: object
    ) -> types.ListResourceTemplatesResult:
        templates = await self._resources.listed("resource_templates", "uri_template")
        return types.ListResourceTemplatesResult(resource_templates=templates)

    async def _read_resource(
        self, context: Context, params: types.ReadResourceRequestParams
    ) -> types.ReadResourceResult | types.InputRequiredResult:
        return await self._parked.serve(context, params, partial(self._resources.read, params.uri))

    async def _complete(
        self, context: Context, params: types.CompleteRequestParams
    ) -> types.CompleteResult:
        ref = params.ref.model_copy()
        if isinstance(ref, types.PromptReference):
            server, ref.name = await find_prompt(self._dispatcher, ref.name)
        else:
            server, ref.uri = (await self._resources.find(ref.uri))[0]
        argument = params.argument.model_dump()
        known = params.context.arguments if params.context else None
        # A completion cannot return "input required", so the server may not ask the client.
        caller = replace(ClientRequest(context).caller, capabilities=types.ClientCapabilities())
        # Ask even a server that declares no completions: the oldest revision has no such flag.
        try:
            result = await on_behalf(
                caller,
                partial(server.request, lambda client: client.complete(ref, argument, known)),
            )
        except MCPError as error:
            if error.code != types.METHOD_NOT_FOUND:
                raise
            return types.CompleteResult(completion=types.Completion(values=[]))
        assert isinstance(result, types.CompleteResult)
        return result
