"""Keeping a server's copy of the client's roots up to date, before revision 2026-07-28.

An older server asks for the roots when it starts, and again when it is told of a change. A newer
client can be asked only during a call, and announces no changes. So we answer the server with the
roots last seen, and ask the client again before each call to a server that uses roots.
"""

import asyncio
from contextlib import suppress
from os.path import isdir, join

import anyio
from mcp import ClientSession, MCPError, types

from mcp_router.router.client.caller import Caller
from mcp_router.router.client.calls import Call
from mcp_router.servers.spec import ServerSpec

_ASK_AGAIN_SECONDS = 1.0
_SETTLE_SECONDS = 0.2  # nothing says when a server has acted on an answer


def is_given_a_folder(spec: ServerSpec) -> bool:
    """Whether the server's last argument is a folder. Such a server is not offered roots.

    server-filesystem would replace that folder with the roots, which may give it wider access.
    """
    return any(arg and isdir(join(spec.cwd or "", arg)) for arg in spec.args[-1:])


class Roots:
    """The client's roots, as one server knows them."""

    def __init__(self) -> None:
        self._latest = self._told = types.ListRootsResult(roots=[])
        self._has_asked = False
        self._answered = asyncio.Event()
        self._settled_at = 0.0

    async def answer(self, asked: Call | Caller) -> types.ListRootsResult:
        """Answer the server's request for roots, with fresh roots if the client can be asked."""
        self._has_asked = True
        await self._ask_client(asked)
        if self._told != self._latest:
            self._told = self._latest
            self._settled_at = anyio.current_time() + _SETTLE_SECONDS
        self._answered.set()
        return self._latest

    async def update(self, call: Call, session: ClientSession) -> None:
        """Have the server ask again if its roots are out of date."""
        if not self._has_asked:
            return
        await self._ask_client(call)
        if self._told != self._latest:
            self._answered.clear()
            await session.send_notification(types.RootsListChangedNotification())
            with anyio.move_on_after(_ASK_AGAIN_SECONDS):
                await self._answered.wait()
            self._told = self._latest  # wait only once for a server that ignores the notification
        await anyio.sleep_until(self._settled_at)

    async def _ask_client(self, asked: Call | Caller) -> None:
        with suppress(MCPError):
            roots = await asked.ask(types.ListRootsRequest())
            if isinstance(roots, types.ListRootsResult):
                self._latest = roots
