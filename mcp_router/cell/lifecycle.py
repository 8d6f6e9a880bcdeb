"""Starting and stopping the cell."""

from functools import partial
from typing import Literal

from mcp_router.api import Catalog
from mcp_router.cell import manifest
from mcp_router.cell.command import run_command
from mcp_router.cell.host import Host, Registration
from mcp_router.cell.settings import Settings, read_settings
from mcp_router.common.errors import located


class Cell:
    """The cell in one host. `start` and `stop` are complete, and can be repeated."""

    def __init__(self, host: Host) -> None:
        self._host = host
        self.state: Literal["stopped", "running", "disabled", "refused"] = "stopped"
        self.cause = ""
        """Why the start was refused."""

    def start(self) -> None:
        """Read the settings and register. A refusal raises `InputError`, and registers nothing."""
        self.stop()
        try:
            settings = read_settings(self._host.read_section(manifest.NAME))
            if settings.enabled:
                self._host.register(self._registration(settings))
        except Exception as error:
            self._host.unregister()
            self.state, self.cause = "refused", str(error)
            raise
        self.state = "running" if settings.enabled else "disabled"

    def stop(self) -> None:
        if self.state == "running":
            self._host.unregister()
        self.state, self.cause = "stopped", ""

    def _registration(self, settings: Settings) -> Registration:
        from mcp_router.cell import tool  # jsonschema would double the time of `mcp-router select`

        with located("catalog"):
            catalog = Catalog.load(*settings.catalog) if settings.catalog else None
        return Registration(
            tool_name=manifest.TOOL,
            tool_description=tool.DESCRIPTION,
            input_schema=tool.input_schema(settings),
            output_schema=tool.output_schema(),
            call_tool=tool.SelectTool(settings, catalog, self._host.own_tools),
            command_name=manifest.COMMAND,
            command_description=manifest.DESCRIPTION,
            run_command=partial(run_command, settings, catalog),
            help_page=manifest.HELP_PAGE,
            hint=manifest.HINT,
        )
