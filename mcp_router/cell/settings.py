"""The `mcp-router` section of a config."""

from os.path import expanduser
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, StringConstraints

from mcp_router.cell import manifest
from mcp_router.common.errors import located
from mcp_router.common.validation import parse
from mcp_router.core.call import Preferences
from mcp_router.files.config import Section

_Paths = Annotated[
    tuple[Annotated[str, StringConstraints(pattern=r"^[^\x00]+$")], ...],
    BeforeValidator(lambda value: [value] if isinstance(value, str) else value),
]


class Settings(Preferences):
    enabled: bool = True
    catalog: _Paths = ()

    def preferences(self) -> dict[str, Any]:
        """The defaults that these settings give a call."""
        return {name: getattr(self, name) for name in Preferences.model_fields}


def read_settings(section: Section) -> Settings:
    """Validate the section, and anchor its `catalog` paths at its file."""
    with located(f"{section.file}: {manifest.NAME}" if section.file else manifest.NAME):
        settings = parse(Settings, {} if section.values is None else section.values)
    folder = (section.file.parent if section.file else Path()).absolute()
    paths = tuple(str(folder / expanduser(path)) for path in settings.catalog)
    return settings.model_copy(update={"catalog": paths})
