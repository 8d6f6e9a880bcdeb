"""The `mcp-router` section of a config, which governs the cell and the gateway's search."""

from collections.abc import Iterable
from os import PathLike
from os.path import expanduser
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, StringConstraints

from mcp_router.common.errors import located
from mcp_router.common.validation import parse, text_as_list
from mcp_router.core.overrides import Override, checked_overrides, read_overrides, with_examples
from mcp_router.core.profile import ToolProfile
from mcp_router.core.request import Preferences
from mcp_router.files.config import Section
from mcp_router.files.reader import read_document
from mcp_router.files.storage import stamp_of
from mcp_router.files.taught import Taught, read_taught, taught_file

SECTION = "mcp-router"

_Path = Annotated[str, StringConstraints(pattern=r"^[^\x00]+$")]
_Paths = Annotated[tuple[_Path, ...], BeforeValidator(text_as_list)]


class Settings(Preferences):
    """The `mcp-router` section as it is written: the defaults of a call, and the catalog."""

    enabled: bool = True
    catalog: _Paths = ()
    phrasebook: bool = True
    overrides: Any = Field(default_factory=dict)
    """An object or a file's name. In `LoadedSettings` it is a dict of `Override`s."""
    usage_log: _Path | None = None

    def preferences(self) -> dict[str, Any]:
        """The defaults that these settings give a call."""
        return {name: getattr(self, name) for name in Preferences.model_fields}


class LoadedSettings(Settings):
    """The settings, with paths made absolute and with the overrides and taught examples read."""

    taught: Taught = Field(default_factory=Taught)
    stamps: dict[Path, Any] = Field(default_factory=dict)
    """The `stamp_of` the taught file and of any overrides file, to detect later changes."""

    def taught_to(self, tools: Iterable[ToolProfile]) -> list[ToolProfile]:
        """The tools, with the examples that `mcp-router teach` has gathered for them."""
        tools = list(tools)
        return with_examples(tools, self.taught.examples(tools))

    def applied_to(self, tools: Iterable[ToolProfile]) -> tuple[list[ToolProfile], list[str]]:
        """The tools with taught examples and overrides, and a warning for each unused override.

        Raises:
            InputError: An override that restricts a tool misspells the tool's name.
        """
        return checked_overrides(self.taught_to(tools), self.overrides)


def read_settings(section: Section) -> LoadedSettings:
    """Validate the section and read its files. Relative paths start at the config's folder."""
    folder = (section.file.parent if section.file else Path()).absolute()
    with located(f"{section.file}: {SECTION}" if section.file else SECTION):
        settings = parse(Settings, {} if section.values is None else section.values)
        files = [taught_file(section.file)] if section.file else []
        if isinstance(settings.overrides, str):
            files.append(folder / expanduser(settings.overrides))
        stamps = {file: stamp_of(file) for file in files}
        with located("overrides"):
            overrides = load_overrides(settings.overrides, folder)
    changes: dict[str, Any] = {
        "overrides": overrides,
        "catalog": tuple(str(folder / expanduser(path)) for path in settings.catalog),
        "usage_log": settings.usage_log and str(folder / expanduser(settings.usage_log)),
        "taught": read_taught(files[0]) if section.file else Taught(),
        "stamps": stamps,
    }
    return LoadedSettings.model_construct(settings.model_fields_set, **dict(settings) | changes)


def load_overrides(source: object, folder: Path) -> dict[str, Override]:
    """Overrides as written in place, or in the file that `source` names."""
    if not isinstance(source, str | PathLike):
        return read_overrides(source)
    file = folder / expanduser(source)
    document = read_document(file)
    with located(file):
        return read_overrides(document)
