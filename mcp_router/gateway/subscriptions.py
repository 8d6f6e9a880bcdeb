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
"""One client's subscriptions. Each URI that the client sent maps to a server and its own URI."""


class Subscriptions:
    """Forwards the servers' change notifications to the gateway's clients.

    A client of revision 2026-07-28 or later opens a `subscriptions/listen` stream for them. An
    older client is notified for as long as it stays connected.
    """

    def __init__(self, dispatcher: Dispatcher, resources: Resources) -> None:
        self._dispatcher = dispatcher
        self._resources = resources
        self._bus = InMemorySubscriptionBus()
        self._stream_to = ListenHandler(self._bus)
        self._watches: dict[object, Watches] = {}
        self._pending = _Backlog()
        self.shown: list[types.Tool] | None = None
        """The latest known tool list, with which a new list is compared to detect a change."""

    @cached_property
    def sole_client(self) -> asyncio.Future[Context]:
        """The older stdio client, once initialized. It gets messages that belong to no call."""
        return asyncio.Future()

    async def run(self) -> None:
        """Publish the servers' changes until cancelled."""
        pool = self._dispatcher.pool
        await pool.wait_for_start()  # no listing is answered before then
        pool.on_change.append(self._on_change)
        pool.on_announcement.append(self._on_announcement)
        self._pending.add(ToolsListChanged())
        async for event in self._pending:
            if event == ToolsListChanged():
                before = self.shown
                self.shown = await self._dispatcher.list_tools()
                # A server's change need not change our list: `search` shows the same meta-tools.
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
        """Handle `notifications/initialized`, and notify that client until it disconnects."""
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
        """Serve `resources/subscribe`. A client with no session cannot be notified."""
        watches = self._watches.get(identity_of(context))
        if watches is not None:
            await self._watch(watches, params.uri)
        return types.EmptyResult()

    async def unsubscribe(
        self, context: Context, params: types.UnsubscribeRequestParams
    ) -> types.EmptyResult:
        """Serve `resources/unsubscribe`."""
        watches = self._watches.get(identity_of(context), {})
        if watched := watches.pop(params.uri, None):
            await self._unwatch(*watched)
        return types.EmptyResult()

    async def _watch(self, watches: Watches, uri: str) -> None:
        server, own_uri = (await self._resources.find(uri))[0]
        if uri not in watches:
            watches[uri] = server.name, own_uri
            await server.watch(own_uri, +1)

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

    def _on_change(self, server: Server | None, events: list[ServerEvent]) -> None:
        for event in events:
            self._pending.add(event)

    async def _on_announcement(self, server: Server, message: object) -> None:
        if isinstance(message, types.ElicitCompleteNotification) and self.sole_client.done():
            await self.sole_client.result().session.send_notification(message)
        elif isinstance(message, types.ResourceUpdatedNotification):
            for watches in self._watches.values():
                for written, watched in watches.items():
                    if watched == (server.name, message.params.uri):
                        self._pending.add(ResourceUpdated(written))


class _Backlog:
    """A queue of events that stays short, because an event already waiting is not added again."""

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
