"""Starting and stopping the cell."""

from functools import partial
from typing import Literal

from mcp_router.cell import manifest
from mcp_router.cell.catalogs import configured_catalog
from mcp_router.cell.command import run_command
from mcp_router.cell.host import Host, Registration
from mcp_router.common.errors import located
from mcp_router.files.settings import LoadedSettings, read_settings


class Cell:
    """The cell in one host. `stop` undoes all that `start` did, and both can be repeated.

    Args:
        host: The assistant to register with.

    Attributes:
        state: `stopped`, `running`, `disabled` by its settings, or `refused`.
        cause: Why the start was refused, or "".

    >>> from mcp_router.cell import Section
    >>> class MyHost:
    ...     def read_section(self, name): return Section({"max_tools": 1})
    ...     def own_tools(self): return [{"name": "send_email"}, {"name": "read_file"}]
    ...     def register(self, registration): self.call = registration.call_tool
    ...     def unregister(self): self.call = None
    >>> cell = Cell(host := MyHost())
    >>> cell.start()
    >>> cell.state, host.call({"query": "send a mail"})["selected"][0]["id"]
    ('running', 'send_email')
    """

    def __init__(self, host: Host) -> None:
        self._host = host
        self.state: Literal["stopped", "running", "disabled", "refused"] = "stopped"
        self.cause = ""

    def start(self) -> None:
        """Read the settings and register.

        Raises:
            InputError: A setting or a catalog is not valid. Nothing is then registered.
        """
        self.stop()
        try:
            settings = read_settings(self._host.read_section(manifest.NAME))
            if settings.enabled:
                self._host.register(self._registration(settings))
        except Exception as error:
            self._host.unregister()
            self.state = "refused"
            self.cause = str(error)
            raise
        self.state = "running" if settings.enabled else "disabled"

    def stop(self) -> None:
        """Withdraw all that `start` registered."""
        if self.state == "running":
            self._host.unregister()
        self.state = "stopped"
        self.cause = ""

    def _registration(self, settings: LoadedSettings) -> Registration:
        # `tool` imports jsonschema, which would double the run time of `mcp-router select`.
        from mcp_router.cell import tool

        with located("catalog"):
            catalog = configured_catalog(settings) if settings.catalog else None
        select_tool = tool.SelectTool(settings, catalog, self._host.own_tools)
        return Registration(
            tool_name=manifest.TOOL,
            tool_description=tool.DESCRIPTION,
            input_schema=tool.input_schema(settings),
            output_schema=tool.output_schema(),
            call_tool=select_tool,
            command_name=manifest.COMMAND,
            command_description=manifest.DESCRIPTION,
            run_command=partial(run_command, settings, catalog),
            help_page=manifest.HELP_PAGE,
            hint=manifest.HINT,
            suggest=select_tool.suggest,
        )
