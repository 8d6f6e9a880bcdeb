"""The built-in host: an interactive shell that answers each line that a person types."""

import re
from collections.abc import Sequence
from contextlib import suppress
from os.path import abspath, expanduser
from pathlib import Path

from mcp_router.cell import Cell, Registration, Section, manifest
from mcp_router.cell.catalogs import configured_catalog
from mcp_router.cell.standalone import StandaloneHost
from mcp_router.common.errors import InputError, located, quoted
from mcp_router.common.text import inert, to_json
from mcp_router.files import jsonc
from mcp_router.files.reader import parse_json
from mcp_router.files.settings import read_settings
from mcp_router.schema.signature import summary

USAGE = f"""\
QUERY                 select tools for a query
/{manifest.COMMAND} [QUERY]   select tools for a query, or show the settings
{manifest.TOOL} {{JSON}}     call the tool as an agent does
/tools [TEXT]         list the catalog's tools, or those whose id holds the text
/cells                show the cell's state, and retry a cell that is not running
/help {manifest.NAME}      read the manual
/quit                 leave"""


def is_unfinished(entry: str) -> bool:
    """Whether an entry is a tool call whose JSON has unclosed braces, and so needs more lines."""
    if not re.match(rf"{manifest.TOOL}\s*\{{", entry):
        return False
    marks = [token[0] for token in jsonc.TOKEN.finditer(entry)]
    return marks.count("{") > marks.count("}")


class _ShellHost(StandaloneHost):
    """A host in which the `--catalog` flag overrides the config's `catalog`."""

    def __init__(self, config: Path | None, catalog: Sequence[str]) -> None:
        super().__init__(config)
        self._catalog = [abspath(expanduser(path)) for path in catalog]

    def read_section(self, name: str) -> Section:
        section = super().read_section(name)
        values, file = section
        if not self._catalog or not isinstance(values, dict | None):
            return section
        return Section((values or {}) | {"catalog": self._catalog}, file)


class Shell:
    """A started cell and the commands in `USAGE`. The caller reads lines and prints replies."""

    def __init__(self, config: Path | None, catalog: Sequence[str] = ()) -> None:
        if "-" in catalog:
            raise InputError("--catalog: the shell reads its lines from standard input")
        self._host = _ShellHost(config, catalog)
        self._cell = Cell(self._host)
        self._start()

    def status(self) -> str:
        """One line with the cell's name, version and state, and the cause of a refused start."""
        cause = f": {self._cell.cause}" if self._cell.cause else ""
        return inert(f"{manifest.NAME} {manifest.VERSION}  {self._cell.state}{cause}")

    def reply(self, line: str) -> str:
        """The reply to one line. Bad input is answered too, so that the shell goes on."""
        word, rest = re.findall(r"(?s)\s*([^\s{]*)(.*)", line)[0]
        try:
            return self._dispatch(word, rest.strip(), line)
        except InputError as error:
            return f"error: {inert(str(error))}"

    def _dispatch(self, word: str, rest: str, line: str) -> str:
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
        if word == "/tools":
            return self._tools(rest.lower())
        if word and not word.startswith("/"):
            return self._running().run_command(line)
        raise InputError(f"{quoted(word or rest)} is not a command. /help lists them")

    def _tools(self, text: str) -> str:
        catalog = configured_catalog(read_settings(self._host.read_section(manifest.NAME)))
        tools = [tool for tool in catalog if text in tool.id.lower()]
        width = max((len(inert(tool.id)) for tool in tools), default=0)
        lines = [
            f"{inert(tool.id):{width}}  {tool.tokens:5} tokens  {summary(tool.description, 60)}"
            for tool in tools
        ]
        return "\n".join([*map(str.rstrip, lines), f"{len(tools)} of {len(catalog)} tools"])

    def _start(self) -> None:
        with suppress(InputError):  # the cell keeps the cause, for /cells
            self._cell.start()

    def _running(self) -> Registration:
        if self._host.registration is None:
            raise InputError(f"the cell is not running: {self.status()}")
        return self._host.registration
