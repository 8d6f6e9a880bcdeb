"""What a router writes to the activity log. A fault in that never fails a call."""

import logging
import re
import time
from collections import deque
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from pydantic_core import to_jsonable_python

from mcp_router.common.errors import InputError
from mcp_router.common.json_values import texts_in
from mcp_router.common.text import inert, shortened, to_json
from mcp_router.files.activity import Activity, append
from mcp_router.router.client.server import STOPPING, Server, State

logger = logging.getLogger("mcp_router.router")

_MOST_TOOLS = 5
_LONGEST_TEXT = 200
_REMEMBERED = 6  # arguments and results, for each server
_WORD = re.compile(r"\w{2,}")


class Recorder:
    """Times are `time.perf_counter()` values. With no `file`, nothing is written."""

    def __init__(self) -> None:
        self.file: Path | None = None
        self._searched_for: set[str] = set()
        """The tools that the model last had from a search, and not from a suggestion."""
        self._message = ""
        self._exchanged: dict[str, deque[object]] = {}
        self._last_outage: dict[str, str] = {}
        self._has_warned = False

    def suggested(self, message: str, tools: Sequence[str], began: float) -> None:
        """Note the tools that were put beside a message. The message is only ever compared."""
        self._message = _words(message)
        self._searched_for.difference_update(tools)
        outcome = "found" if tools else "nothing"
        self._write(began, kind="suggestion", outcome=outcome, tools=tools)

    def searched(self, query: str, shown: Sequence[str], fits: bool, began: float) -> None:
        """Note a search. A model may search with the user's own words, which are left out."""
        self._searched_for.update(shown)
        if self._message and (self._message in _words(query) or _is_most_of(query, self._message)):
            query = "(the user's own words)"
        outcome, query = "found" if fits else "nothing", shortened(query, _LONGEST_TEXT)
        self._write(began, kind="search", outcome=outcome, tools=shown[:_MOST_TOOLS], query=query)

    def exchanged(self, server: str, values: object) -> None:
        """Note a call's arguments or result, only to keep them out of the server's last words."""
        if self.file:
            self._exchanged.setdefault(server, deque(maxlen=_REMEMBERED)).append(values)

    def called(self, tool: str, outcome: str, began: float) -> None:
        """Note how a call ended."""
        tools = [shortened(tool, _LONGEST_TEXT)]
        self._write(
            began, kind="call", outcome=outcome, tools=tools, searched=tool in self._searched_for
        )

    def server_changed(self, server: Server | None, events: object) -> None:
        """Note an outage, once for as long as its cause stays the same."""
        if server is None or not self.file:
            return
        if server.state is State.READY:
            self._last_outage.pop(server.name, None)
        if server.state is not State.UNAVAILABLE or server.error == STOPPING:
            return
        if self._last_outage.get(server.name) != server.error:
            self._last_outage[server.name] = server.error
            why = _without(self._exchanged.get(server.name, ()), server.error)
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


def _without(exchanged: Iterable[object], error: str) -> str:
    """Word by word, since a server's last words may have a value cut short or escaped."""
    values = to_jsonable_python(list(exchanged), fallback=repr)
    given = " ".join([to_json(values), *texts_in(values)])
    ours, opening, its_own = error.partition(" (it last wrote: ")
    return ours + opening + _WORD.sub(lambda word: "***" if word[0] in given else word[0], its_own)


def _words(text: str) -> str:
    return " ".join(text.casefold().split())


def _is_most_of(query: str, message: str) -> bool:
    return _words(query) in message and 2 * len(query) >= min(len(message), _LONGEST_TEXT)
