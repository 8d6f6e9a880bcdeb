"""The catalog that the settings describe, or a demo where they name none."""

import warnings
from collections.abc import Iterable
from os.path import abspath, commonpath
from pathlib import Path

from mcp_router.api import Catalog
from mcp_router.cell.demo import DEMO_TOOLS
from mcp_router.common.text import counted
from mcp_router.core.overrides import unmatched_warnings, with_usage
from mcp_router.core.profile import Definition, ToolProfile, profiles
from mcp_router.files.catalog import read_tools
from mcp_router.files.settings import LoadedSettings
from mcp_router.files.usage import read_usage

_SOURCES_NAMED = 2


def catalog_of(tools: Iterable[Definition], settings: LoadedSettings) -> Catalog:
    """The tools under the user's overrides, with the queries of the usage log as examples."""
    changed, _ = settings.applied_to(profiles(tools))
    return _indexed(changed, settings, learn=True)


def configured_catalog(settings: LoadedSettings, *, learn: bool = True) -> Catalog:
    """The tools of the `catalog` setting. An override that matches none is warned of."""
    if not settings.catalog:
        return catalog_of(DEMO_TOOLS, settings)
    tools, unmatched = settings.applied_to(read_tools(settings.catalog))
    for warning in unmatched_warnings(unmatched, settings.overrides):
        warnings.warn(warning, stacklevel=2)
    return _indexed(tools, settings, learn=learn)


def _indexed(tools: list[ToolProfile], settings: LoadedSettings, *, learn: bool) -> Catalog:
    if learn and settings.usage_log:
        tools = with_usage(tools, read_usage(Path(settings.usage_log)))
    return Catalog(tools, phrasebook=settings.phrasebook)


def described(settings: LoadedSettings, catalog: Catalog) -> str:
    """Where the configured catalog is from, and its size."""
    size = f"({counted(len(catalog), 'tool')})"
    if not settings.catalog:
        return f"the demo catalog {size}; run `mcp-router setup` to use your own tools"
    sources = ["standard input" if path == "-" else path for path in settings.catalog]
    if len(sources) > _SOURCES_NAMED:
        folder = commonpath(map(abspath, settings.catalog))
        sources = [f"{len(sources)} paths in {folder}"]
    return f"{', '.join(sources)} {size}"
