"""The built-in host: a line in, a reply out."""

import re
from contextlib import suppress
from pathlib import Path

from mcp_router.cell import Cell, Registration, manifest
from mcp_router.common.errors import InputError, located, quoted
from mcp_router.common.text import inert, to_json
from mcp_router.files.reader import parse_json
from mcp_router.hosts.standalone import StandaloneHost

USAGE = f"""\
/{manifest.COMMAND} [QUERY]   select tools for a query, or show the settings
{manifest.TOOL} {{JSON}}     call the tool as an agent does
/cells                show the cell's state, and retry a cell that is not running
/help {manifest.NAME}      read the manual
/quit                 leave"""


class Shell:
    def __init__(self, config: Path | None) -> None:
        self._host = StandaloneHost(config)
        self._cell = Cell(self._host)
        self._start()

    def status(self) -> str:
        cause = f": {self._cell.cause}" if self._cell.cause else ""
        return inert(f"{manifest.NAME} {manifest.VERSION}  {self._cell.state}{cause}")

    def reply(self, line: str) -> str:
        """The reply to one line. Bad input is answered too, so that the shell goes on."""
        word, rest = re.findall(r"(?s)\s*([^\s{]*)(.*)", line)[0]
        try:
            return self._dispatch(word, rest.strip())
        except InputError as error:
            return f"error: {inert(str(error))}"

    def _dispatch(self, word: str, rest: str) -> str:
        if word == "/cells":
            if self._cell.state != "running":
                self._start()
            return self.status()
        if word == "/help" and not rest:
            return USAGE
        if word == "/help":
            if rest.removeprefix("/") != manifest.NAME:
                raise InputError(f"no help on {quoted(rest)}. Try /help {manifest.NAME}")
            return self._running().help_page.read_text(encoding="utf-8").rstrip()
        if word == f"/{manifest.COMMAND}":
            return self._running().run_command(rest)
        if word == manifest.TOOL:
            with located(word):
                return to_json(self._running().call_tool(parse_json(rest or "{}")))
        raise InputError(f"{quoted(word or rest)} is not a command. /help lists them")

    def _start(self) -> None:
        with suppress(InputError):  # the cell keeps the cause, for /cells
            self._cell.start()

    def _running(self) -> Registration:
        if self._host.registration is None:
            raise InputError(f"the cell is not running: {self.status()}")
        return self._host.registration
