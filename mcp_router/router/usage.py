"""Working out which search led to a tool call, and recording that in the usage log.

A model searches, perhaps several times, and then calls tools. The searches form a round, and the
first search after a successful call starts a new round. A call is credited to the search that
ranked its tool highest, among the latest round's searches of the last ten minutes.

If no search showed the tool, the latest search is credited, so that a query which missed finds the
tool next time. That happens only if the model browsed after the search. Otherwise the model has
probably turned to another task.

A model often calls a search or list tool only to prepare a call to another tool of the same server.
The later tool then replaces that look-up in the log.

The gateway's HTTP clients are not told apart: all their searches and calls count as one model's.
"""

import asyncio
import logging
import time
from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from os.path import realpath
from pathlib import Path

from filelock import FileLock

from mcp_router.common.errors import InputError
from mcp_router.common.text import inert
from mcp_router.core.language.words import stems
from mcp_router.core.profile import ToolProfile
from mcp_router.core.ranking.jobs import finds_things
from mcp_router.files.storage import PRIVATE, stamp_of
from mcp_router.files.usage import Use, add_use, read_usage

logger = logging.getLogger("mcp_router.router")

_MOST_SEARCHES = 8
_LIFETIME_SECONDS = 600.0
_LOCK_SECONDS = 2.0


@dataclass
class _Search:
    query: str
    shown: Sequence[str]
    """The ids of the tools that the search showed, best first."""
    expires: float
    was_followed_up: bool = False
    """Whether the model browsed for tools after this search."""
    called: list[ToolProfile] = field(default_factory=list)
    logged: Use | None = None
    """The line last written for this search, which a further call replaces."""


class UsageLog:
    """One router's access to a usage log, which other gateways may share.

    A failure to write or reread the log is only a warning, and never fails a call.
    """

    def __init__(self, path: str) -> None:
        self._file = Path(realpath(path))  # a write would replace a symlink with a file
        self._searches: deque[_Search] = deque(maxlen=_MOST_SEARCHES)
        self._round_is_over = False
        self._writing = asyncio.Lock()
        self._stamp = stamp_of(self._file)
        self._examples = read_usage(self._file)

    async def examples(self) -> Mapping[str, Sequence[str]]:
        """The logged queries by tool id. The file is read again if it has changed."""
        if (stamp := stamp_of(self._file)) != self._stamp:
            self._stamp = stamp
            try:
                self._examples = await asyncio.to_thread(read_usage, self._file)
            except InputError as error:
                logger.warning("usage_log: %s", inert(str(error)))
        return self._examples

    def searched(self, query: str, shown: Sequence[str]) -> None:
        """Note a search, and the ids that it showed, best first."""
        if self._round_is_over:
            self._searches.clear()
            self._round_is_over = False
        self._searches.append(_Search(query, shown, time.monotonic() + _LIFETIME_SECONDS))

    def browsed(self) -> None:
        """Note that the model has listed tools, matched a pattern or asked for a schema."""
        if self._searches and not self._round_is_over:
            self._searches[-1].was_followed_up = True

    async def called(self, tool: ToolProfile) -> None:
        """Note a successful call, and log it if a search led to it."""
        self._round_is_over = True
        if (search := self._source_of(tool)) is None:
            return
        async with self._writing:
            if any(earlier.id == tool.id for earlier in search.called):
                return
            search.called = [*_without_look_ups(search.called, tool), tool]
            earlier_line = search.logged
            try:
                tool_ids = tuple(called.id for called in search.called)
                search.logged = Use(query=search.query, relevant=tool_ids)
                await asyncio.to_thread(self._write, search.logged, earlier_line)
            except (ValueError, OSError) as error:
                logger.warning("usage_log: %s", inert(str(error)))

    def _source_of(self, tool: ToolProfile) -> _Search | None:
        """The search to credit with a call to this tool, if any. A tie goes to the later search."""
        recent = [each for each in reversed(self._searches) if each.expires > time.monotonic()]
        if showing := [search for search in recent if tool.id in search.shown]:
            return min(showing, key=lambda search: search.shown.index(tool.id))
        if not recent:
            return None
        latest = recent[0]
        led_to_another_tool = bool(_without_look_ups(latest.called, tool))
        return latest if latest.was_followed_up and not led_to_another_tool else None

    def _write(self, use: Use, replacing: Use | None) -> None:
        with FileLock(f"{self._file}.lock", timeout=_LOCK_SECONDS, mode=PRIVATE):
            add_use(self._file, use, replacing)


def _without_look_ups(called: list[ToolProfile], wanted: ToolProfile) -> list[ToolProfile]:
    """Drop the look-ups on `wanted`'s server from `called`, unless `wanted` is a look-up too."""
    if finds_things(stems(wanted.name)):
        return called
    return [t for t in called if t.server != wanted.server or not finds_things(stems(t.name))]
