"""Telling clients what has changed behind the gateway."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import cached_property

import anyio
from mcp import MCPError, types
from mcp.server.subscriptions import InMemorySubscriptionBus, ListenHandler
from mcp.shared.subscriptions import (
    ResourceUpdated,
    ServerEvent,
    ToolsListChanged,
    event_to_notification,
)

from mcp_router.gateway.input_required import Context, identity_of
from mcp_router.gateway.resources import Resources
from mcp_router.router.client.server import Server
from mcp_router.router.dispatcher import Dispatcher

Watches = dict[str, tuple[str, str]]
"""One client's subscriptions: each URI as it wrote it, with the server and the server's own URI."""


class Subscriptions:
    """A client of revision 2026-07-28 asks to be told. An older one is told while it stays."""

    def __init__(self, dispatcher: Dispatcher, resources: Resources) -> None:
        self._dispatcher, self._resources = dispatcher, resources
        self._bus = InMemorySubscriptionBus()
        self._stream_to = ListenHandler(self._bus)
        self._watches: dict[object, Watches] = {}
        self._pending = _Backlog()
        self.shown: list[types.Tool] | None = None
        """The tools as a client last had them."""

    @cached_property
    def sole_client(self) -> asyncio.Future[Context]:
        """An older client on stdio, once it is ready. What no call accounts for goes to it."""
        return asyncio.Future()

    async def run(self) -> None:
        """Publish the servers' changes until cancelled."""
        pool = self._dispatcher.pool
        await pool.wait_for_start()  # no listing is answered before then
        pool.on_change.append(self._note)
        pool.on_announcement.append(self._hear)
        self._pending.add(ToolsListChanged())
        async for event in self._pending:
            if event == ToolsListChanged():
                before, self.shown = self.shown, await self._dispatcher.list_tools()
                # Under `search` the meta-tools stay the same.
                if before in (None, self.shown):
                    continue
            await self._bus.publish(event)

    async def listen(
        self, context: Context, params: types.SubscriptionsListenRequestParams
    ) -> types.SubscriptionsListenResult:
        """Serve one `subscriptions/listen` stream."""
        async with self._subscriber(object()) as watches:
            for uri in params.notifications.resource_subscriptions or ():
                with suppress(MCPError):  # a resource that does not exist is never updated
                    await self._watch(watches, uri)
            return await self._stream_to(context, params)

    async def tell_older(self, context: Context, params: object) -> None:
        """Serve `notifications/initialized`, for as long as the client stays connected."""
        if context.request is None and not self.sole_client.done():
            self.sole_client.set_result(context)
        backlog = _Backlog()
        unsubscribe = self._bus.subscribe(backlog.add)
        try:
            async with self._subscriber(identity_of(context)) as watches:
                async for event in backlog:
                    if not isinstance(event, ResourceUpdated) or event.uri in watches:
                        await context.session.send_notification(event_to_notification(event, {}))
        finally:
            unsubscribe()

    async def subscribe(
        self, context: Context, params: types.SubscribeRequestParams
    ) -> types.EmptyResult:
        """Serve `resources/subscribe`. Without a session there is no one to tell."""
        if (watches := self._watches.get(identity_of(context))) is not None:
            await self._watch(watches, params.uri)
        return types.EmptyResult()

    async def unsubscribe(
        self, context: Context, params: types.UnsubscribeRequestParams
    ) -> types.EmptyResult:
        """Serve `resources/unsubscribe`."""
        if watched := self._watches.get(identity_of(context), {}).pop(params.uri, None):
            await self._unwatch(*watched)
        return types.EmptyResult()

    async def _watch(self, watches: Watches, uri: str) -> None:
        server, bare = (await self._resources.find(uri))[0]
        if uri not in watches:
            watches[uri] = server.name, bare
            await server.watch(bare, +1)

    async def _unwatch(self, name: str, uri: str) -> None:
        if server := self._dispatcher.pool.by_name.get(name):  # it may have left the config
            await server.watch(uri, -1)

    @asynccontextmanager
    async def _subscriber(self, identity: object) -> AsyncIterator[Watches]:
        watches = self._watches[identity] = {}
        try:
            yield watches
        finally:
            self._watches.pop(identity, None)
            with anyio.CancelScope(shield=True):
                for name, uri in watches.values():
                    await self._unwatch(name, uri)

    def _note(self, server: Server | None, events: list[ServerEvent]) -> None:
        for event in events:
            self._pending.add(event)

    async def _hear(self, server: Server, message: object) -> None:
        if isinstance(message, types.ElicitCompleteNotification) and self.sole_client.done():
            await self.sole_client.result().session.send_notification(message)
        elif isinstance(message, types.ResourceUpdatedNotification):
            for watches in self._watches.values():
                for written, watched in watches.items():
                    if watched == (server.name, message.params.uri):
                        self._pending.add(ResourceUpdated(written))


class _Backlog:
    """Events in order. One that is already waiting is not added again, so they stay few."""

    def __init__(self) -> None:
        self._events: dict[ServerEvent, None] = {}
        self._added = asyncio.Event()

    def add(self, event: ServerEvent) -> None:
        self._events[event] = None
        self._added.set()

    async def __aiter__(self) -> AsyncIterator[ServerEvent]:
        while await self._added.wait():
            self._added.clear()
            events, self._events = self._events, {}
            for event in events:
                yield event
