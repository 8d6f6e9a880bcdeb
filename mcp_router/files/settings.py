"""The `mcp-router` section of a config, which governs the cell and the gateway's search."""

from os import PathLike
from os.path import expanduser
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, StringConstraints

from mcp_router.common.errors import located
from mcp_router.common.validation import parse, text_as_list
from mcp_router.core.overrides import Override, read_overrides
from mcp_router.core.request import Preferences
from mcp_router.files.config import Section
from mcp_router.files.reader import read_document

SECTION = "mcp-router"

_Path = Annotated[str, StringConstraints(pattern=r"^[^\x00]+$")]
_Paths = Annotated[tuple[_Path, ...], BeforeValidator(text_as_list)]


class Settings(Preferences):
    enabled: bool = True
    catalog: _Paths = ()
    phrasebook: bool = True
    overrides: Any = Field(default_factory=dict)
    """As written, an object or a file's name. Once read, a dict of `Override`s."""
    usage_log: _Path | None = None

    def preferences(self) -> dict[str, Any]:
        """The defaults that these settings give a call."""
        return {name: getattr(self, name) for name in Preferences.model_fields}


def read_settings(section: Section) -> Settings:
    """Validate the section, read its overrides, and anchor its paths at its file."""
    folder = (section.file.parent if section.file else Path()).absolute()
    with located(f"{section.file}: {SECTION}" if section.file else SECTION):
        settings = parse(Settings, {} if section.values is None else section.values)
        with located("overrides"):
            overrides = load_overrides(settings.overrides, folder)
    changes = {
        "overrides": overrides,
        "catalog": tuple(str(folder / expanduser(path)) for path in settings.catalog),
        "usage_log": settings.usage_log and str(folder / expanduser(settings.usage_log)),
    }
    return settings.model_copy(update=changes)


def load_overrides(source: object, folder: Path) -> dict[str, Override]:
    """Overrides as written in place, or in the file that `source` names."""
    if not isinstance(source, str | PathLike):
        return read_overrides(source)
    file = folder / expanduser(source)
    document = read_document(file)
    with located(file):
        return read_overrides(document)
