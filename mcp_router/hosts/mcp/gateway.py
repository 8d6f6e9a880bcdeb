"""A `ToolRouter` as one MCP server."""

import asyncio
import logging
from contextlib import suppress
from typing import Any

from mcp import types
from mcp.server import Server, ServerRequestContext
from mcp.server.session import ServerSession
from mcp.server.subscriptions import InMemorySubscriptionBus, ListenHandler
from mcp.shared.subscriptions import ToolsListChanged
from mcp_types.version import MODERN_PROTOCOL_VERSIONS

from mcp_router.cell import manifest
from mcp_router.hosts.mcp.http import Endpoint
from mcp_router.hosts.mcp.serving import serve
from mcp_router.router import ToolRouter
from mcp_router.router.client.listing import usable_tools
from mcp_router.router.client.pool import Pool
from mcp_router.router.results import blocks_of

logger = logging.getLogger(__name__)

Context = ServerRequestContext[Any]


class Gateway:
    """Answers at once, while the servers behind it are still starting."""

    def __init__(self, router: ToolRouter, pool: Pool) -> None:
        self._router = router
        self._pool = pool
        self._bus = InMemorySubscriptionBus()
        self._older_client: ServerSession | None = None
        self._server: Server[Any] = Server(
            f"{manifest.NAME}-gateway",
            version=manifest.VERSION,
            on_list_tools=self._list_tools,
            on_call_tool=self._call_tool,
            on_subscriptions_listen=ListenHandler(self._bus),
            get_tool_input_schema=lambda name: None,  # or the SDK lists all tools for each call
        )

    async def run(self, endpoint: Endpoint | None) -> None:
        """Start the servers, serve until the client leaves, and stop them."""
        self._pool.start()
        announcing = asyncio.create_task(self._announce())
        try:
            await serve(self._server, endpoint, tools_change=True)
        finally:
            announcing.cancel()
            await self._pool.stop()

    async def _announce(self) -> None:
        changed = asyncio.Event()
        self._pool.on_tools_changed = changed.set
        await self._pool.wait_for_start()  # no listing is answered before then
        changed.clear()
        while True:
            await changed.wait()
            changed.clear()
            await self._bus.publish(ToolsListChanged())
            if self._older_client is not None:
                with suppress(Exception):  # it may have gone
                    await self._older_client.send_tool_list_changed()

    async def _list_tools(self, context: Context, params: object) -> types.ListToolsResult:
        # Before 2026-07-28 a client is told unasked, which only a stdio session lasts to hear.
        if context.protocol_version not in MODERN_PROTOCOL_VERSIONS and context.request is None:
            self._older_client = context.session
        listed = [
            tool.model_dump(by_alias=True, exclude_none=True, mode="json")
            for tool in await self._router.list_tools()
        ]
        # A tool from a newer server may be more than this client's revision can carry.
        tools = usable_tools(listed, context.protocol_version, logger.warning)
        return types.ListToolsResult.model_validate({"tools": tools})

    async def _call_tool(
        self, context: Context, params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        wants_progress = "progress_token" in (context.meta or {})
        result = await self._router.call_tool(
            params.name,
            params.arguments,
            progress_callback=context.session.report_progress if wants_progress else None,
        )
        if result.meta:  # or the SDK would sign our reply with the name of the server behind us
            result.meta.pop(types.SERVER_INFO_META_KEY, None)
        is_object = isinstance(result.structured_content, dict | None)
        if not is_object and context.protocol_version not in MODERN_PROTOCOL_VERSIONS:
            # An older revision carries only an object there, so any other value goes as text.
            result.content, result.structured_content = blocks_of(result), None
        return result
