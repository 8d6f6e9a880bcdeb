"""A `ToolRouter`, and the prompts and resources of its servers, as one MCP server.

A call goes down, and never back up: `Gateway._call_tool`, `ToolRouter.dispatch`, which asks the
`Directory` whether it may, then `Server.call_tool` and `Session.request`.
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
from mcp_router.common.names import APPROVE, SUGGEST
from mcp_router.common.text import inert
from mcp_router.hosts.mcp.hooks import Hooks
from mcp_router.hosts.mcp.http import Endpoint
from mcp_router.hosts.mcp.input_required import (
    ClientRequest,
    Context,
    ParkedCalls,
    ask_older,
    is_modern,
    on_behalf,
)
from mcp_router.hosts.mcp.prompts import find_prompt, list_prompts
from mcp_router.hosts.mcp.resources import RESOURCE_NOT_FOUND, Resources
from mcp_router.hosts.mcp.serving import serve
from mcp_router.hosts.mcp.subscriptions import Subscriptions
from mcp_router.menu.meta_tools import EXECUTORS
from mcp_router.router import MultiSessionClient, ToolRouter
from mcp_router.router.client.caller import Answer, Caller, Question
from mcp_router.router.client.listing import as_json, repair_list
from mcp_router.router.results import blocks_of, success
from mcp_router.servers.config import Config

logger = logging.getLogger(__name__)

_FOR_THE_CLIENT = (types.URL_ELICITATION_REQUIRED, types.MISSING_REQUIRED_CLIENT_CAPABILITY)
# Over HTTP the servers are shared, so no one client's roots may become theirs.
_ANY_CLIENT = types.ClientCapabilities.model_validate({"elicitation": {"form": {}, "url": {}}})


class Gateway:
    """On stdio the servers start with the client's first request, and are told what it can do.

    Args:
        load: Reads the config. It is called again whenever one of the config's files changes.
        must_connect: If the config does not load at first, serve the cause and no server, and do
            not raise it. An assistant shows no one why a server of its has exited.
    """

    def __init__(self, load: Callable[[], Config], *, must_connect: bool = False) -> None:
        self.client = MultiSessionClient({})
        self._router = ToolRouter(self.client, strategy="search")
        self._load = load
        self._config: Config | None = None
        self._last_read: Config | None = None
        if must_connect:
            self._reload()
        else:
            self._take(load())
        self._parked = ParkedCalls(self.client.timings)
        self._resources = Resources(self._router)
        self._subscriptions = Subscriptions(self._router, self._resources)
        self._hooks = Hooks(self._router)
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
        self.server.middleware.append(self._greet)
        self.server.add_notification_handler(
            "notifications/initialized", types.NotificationParams, self._subscriptions.tell_older
        )

    async def run(self, endpoint: Endpoint | None) -> None:
        """Serve until the client leaves, and stop the servers."""
        try:
            if endpoint:
                self._start(Caller(_ANY_CLIENT))
            await serve(self.server, endpoint, asks_questions=True)
        finally:
            await self.stop()

    async def stop(self) -> None:
        """Stop the servers."""
        for task in self._tasks:
            task.cancel()
        await self.client.stop()

    def _start(self, default_caller: Caller) -> None:
        if not self._tasks:
            self.client.start(default_caller)
            work = self._subscriptions.run(), self._follow_config()
            self._tasks = list(map(asyncio.create_task, work))

    async def _follow_config(self) -> None:
        while True:
            await anyio.sleep(self.client.timings.poll)
            if self._router.notice or self._config is None or self._config.is_stale():
                self._reload()

    def _reload(self) -> None:
        try:
            # If the fault is in a file that it names, reading it again would repeat its warnings.
            if self._last_read is None or self._last_read.is_stale():
                self._last_read = self._load()
            self._take(self._last_read)
        except InputError as error:
            effect = "its last good version is in force" if self._config else "no server is served"
            notice = inert(
                f"Tell the user: MCP Router's config does not load, so {effect}. {error}"
            )
            if notice != self._router.notice:
                logger.error("%s", notice)
            self._router.notice = notice

    def _take(self, config: Config) -> None:
        old = self._config
        if old is None or (config, config.settings) != (old, old.settings):
            self._router.configure(config)
        self._config, self._router.notice = config, ""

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
        with anyio.move_on_after(self.client.timings.greeting):
            await self.client.wait_for_start()
        return result | {"instructions": self._router.instructions()}

    async def _ask_unprompted(self, question: Question) -> Answer:
        """A question that no call raised, for the one client on stdio."""
        return await ask_older(await asyncio.shield(self._subscriptions.sole_client), question)

    async def _list_tools(self, context: Context, params: object) -> types.ListToolsResult:
        listed = await self._router.list_tools()
        if self._subscriptions.shown is None:
            self._subscriptions.shown = listed
        # A tool from a newer server may be more than this client's revision can carry.
        tools = repair_list("tools/list", as_json(listed), context.protocol_version, logger.warning)
        return types.ListToolsResult.model_validate({"tools": tools})

    async def _call_tool(
        self, context: Context, params: types.CallToolRequestParams
    ) -> types.CallToolResult | types.InputRequiredResult:
        is_local = context.request is None
        if params.name == SUGGEST:
            return success(await self._hooks.suggest(params.arguments or {}, is_local=is_local))
        if params.name == APPROVE:
            return success(self._hooks.approve(params.arguments or {}) if is_local else {})
        return await self._parked.serve(context, params, partial(self._run_tool, context, params))

    async def _run_tool(
        self, context: Context, params: types.CallToolRequestParams, caller: Caller
    ) -> types.CallToolResult:
        result, server, error = await self._router.dispatch(params.name, params.arguments, caller)
        # An executor reports its tool's error to the model, unless only the client can act on it.
        if error and (params.name not in EXECUTORS or error.code in _FOR_THE_CLIENT):
            raise MCPError.from_error_data(error)
        await self._resources.note_links(server, result.content)
        is_object = isinstance(result.structured_content, dict | None)
        if not is_object and not is_modern(context):
            # An older revision carries only an object there, so any other value goes as text.
            result.content, result.structured_content = blocks_of(result), None
        return result

    async def _list_prompts(self, context: Context, params: object) -> types.ListPromptsResult:
        return types.ListPromptsResult(prompts=await list_prompts(self._router))

    async def _get_prompt(
        self, context: Context, params: types.GetPromptRequestParams
    ) -> types.GetPromptResult | types.InputRequiredResult:
        async def get(caller: Caller) -> types.GetPromptResult:
            server, name = await find_prompt(self._router, params.name)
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
        try:
            return await self._parked.serve(
                context, params, partial(self._resources.read, params.uri)
            )
        except MCPError as error:
            if error.code == RESOURCE_NOT_FOUND and is_modern(context):  # it retired that code
                raise MCPError(types.INVALID_PARAMS, error.message, error.data) from None
            raise

    async def _complete(
        self, context: Context, params: types.CompleteRequestParams
    ) -> types.CompleteResult:
        ref = params.ref.model_copy()
        if isinstance(ref, types.PromptReference):
            server, ref.name = await find_prompt(self._router, ref.name)
        else:
            server, ref.uri = (await self._resources.find(ref.uri))[0]
        argument = params.argument.model_dump()
        known = params.context.arguments if params.context else None
        # A completion has one round, so its client can be asked nothing.
        caller = replace(ClientRequest(context).caller, capabilities=types.ClientCapabilities())
        try:  # the oldest revision has completions, but no capability that says so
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
