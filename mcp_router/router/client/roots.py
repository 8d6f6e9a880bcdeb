"""Keeping a server's idea of the client's roots up to date, before revision 2026-07-28.

Such a server asks once, when it starts, and again when told of a change. A newer client can be
asked only during a call, and tells of no change. So we answer with the roots last seen, and look
again before each call to a server that has asked.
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
    """Whether the entry ends with a folder. Roots would replace that choice, and may be wider."""
    return any(arg and isdir(join(spec.cwd or "", arg)) for arg in spec.args[-1:])


class Roots:
    """The client's roots, as one server knows them."""

    def __init__(self) -> None:
        self._latest = self._told = types.ListRootsResult(roots=[])
        self._has_asked = False
        self._answered = asyncio.Event()
        self._settled_at = 0.0

    async def answer(self, asked: Call | Caller) -> types.ListRootsResult:
        """Answer the server, with what the client says now if it can be asked."""
        self._has_asked = True
        await self._look(asked)
        if self._told != self._latest:
            self._told, self._settled_at = self._latest, anyio.current_time() + _SETTLE_SECONDS
        self._answered.set()
        return self._latest

    async def update(self, call: Call, session: ClientSession) -> None:
        """Have the server ask again if its roots are out of date."""
        if not self._has_asked:
            return
        await self._look(call)
        if self._told != self._latest:
            self._answered.clear()
            await session.send_notification(types.RootsListChangedNotification())
            with anyio.move_on_after(_ASK_AGAIN_SECONDS):
                await self._answered.wait()
            self._told = self._latest  # one that ignores the news is not waited for twice
        await anyio.sleep_until(self._settled_at)

    async def _look(self, asked: Call | Caller) -> None:
        with suppress(MCPError):
            roots = await asked.ask(types.ListRootsRequest())
            if isinstance(roots, types.ListRootsResult):
                self._latest = roots
