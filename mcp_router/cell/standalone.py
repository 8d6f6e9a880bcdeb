"""The part of a host that the built-in shell and the MCP server share."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mcp_router.cell import Registration
from mcp_router.common.errors import InputError, located
from mcp_router.files.config import Section, read_config, section_of
from mcp_router.files.settings import Settings
from mcp_router.servers.saved_lists import snapshots_in_force


class StandaloneHost:
    """A host with a config file, no tools of its own, and room for one cell."""

    def __init__(self, config: Path | None) -> None:
        self._config = config
        self.registration: Registration | None = None

    def read_section(self, name: str) -> Section:
        """The config's section. Its `catalog` defaults to the snapshots that `setup` saved."""
        if self._config is None:
            return Section()
        document = read_config(self._config)
        section = section_of(document, self._config, name)
        if document and document.keys() <= Settings.model_fields.keys():
            raise InputError(f'{self._config}: {min(document)} belongs inside a "{name}" section')
        with located(self._config):
            snapshots = snapshots_in_force(document, self._config)
        values = section.values or {}
        if snapshots and isinstance(values, dict) and not values.get("catalog"):
            return Section(values | {"catalog": snapshots}, self._config)
        return section

    def own_tools(self) -> Sequence[dict[str, Any]]:
        return ()

    def register(self, registration: Registration) -> None:
        self.registration = registration

    def unregister(self) -> None:
        self.registration = None
