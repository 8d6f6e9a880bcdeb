"""Fetching a server's lists, and fetching them again when they go stale.

The first list that a server declares, normally its tools, doubles as the session's health check.
The other lists are called extras. A failure to fetch an extra is only logged.
"""

import asyncio
from collections.abc import Iterable
from typing import Any

import anyio

from mcp_router.router.client.faults import as_fault, within
from mcp_router.router.client.listing import Kind, kinds_of, list_all
from mcp_router.router.client.reporter import Reporter
from mcp_router.router.client.session import Session
from mcp_router.router.client.timings import Timings

Lists = dict[str, Any]
"""Some members of a `Listing`, by name."""


class Lister:
    """Tracks which of one server's lists are stale, and fetches them. The `Server` stores them."""

    def __init__(self, report: Reporter, timings: Timings) -> None:
        self._report, self._timings = report, timings
        self._stale: set[Kind] = set()
        self._has_stale = asyncio.Event()
        self._retry_delay: float | None = None

    def expire(self, kinds: Iterable[Kind]) -> None:
        """Mark these lists as stale, so that they are fetched again."""
        self._stale.update(kinds)
        self._has_stale.set()

    async def until_stale(self) -> None:
        """Wait until a list goes stale, or until a failed listing is due to be tried again."""
        with anyio.move_on_after(self._retry_delay):
            await self._has_stale.wait()
        await anyio.sleep(self._timings.relist_pause)
        self._has_stale.clear()

    async def first_list(self, session: Session) -> Lists:
        """Fetch the first list of a new session, and forget what was stale in the last session."""
        self._stale.clear()
        self._retry_delay = None
        return await self._fetch(session, kinds_of(session.client.server_capabilities)[:1])

    async def stale_lists(self, session: Session, seconds: float) -> Lists | None:
        """Fetch the stale lists, or return None if the first list failed and will be retried.

        The failure is raised instead if the session seems dead: the server answered neither the
        listing nor any of the calls in flight.
        """
        kinds = kinds_of(session.client.server_capabilities)
        stale = self._stale
        self._stale = set()
        answered = session.calls.answered
        try:
            with within(seconds):
                lists = await self._fetch(session, stale.intersection(kinds[:1]))
        except Exception as error:
            fault = as_fault(error)
            if not fault.shows_life:
                await session.calls.finish()
                if session.calls.answered == answered:
                    raise
            self._report.warn_once(f"its last listing is kept: {self._report.explain(fault)}")
            self._stale |= stale
            self._retry_delay = self._timings.relist_retry
            return None
        self._retry_delay = None
        extras = stale.intersection(kinds[1:])
        return lists | await self.extras(session, extras, self._timings.extras)

    async def extras(self, session: Session, kinds: Iterable[Kind], seconds: float) -> Lists:
        """Fetch these lists concurrently. A list that fails or is late is left out."""
        lists: Lists = {}

        async def fetch(kind: Kind) -> None:
            try:
                with within(seconds):
                    lists.update(await self._fetch(session, [kind]))
            except Exception as error:
                why = self._report.explain(as_fault(error))
                self._report.warn_once(f"cannot list its {kind}: {why}")

        await asyncio.gather(*map(fetch, kinds))
        return lists

    async def _fetch(self, session: Session, kinds: Iterable[Kind]) -> Lists:
        return {
            kind: await list_all(session.client, kind, self._report.warn_once) for kind in kinds
        }
