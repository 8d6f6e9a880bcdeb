"""Telling which search a call followed from, and keeping that in the usage log.

A model searches, perhaps several times, and then calls. A call is credited to the one search of
that round which showed its tool highest. If none showed it, the latest search missed it, but only
if the model then went on to browse for the tool: otherwise it has turned to something else.

A search or list tool that is called on the way to another tool of its server was only a look-up,
and gives its place to that tool.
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
    expires: float
    was_followed_up: bool = False
    called: list[ToolProfile] = field(default_factory=list)
    logged: Use | None = None


class UsageLog:
    """One router's view of a log that other gateways may share. A fault never fails a call."""

    def __init__(self, path: str) -> None:
        self._file = Path(realpath(path))  # replacing a link would cut it
        self._searches: deque[_Search] = deque(maxlen=_MOST_SEARCHES)
        self._round_is_over = False
        self._writing = asyncio.Lock()
        self._stamp = stamp_of(self._file)
        self._examples = read_usage(self._file)

    async def examples(self) -> Mapping[str, Sequence[str]]:
        """Each tool's queries, read again if the file has changed."""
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
            search.called = [*_less_look_ups(search.called, tool), tool]
            earlier_line = search.logged
            try:
                search.logged = Use(query=search.query, relevant=tuple(t.id for t in search.called))
                await asyncio.to_thread(self._write, search.logged, earlier_line)
            except (ValueError, OSError) as error:
                logger.warning("usage_log: %s", inert(str(error)))

    def _source_of(self, tool: ToolProfile) -> _Search | None:
        recent = [each for each in reversed(self._searches) if each.expires > time.monotonic()]
        if showing := [search for search in recent if tool.id in search.shown]:
            return min(showing, key=lambda search: search.shown.index(tool.id))
        if recent and recent[0].was_followed_up and not _less_look_ups(recent[0].called, tool):
            return recent[0]
        return None

    def _write(self, use: Use, replacing: Use | None) -> None:
        with FileLock(f"{self._file}.lock", timeout=_LOCK_SECONDS, mode=PRIVATE):
            add_use(self._file, use, replacing)


def _less_look_ups(called: list[ToolProfile], wanted: ToolProfile) -> list[ToolProfile]:
    if finds_things(stems(wanted.name)):
        return called
    return [t for t in called if t.server != wanted.server or not finds_things(stems(t.name))]
