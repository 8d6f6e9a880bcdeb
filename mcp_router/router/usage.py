"""Telling which search a call followed from, and keeping that in the usage log.

A model searches, perhaps several times, and then calls. A call is credited to the one search of
that round which showed its tool highest. If none showed it, the model had to find it another way,
so the latest search missed: it is credited, unless it has already led to a call.
"""

import asyncio
import logging
import time
from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from os.path import realpath
from pathlib import Path

from filelock import FileLock

from mcp_router.common.errors import InputError
from mcp_router.common.text import inert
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
    logged: Use | None = None


class UsageLog:
    """One router's view of a log that other gateways may share. A fault never fails a call."""

    def __init__(self, path: str) -> None:
        self._file = Path(realpath(path))  # replacing a link would cut it
        self._searches: deque[_Search] = deque(maxlen=_MOST_SEARCHES)
        self._round_is_over = False
        self._writing = asyncio.Lock()
        self._stamp = self._stat()
        self._examples = read_usage(self._file)

    def examples(self) -> Mapping[str, Sequence[str]]:
        """Each tool's queries, read again if the file has changed. It blocks."""
        if (stamp := self._stat()) != self._stamp:
            self._stamp = stamp
            try:
                self._examples = read_usage(self._file)
            except InputError as error:
                logger.warning("usage_log: %s", inert(str(error)))
        return self._examples

    def searched(self, query: str, shown: Sequence[str]) -> None:
        """Note a search, and the ids that it showed, best first."""
        if self._round_is_over:
            self._searches.clear()
            self._round_is_over = False
        self._searches.append(_Search(query, shown, time.monotonic() + _LIFETIME_SECONDS))

    async def called(self, tool_id: str) -> None:
        """Note a successful call, and log it if a search led to it."""
        self._round_is_over = True
        if (search := self._source_of(tool_id)) is None:
            return
        async with self._writing:
            earlier = search.logged
            if tool_id in (called := earlier.relevant if earlier else ()):
                return
            try:
                search.logged = Use(query=search.query, relevant=(*called, tool_id))
                await asyncio.to_thread(self._write, search.logged, earlier)
            except (ValueError, OSError) as error:
                logger.warning("usage_log: %s", inert(str(error)))

    def _source_of(self, tool_id: str) -> _Search | None:
        recent = [each for each in reversed(self._searches) if each.expires > time.monotonic()]
        if showing := [search for search in recent if tool_id in search.shown]:
            return min(showing, key=lambda search: search.shown.index(tool_id))
        return recent[0] if recent and not recent[0].logged else None

    def _write(self, use: Use, replacing: Use | None) -> None:
        with FileLock(f"{self._file}.lock", timeout=_LOCK_SECONDS, mode=0o600):
            add_use(self._file, use, replacing)

    def _stat(self) -> object:
        try:
            status = self._file.stat()
        except OSError:
            return None
        return status.st_ino, status.st_size, status.st_mtime_ns
