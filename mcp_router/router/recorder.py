"""Writing searches, calls and outages to the activity log. A failed write never fails a call."""

import logging
import re
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mcp import types

from mcp_router.common.errors import InputError
from mcp_router.common.text import inert, shortened
from mcp_router.core.profile import ToolProfile
from mcp_router.files.activity import UNAUTHORIZED, Activity, append
from mcp_router.router.client.reporter import without_last_words
from mcp_router.router.client.server import STOPPING, Server, State
from mcp_router.router.results import start_of_text

logger = logging.getLogger("mcp_router.router")

_MOST_TOOLS = 5
_LONGEST_NAME = 200
# A local server reports its own API's 401 as the text of an error result.
_REFUSED_LOGIN = re.compile(
    r"unauthori[sz]ed|unauthenticated|bad credentials|mcp-router login"
    r"|\b(?:http|status|code|error)\W{0,3}401\b",
    re.IGNORECASE,
)


class Recorder:
    """Appends events to the activity log at `file`, or does nothing if `file` is None.

    Each `began` argument is the `time.perf_counter()` value at which the search or call began.
    """

    def __init__(self) -> None:
        self.file: Path | None = None
        self._searched_for: set[str] = set()
        self._last_outage: dict[str, str] = {}
        self._has_warned = False

    def searched(self, shown: Sequence[str], fits: bool, began: float) -> None:
        """Note the tools that a search showed. The query may be private, so it is not logged."""
        self._searched_for.update(shown)
        outcome = "found" if fits else "nothing"
        self._write(began, kind="search", outcome=outcome, tools=shown[:_MOST_TOOLS])

    def refused(self, name: str, began: float) -> None:
        """Note a call that never reached a server."""
        self._write(began, kind="call", outcome="refused", tools=[shortened(name, _LONGEST_NAME)])

    def called(self, tool: ToolProfile, result: types.CallToolResult, began: float) -> None:
        """Note how a call to a server ended."""
        outcome = "answered"
        if result.is_error:
            outcome = UNAUTHORIZED if _REFUSED_LOGIN.search(start_of_text(result)) else "failed"
        self._write(
            began,
            kind="call",
            outcome=outcome,
            tools=[shortened(tool.id, _LONGEST_NAME)],
            server=tool.server,
            searched=tool.id in self._searched_for,
        )

    def server_changed(self, server: Server | None, events: object) -> None:
        """Note an outage, once for as long as its cause stays the same."""
        if server is None:
            return
        if server.state is State.READY:
            self._last_outage.pop(server.name, None)
        if server.state is not State.UNAVAILABLE or server.error == STOPPING:
            return
        why = without_last_words(server.error)  # a server may print a call's arguments
        if self._last_outage.get(server.name) != why:
            self._last_outage[server.name] = why
            self._write(time.perf_counter(), kind="outage", outcome=why, server=server.name)

    def _write(self, began: float, **fields: Any) -> None:
        if not self.file:
            return
        try:
            append(self.file, Activity(ms=round(1_000 * (time.perf_counter() - began)), **fields))
        except (InputError, ValueError) as error:
            if not self._has_warned:
                logger.warning("activity_log: %s", inert(str(error)))
            self._has_warned = True
